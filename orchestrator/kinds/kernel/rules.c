#include "orchestrator/kinds/kernel/rules.h"

#include "base/files.h"
#include "base/sources.h"
#include "runner/format/spawn.h"

typedef struct {
    char *path, *code;
} Source;

static void source_clear(void *data)
{
    g_free(((Source *)data)->path);
    g_free(((Source *)data)->code);
}

/* Comments become spaces, so that one neither meets a rule nor breaks it, and lines keep their
 * numbers. A string may hold what looks like a comment, and is kept for the sake of inline PTX. */
static void blank_comments(char *code)
{
    g_autoptr(GRegex) token = g_regex_new(
        "R\"([^ "
        "()\\\\]{0,16})\\(.*?\\)\\1\"|\"(?:[^\"\\\\\\n]++|\\\\.)*+\"|'(?:[^'\\\\\\n]|\\\\.)'|"
        "(//(?:[^\\n\\\\]++|\\\\\\r?.)*+|/\\*.*?\\*/)",
        G_REGEX_RAW | G_REGEX_DOTALL, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(token, code, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        int start = 0, end = 0;
        g_match_info_fetch_pos(match, 2, &start, &end);
        for (int i = start; i < end; i++)
            code[i] = code[i] == '\n' ? '\n' : ' ';
    }
}

static gboolean add_source(void *path, void *digest, void *sources)
{
    g_autofree char *bytes = NULL;
    size_t size = 0;
    if (g_file_get_contents(path, &bytes, &size, NULL)) {
        Source source = {g_canonicalize_filename(path, NULL),
                         g_utf8_make_valid(bytes, (gssize)size)};
        blank_comments(source.code);
        g_array_append_val((GArray *)sources, source);
    }
    return FALSE;
}

/* The file:line of the first match, or NULL. */
static char *find(const char *root, const GArray *sources, const char *pattern)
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
        const char *below = files_below(root, source->path);
        return g_strdup_printf("%s:%d", below ? below : source->path, line);
    }
    return NULL;
}

static GStrv from_root(const char *root, char *const *paths)
{
    GStrv absolute = g_new0(char *, g_strv_length((GStrv)paths) + 1);
    for (int i = 0; paths[i]; i++)
        absolute[i] = g_canonicalize_filename(paths[i], root);
    return absolute;
}

char *rules_check(const char *root, const Task *task)
{
    const KernelTask *candidate = kernels_of(task);
    if (!candidate->required[0] && !candidate->forbidden[0])
        return NULL;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)candidate->sources);
    for (char **source = candidate->build.c_sources; *source; source++)
        if (!g_strv_contains((const char *const *)kernels_of(task->base)->build.c_sources, *source))
            g_strv_builder_add(builder, *source);
    g_auto(GStrv) own = g_strv_builder_end(builder), paths = from_root(root, own);
    g_auto(GStrv) listed = kernel_search_path(task, true);
    g_strv_builder_addv(builder, (const char **)listed);
    build_inputs_add_includes(&candidate->build, builder);
    g_auto(GStrv) search_path = g_strv_builder_end(builder);
    g_auto(GStrv) includes = from_root(root, search_path);
    bool is_plain = true;
    g_autoptr(GTree) reached = sources_reach(paths, includes, &is_plain);
    if (!is_plain && candidate->forbidden[0])
        return g_strdup_printf("%s: a macro names an #include, which hides it from the task's "
                               "`forbid_regex`; spell the name out",
                               candidate->sources[0]);
    g_autoptr(GArray) sources = g_array_new(FALSE, FALSE, sizeof(Source));
    g_array_set_clear_func(sources, source_clear);
    g_tree_foreach(reached, add_source, sources);
    for (guint i = 0; i < candidate->plans->len; i++) {
        GStrv defines = ((const Plan *)candidate->plans->pdata[i])->defines;
        g_array_append_vals(sources, &(Source){g_strdup("defines"), g_strjoinv("\n", defines)}, 1);
    }
    for (char **pattern = candidate->forbidden; *pattern; pattern++) {
        g_autofree char *place = find(root, sources, *pattern);
        if (place)
            return g_strdup_printf("%s: the task forbids /%s/; do without it", place, *pattern);
    }
    for (char **pattern = candidate->required; *pattern; pattern++) {
        g_autofree char *place = find(root, sources, *pattern);
        if (!place)
            return g_strdup_printf("%s: the task requires /%s/, outside comments; use it",
                                   candidate->sources[0], *pattern);
    }
    return NULL;
}
