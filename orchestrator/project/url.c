#include "orchestrator/project/url.h"

#include <string.h>

/* A part that is absent is "". */
typedef struct {
    char *scheme, *user, *host, *port, *path;
} Parts;

static void parts_clear(Parts *parts)
{
    g_free(parts->scheme);
    g_free(parts->user);
    g_free(parts->host);
    g_free(parts->port);
    g_free(parts->path);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Parts, parts_clear)

static char *part(const GMatchInfo *match, const char *name)
{
    char *text = g_match_info_fetch_named(match, name);
    return text ? text : g_strdup("");
}

/* GUri does not know git's HOST:PATH. False for a local repository. */
static bool split(const char *url, Parts *parts)
{
    g_autoptr(GRegex) form =
        g_regex_new("^(?!file://)(?<scheme>[\\w+]+://)?(?<user>[^/]*@)?(?<host>\\[[^]/]*]|[^:/]*)"
                    "(?(<scheme>)(?<port>:[^/]*)?|:)(?<path>.*)",
                    G_REGEX_RAW | G_REGEX_DOTALL, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(form, url, 0, &match))
        return false;
    *parts = (Parts){part(match, "scheme"), part(match, "user"), part(match, "host"),
                     part(match, "port"), part(match, "path")};
    return true;
}

bool url_is_local(const char *url)
{
    g_auto(Parts) parts = {0};
    return !split(url, &parts);
}

bool url_has_password(const char *url)
{
    g_auto(Parts) parts = {0};
    return split(url, &parts) && strchr(parts.user, ':');
}

char *url_public(const char *url)
{
    g_auto(Parts) parts = {0};
    if (!split(url, &parts) || !(g_str_has_prefix(url, "http") || strchr(parts.user, ':')))
        return g_strdup(url);
    return g_strconcat(parts.scheme, parts.host, *parts.scheme ? parts.port : ":", parts.path,
                       NULL);
}

char *url_with_protocol(const char *url, const char *protocol)
{
    g_auto(Parts) parts = {0};
    if (!protocol || !split(url, &parts) ||
        g_str_has_prefix(*parts.scheme ? parts.scheme : "ssh", protocol))
        return g_strdup(url);
    const char *path = parts.path + (parts.path[0] == '/');
    return g_str_equal(protocol, "ssh") ? g_strdup_printf("git@%s:%s", parts.host, path)
                                        : g_strdup_printf("https://%s/%s", parts.host, path);
}

char *url_resolve(const char *parent, const char *url)
{
    if (!g_str_has_prefix(url, "./") && !g_str_has_prefix(url, "../"))
        return g_strdup(url);
    g_auto(Parts) parts = {0};
    const char *path = split(parent, &parts)                 ? parts.path
                       : g_str_has_prefix(parent, "file://") ? parent + strlen("file://")
                                                             : parent;
    g_autofree char *base = g_build_filename("/", path, NULL);
    g_autofree char *resolved = g_canonicalize_filename(url, base);
    bool is_from_home = parts.scheme && !*parts.scheme && path[0] != '/';
    return g_strdup_printf("%.*s%s", (int)(strlen(parent) - strlen(path)), parent,
                           resolved + is_from_home);
}

bool url_is_same_https_server(const char *a, const char *b)
{
    g_auto(Parts) x = {0}, y = {0};
    return split(a, &x) && split(b, &y) && g_str_equal(x.scheme, "https://") &&
           g_str_equal(y.scheme, "https://") && g_ascii_strcasecmp(x.host, y.host) == 0 &&
           g_str_equal(x.port, y.port);
}
