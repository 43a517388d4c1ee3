#include "base/secrets.h"

#include <string.h>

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
    GRegex *by_name, *by_value;
    GStrv named; /* by CORDON_MASK */
} Secrets;

/* The length of a URL's authority, which runs from after "://" to the path. */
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

static void add_spelling(Secrets *secrets, const char *text)
{
    if (g_ptr_array_find_with_equal_func(secrets->values, text, g_str_equal, NULL))
        return;
    guint place = 0;
    while (place < secrets->values->len && strlen(secrets->values->pdata[place]) > strlen(text))
        place++;
    g_ptr_array_insert(secrets->values, (int)place, g_strdup(text));
    secrets->can_start[(guchar)*text] = true;
}

/* Programs often print a value inside a URL, or as a string of JSON or C. */
static void add(Secrets *secrets, const char *value, size_t length, size_t least)
{
    if (length < least)
        return;
    g_autofree char *plain = g_strndup(value, length), *quoted = g_strescape(plain, NULL);
    g_autofree char *in_url = g_uri_escape_string(plain, NULL, FALSE);
    add_spelling(secrets, plain);
    add_spelling(secrets, quoted);
    add_spelling(secrets, in_url);
}

/* Adds each line as a secret of its own, because a key that is printed is often indented or has its
 * newlines escaped. */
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

static void add_variable(Secrets *secrets, const char *variable)
{
    const char *equals = strchr(variable, '=');
    if (!equals)
        return;
    g_autofree char *name = g_strndup(variable, (size_t)(equals - variable));
    const char *value = equals + 1;
    add_url_passwords(secrets, value);
    if (g_strv_contains((const char *const *)secrets->named, name))
        add_lines(secrets, value, 1);
    /* The path of a key file is no secret, and error messages need to show paths. */
    else if ((g_regex_match(secrets->by_name, name, 0, NULL) ||
              g_regex_match(secrets->by_value, value, 0, NULL)) &&
             !(g_path_is_absolute(value) && g_file_test(value, G_FILE_TEST_EXISTS)))
        add_lines(secrets, value, LEAST_SECRET_BYTES);
}

static Secrets *known_secrets(void)
{
    static Secrets secrets;
    /* The threads that load manifests may be the first to ask. */
    static gsize is_known;
    if (!g_once_init_enter(&is_known))
        return &secrets;
    const char *listed = g_getenv("CORDON_MASK");
    secrets =
        (Secrets){.values = g_ptr_array_new(),
                  .by_name = g_regex_new(SECRET_NAME, G_REGEX_RAW | G_REGEX_CASELESS, 0, NULL),
                  .by_value = g_regex_new(SECRET_VALUE, G_REGEX_RAW, 0, NULL),
                  .named = g_strsplit_set(listed ? listed : "", ", ", 0)};
    secrets.can_start[(guchar)URL_MARK[0]] = true;
    g_auto(GStrv) environment = g_get_environ();
    for (char **variable = environment; *variable; variable++)
        add_variable(&secrets, *variable);
    g_once_init_leave(&is_known, 1);
    return &secrets;
}

void secrets_learn(char *const *variables)
{
    for (; variables && *variables; variables++)
        add_variable(known_secrets(), *variables);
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
    const Secrets *secrets = known_secrets();
    size_t at = 0, copied = 0;
    for (; at < unseen->len; at++) {
        if (!secrets->can_start[(guchar)unseen->str[at]])
            continue;
        Match found = match(secrets, unseen->str + at, unseen->len - at, is_last);
        if (found.is_undecided)
            break;
        if (!found.hidden)
            continue;
        g_string_append_len(shown, unseen->str + copied, (gssize)(at + found.skipped - copied));
        g_string_append(shown, SECRETS_MASK);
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

static bool continues_character(char byte)
{
    return ((guchar)byte & 0xc0) == 0x80;
}

char *secrets_head(const char *text, size_t most_bytes)
{
    g_autofree char *hidden = secrets_hide(text);
    size_t length = strnlen(hidden, most_bytes);
    while (length && continues_character(hidden[length]))
        length--;
    return g_strndup(hidden, length);
}

char *secrets_tail(const char *text, size_t most_bytes)
{
    g_autofree char *hidden = secrets_hide(text);
    const char *start = hidden + strlen(hidden) - strnlen(hidden, most_bytes);
    while (continues_character(*start))
        start++;
    return g_strdup(start);
}

json_t *secrets_hide_json(const json_t *value)
{
    if (json_is_string(value)) {
        g_autofree char *hidden = secrets_hide(json_string_value(value));
        return json_text(hidden);
    }
    if (!json_is_array(value) && !json_is_object(value))
        return json_incref((json_t *)value);
    json_t *copy = json_is_array(value) ? json_array() : json_object(), *member;
    size_t i;
    json_array_foreach (value, i, member)
        json_array_append_new(copy, secrets_hide_json(member));
    const char *key;
    json_object_foreach ((json_t *)value, key, member) {
        g_autofree char *hidden = secrets_hide(key);
        json_object_set_new(copy, hidden, secrets_hide_json(member));
    }
    return copy;
}
