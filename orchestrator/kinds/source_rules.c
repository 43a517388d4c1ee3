#include "orchestrator/kinds/source_rules.h"

#include "runner/format/spawn.h"

typedef struct {
    char *path, *code;
} Source;

static void source_clear(void *data)
{
    g_free(((Source *)data)->path);
    g_free(((Source *)data)->code);
}

/* Each matches a string or, in group 2, a comment. A string may hold what looks like a comment, and
 * is kept for the sake of inline PTX and of the CUDA sources in a Python file. */
static const char *const TOKENS[] = {
    [COMMENTS_C] = "R\"([^ ()\\\\]{0,16})\\(.*?\\)\\1\"|\"(?:[^\"\\\\\\n]++|\\\\.)*+\"|"
                   "'(?:[^'\\\\\\n]|\\\\.)'|(//(?:[^\\n\\\\]++|\\\\\\r?.)*+|/\\*.*?\\*/)",
    [COMMENTS_PYTHON] = "('''|\"\"\"|['\"])(?:[^'\"\\\\]++|\\\\.|(?!\\1).)*+\\1|(#[^\\r\\n]*)",
};

/* Comments become spaces, so that lines keep their numbers. */
static void blank_comments(char *code, CommentStyle comments)
{
    g_autoptr(GRegex) token = g_regex_new(TOKENS[comments], G_REGEX_RAW | G_REGEX_DOTALL, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(token, code, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        int start = 0, end = 0;
        g_match_info_fetch_pos(match, 2, &start, &end);
        for (int i = start; i < end; i++)
            code[i] = code[i] == '\n' ? '\n' : ' ';
    }
}

GArray *source_rules_new(void)
{
    GArray *sources = g_array_new(FALSE, FALSE, sizeof(Source));
    g_array_set_clear_func(sources, source_clear);
    return sources;
}

void source_rules_add(GArray *sources, const char *name, const char *bytes, size_t size,
                      CommentStyle comments)
{
    Source source = {g_strdup(name), g_utf8_make_valid(size ? bytes : "", (gssize)size)};
    if (comments != COMMENTS_NONE)
        blank_comments(source.code, comments);
    g_array_append_val(sources, source);
}

/* The file:line of the first match, or NULL. */
static char *find(const GArray *sources, const char *pattern)
{
    g_autoptr(GRegex) regex = spawn_pattern_new(pattern, NULL);
    for (guint i = 0; i < sources->len; i++) {
        const Source *source = &g_array_index(sources, Source, i);
        g_autoptr(GMatchInfo) match = NULL;
        int start = 0, line = 1;
        if (!g_regex_match(regex, source->code, 0, &match))
            continue;
        g_match_info_fetch_pos(match, 0, &start, NULL);
        for (int k = 0; k < start; k++)
            line += source->code[k] == '\n';
        return g_strdup_printf("%s:%d", source->path, line);
    }
    return NULL;
}

char *source_rules_check(const GArray *sources, const char *candidate_name, char *const *required,
                         char *const *forbidden)
{
    for (char *const *pattern = forbidden; pattern && *pattern; pattern++) {
        g_autofree char *place = find(sources, *pattern);
        if (place)
            return g_strdup_printf("%s: the task forbids /%s/; do without it", place, *pattern);
    }
    for (char *const *pattern = required; pattern && *pattern; pattern++) {
        g_autofree char *place = find(sources, *pattern);
        if (!place)
            return g_strdup_printf("%s: the task requires /%s/, outside comments; use it",
                                   candidate_name, *pattern);
    }
    return NULL;
}
