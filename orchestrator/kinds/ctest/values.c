/* Translates the values of CTest's properties: regular expressions and changes to the environment.
 */
#include "orchestrator/kinds/ctest/ctest.h"

#include "runner/format/spawn.h"

#include <string.h>

/* Inside brackets CMake takes a backslash as itself. Returns the closing bracket. */
static const char *translate_set(const char *at, GString *pattern)
{
    const char *first = at + 1 + (at[1] == '^');
    g_string_append_len(pattern, at, first - at);
    for (at = first; *at && (*at != ']' || at == first); at++)
        g_string_append_printf(pattern, strchr("\\[]", *at) ? "\\%c" : "%c", *at);
    g_string_append(pattern, *at ? "]" : "");
    return *at ? at : at - 1;
}

/* Only what PCRE would accept is looked for: a repeat of nothing or of a repeat, as in `(?i)` and
 * `.*?`; a `*` or `+` after a group that can be empty; and a backslash at the end. */
bool ctest_pattern_is_valid(const char *pattern)
{
    g_autoptr(GRegex) atoms = spawn_byte_pattern_new("(?s)\\\\.|\\[\\^?+\\]?+[^]]*\\]|[{}]");
    g_autofree char *shape = g_regex_replace_literal(atoms, pattern, -1, 0, "x", 0, NULL);
    if (g_regex_match_simple("(^|[(|*+?])[*+?]|[$^][*+]|\\\\", shape, G_REGEX_RAW, 0))
        return false;
    g_autoptr(GRegex) repeated = spawn_byte_pattern_new("(?=(\\((?:[^()]|(?1))*+\\))[*+])\\(");
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(repeated, shape, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *group = g_match_info_fetch(match, 1);
        if (g_regex_match_simple(group, "", G_REGEX_RAW, 0))
            return false;
    }
    return true;
}

/* CMake's expressions have no counts in braces and no escapes such as \d. A dot matches a newline,
 * and ^ and $ match only at the ends of the whole output. */
char *ctest_translate_patterns(char *const *patterns)
{
    GString *pattern = g_string_new("(?s-m)");
    for (char *const *each = patterns; *each; each++) {
        g_string_append(pattern, each == patterns ? "" : "|");
        for (const char *at = *each; *at; at++) {
            if (*at == '[')
                at = translate_set(at, pattern);
            else if (*at == '\\' && *++at)
                g_string_append_printf(pattern, g_ascii_ispunct(*at) ? "\\%c" : "%c", *at);
            else if (!*at)
                break;
            else if (*at == '$')
                g_string_append(pattern, "$(?!\\n)");
            else
                g_string_append_printf(pattern, *at == '{' ? "\\%c" : "%c", *at);
        }
    }
    return g_string_free(pattern, FALSE);
}

/* The last setting of a name wins; one with no value removes the variable. */
static const char *look_up(char *const *settings, const char *name)
{
    const char *value = g_getenv(name);
    size_t length = strlen(name);
    for (; *settings; settings++)
        if (strncmp(*settings, name, length) == 0 && strchr("=", (*settings)[length]))
            value = (*settings)[length] ? *settings + length + 1 : NULL;
    return value;
}

static void set(GStrv *settings, const char *name, const char *value)
{
    guint count = g_strv_length(*settings);
    char *setting = g_strjoin("=", name, value, NULL);
    *settings = g_renew(char *, *settings, count + 2);
    (*settings)[count] = setting;
    (*settings)[count + 1] = NULL;
}

bool ctest_modify_environment(GStrv *settings, char *const *base, const char *modification)
{
    static const struct {
        const char *prefix, *separator;
    } LISTS[] = {{"string_", ""}, {"path_list_", ":"}, {"cmake_list_", ";"}};
    g_auto(GStrv) parts = g_regex_split_simple("^([^=]+)=([a-z_]+):", modification, G_REGEX_RAW, 0);
    if (g_strv_length(parts) < 3)
        return false;
    const char *name = parts[1], *operation = parts[2], *given = parts[3] ? parts[3] : "";
    const char *old = look_up(*settings, name);
    for (size_t i = 0; i < G_N_ELEMENTS(LISTS); i++) {
        if (!g_str_has_prefix(operation, LISTS[i].prefix))
            continue;
        const char *where = operation + strlen(LISTS[i].prefix);
        bool is_front = g_str_equal(where, "prepend");
        g_autofree char *joined = !old || !*old
                                      ? g_strdup(given)
                                      : g_strjoin(LISTS[i].separator, is_front ? given : old,
                                                  is_front ? old : given, NULL);
        set(settings, name, joined);
        return is_front || g_str_equal(where, "append");
    }
    bool is_set = g_str_equal(operation, "set"), is_reset = g_str_equal(operation, "reset");
    set(settings, name, is_set ? given : is_reset ? look_up(base, name) : NULL);
    return is_set || is_reset || g_str_equal(operation, "unset");
}
