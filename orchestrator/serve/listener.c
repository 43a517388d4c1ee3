#include "orchestrator/serve/listener.h"

#include "base/outcome.h"

#include <errno.h>
#include <netdb.h>
#include <sys/socket.h>
#include <sys/un.h>

enum { STREAM = SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK };

typedef struct addrinfo AddressList;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AddressList, freeaddrinfo)

static bool refuse(const char *address, GError **error)
{
    return error_set(error, "cannot listen on %s: %s; name another address with --listen", address,
                     g_strerror(errno));
}

/* A server that was killed leaves its socket behind. */
static void remove_if_dead(const struct sockaddr_un *place)
{
    struct stat info;
    g_auto(Fd) probe = socket(AF_UNIX, STREAM, 0);
    if (lstat(place->sun_path, &info) == 0 && S_ISSOCK(info.st_mode) &&
        connect(probe, (const struct sockaddr *)place, sizeof *place) != 0 && errno == ECONNREFUSED)
        unlink(place->sun_path);
}

static bool open_unix(Listener *listener, const char *path, GError **error)
{
    struct sockaddr_un place = {.sun_family = AF_UNIX};
    if (!*path || g_strlcpy(place.sun_path, path, sizeof place.sun_path) >= sizeof place.sun_path)
        return error_set(error, "--listen: a socket's path must have 1 to %zu bytes",
                         sizeof place.sun_path - 1);
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    listener->address = g_strconcat("unix:", absolute, NULL);
    remove_if_dead(&place);
    listener->fd = socket(AF_UNIX, STREAM, 0);
    /* Only this user may connect. */
    mode_t mask = umask(0177);
    bool is_bound = bind(listener->fd, (const struct sockaddr *)&place, sizeof place) == 0;
    umask(mask);
    listener->path = is_bound ? g_steal_pointer(&absolute) : NULL;
    return is_bound || refuse(listener->address, error);
}

static bool is_loopback(const struct sockaddr *place)
{
    return place->sa_family == AF_INET6
               ? IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)place)->sin6_addr)
               : ntohl(((const struct sockaddr_in *)place)->sin_addr.s_addr) >> 24 ==
                     IN_LOOPBACKNET;
}

static bool open_tcp(Listener *listener, const char *address, bool has_token, bool has_tls,
                     GError **error)
{
    g_autoptr(GRegex) form =
        g_regex_new("^(?|\\[([^]]+)]|([^:/]+)):(\\d{1,5})\\z", G_REGEX_RAW, 0, NULL);
    g_auto(GStrv) parts = g_regex_split(form, address, 0);
    if (g_strv_length(parts) < 3 || g_ascii_strtoull(parts[2], NULL, 10) > G_MAXUINT16)
        return error_set(error,
                         "--listen: '%s' is no address; write unix:PATH, or HOST:PORT such "
                         "as 127.0.0.1:8000",
                         address);
    g_autoptr(AddressList) found = NULL;
    int code = getaddrinfo(parts[1], parts[2], &(AddressList){.ai_socktype = SOCK_STREAM}, &found);
    if (code != 0)
        return error_set(error, "--listen: %s: %s; name an address of this host", parts[1],
                         gai_strerror(code));
    if (!has_token && !is_loopback(found->ai_addr))
        return error_set(error,
                         "other hosts could reach %s and run code here; set CORDON_TOKEN to "
                         "a secret that clients must send",
                         address);
    listener->fd = socket(found->ai_family, STREAM, 0);
    setsockopt(listener->fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    char host[NI_MAXHOST], port[NI_MAXSERV];
    if (bind(listener->fd, found->ai_addr, found->ai_addrlen) != 0 ||
        getsockname(listener->fd, found->ai_addr, &found->ai_addrlen) != 0 ||
        getnameinfo(found->ai_addr, found->ai_addrlen, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return refuse(address, error);
    listener->address =
        g_strdup_printf(found->ai_family == AF_INET6 ? "%s://[%s]:%s" : "%s://%s:%s",
                        has_tls ? "https" : "http", host, port);
    return true;
}

bool listener_open(Listener *listener, const char *address, bool has_token, bool has_tls,
                   GError **error)
{
    bool is_unix = g_str_has_prefix(address, "unix:");
    if (is_unix && has_tls)
        return error_set(error, "--certificate is for a network address; give --listen HOST:PORT");
    return (is_unix ? open_unix(listener, address + strlen("unix:"), error)
                    : open_tcp(listener, address, has_token, has_tls, error)) &&
           (listen(listener->fd, SOMAXCONN) == 0 || refuse(address, error));
}

void listener_clear(Listener *listener)
{
    if (listener->path)
        unlink(listener->path);
    files_close(&listener->fd);
    g_free(listener->address);
    g_free(listener->path);
}
