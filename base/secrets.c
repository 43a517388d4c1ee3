#include "base/secrets.h"

#include <string.h>

#define MASK "***"
#define SECRET_NAME                                                                                \
    "TOKEN(?!S|IZ)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|"                                            \
    "(KEY|_PWD|(^|_)(PASS|PAT|AUTH|AUTHORIZATION|JWT|COOKIE|WEBHOOK|DSN))(_|$)"
#define SECRET_VALUE "^(gh[pousr]_|github_pat_|glpat-|hf_|sk-|xox[a-z]-|AKIA)[\\w-]{16,}$"
#define URL_MARK "://"

enum {
    /* Anything shorter would turn up in ordinary output. */
    LEAST_SECRET_BYTES = 6,
    /* A user with no password is taken for a token from this length on. */
    LEAST_TOKEN_BYTES = 16,
    MOST_AUTHORITY_BYTES = 4096,
};

typedef struct {
    GPtrArray *values; /* the longest first */
    bool can_start[256];
} Secrets;

/* The part of a URL after its mark, up to its path. */
static size_t authority_bytes(const char *text, size_t size)
{
    size_t length = 0;
    while (length < MIN(size, MOST_AUTHORITY_BYTES) && (guchar)text[length] > ' ' &&
           !strchr("/\"<>", text[length]))
        length++;
    return length;
}

/* How much of an authority is credentials. A password may hold an @ of its own. */
static size_t credential_bytes(const char *authority, size_t size)
{
    const char *at = memrchr(authority, '@', size);
    size_t length = at ? (size_t)(at - authority) : 0;
    return length >= LEAST_TOKEN_BYTES || memchr(authority, ':', length) ? length : 0;
}

static void add(Secrets *secrets, const char *value, size_t length, size_t least)
{
    if (length < least)
        return;
    g_ptr_array_add(secrets->values, g_strndup(value, length));
    secrets->can_start[(guchar)*value] = true;
}

/* Line by line, since a key that is printed is often indented or has its newlines escaped. */
static void add_lines(Secrets *secrets, const char *value, size_t least)
{
    g_auto(GStrv) lines = g_strsplit(value, "\n", 0);
    for (char **line = lines; *line; line++)
        add(secrets, *line, strlen(g_strstrip(*line)), lines[1] ? LEAST_SECRET_BYTES : least);
}

static void add_url_passwords(Secrets *secrets, const char *value)
{
    while ((value = strstr(value, URL_MARK))) {
        value += strlen(URL_MARK);
        size_t length = credential_bytes(value, authority_bytes(value, strlen(value)));
        const char *colon = memchr(value, ':', length), *password = colon ? colon + 1 : value;
        add(secrets, password, length - (size_t)(password - value), LEAST_SECRET_BYTES);
    }
}

static int longest_first(const void *a, const void *b)
{
    return (int)strlen(*(char *const *)b) - (int)strlen(*(char *const *)a);
}

static void collect(Secrets *secrets)
{
    g_autoptr(GRegex) by_name = g_regex_new(SECRET_NAME, G_REGEX_RAW | G_REGEX_CASELESS, 0, NULL);
    g_autoptr(GRegex) by_value = g_regex_new(SECRET_VALUE, G_REGEX_RAW, 0, NULL);
    const char *listed = g_getenv("CORDON_MASK");
    g_auto(GStrv) named = g_strsplit_set(listed ? listed : "", ", ", 0);
    g_auto(GStrv) names = g_listenv();
    secrets->values = g_ptr_array_new();
    secrets->can_start[(guchar)URL_MARK[0]] = true;
    for (char **name = names; *name; name++) {
        const char *value = g_getenv(*name);
        if (!value)
            continue;
        add_url_passwords(secrets, value);
        if (g_strv_contains((const char *const *)named, *name))
            add_lines(secrets, value, 1);
        /* The path of a key is no secret, and messages need theirs. */
        else if ((g_regex_match(by_name, *name, 0, NULL) ||
                  g_regex_match(by_value, value, 0, NULL)) &&
                 !(g_path_is_absolute(value) && g_file_test(value, G_FILE_TEST_EXISTS)))
            add_lines(secrets, value, LEAST_SECRET_BYTES);
    }
    g_ptr_array_sort(secrets->values, longest_first);
}

typedef struct {
    bool is_undecided;
    size_t skipped, hidden; /* bytes that stay, and those after them that are secret */
} Match;

static Match match(const Secrets *secrets, const char *text, size_t size, bool is_last)
{
    for (guint i = 0; i < secrets->values->len; i++) {
        const char *value = secrets->values->pdata[i];
        size_t length = *value == *text ? strlen(value) : 0;
        if (length && (length <= size || !is_last) && memcmp(text, value, MIN(length, size)) == 0)
            return (Match){.is_undecided = length > size, .hidden = length};
    }
    size_t mark = MIN(strlen(URL_MARK), size);
    if (memcmp(text, URL_MARK, mark) != 0)
        return (Match){0};
    size_t authority = authority_bytes(text + mark, size - mark);
    return (Match){mark + authority == size && !is_last, mark,
                   credential_bytes(text + mark, authority)};
}

void secrets_pass(GString *unseen, bool is_last, GString *shown)
{
    static Secrets secrets;
    if (!secrets.values)
        collect(&secrets);
    size_t at = 0, copied = 0;
    for (; at < unseen->len; at++) {
        if (!secrets.can_start[(guchar)unseen->str[at]])
            continue;
        Match found = match(&secrets, unseen->str + at, unseen->len - at, is_last);
        if (found.is_undecided)
            break;
        if (!found.hidden)
            continue;
        g_string_append_len(shown, unseen->str + copied, (gssize)(at + found.skipped - copied));
        g_string_append(shown, MASK);
        copied = at + found.skipped + found.hidden;
        at = copied - 1;
    }
    g_string_append_len(shown, unseen->str + copied, (gssize)(at - copied));
    g_string_erase(unseen, 0, (gssize)at);
}

char *secrets_hide(const char *text)
{
    g_autoptr(GString) unseen = g_string_new(text);
    GString *shown = g_string_sized_new(unseen->len);
    secrets_pass(unseen, true, shown);
    return g_string_free(shown, FALSE);
}
