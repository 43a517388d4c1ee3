#include "orchestrator/kinds/kernel/rules.h"

#include "base/files.h"
#include "base/sources.h"
#include "orchestrator/kinds/source_rules.h"

typedef struct {
    const char *root;
    GArray *sources;
} Collection;

static gboolean add_source(void *path, void *digest, void *data)
{
    const Collection *collection = data;
    g_autofree char *bytes = NULL, *whole = g_canonicalize_filename(path, NULL);
    const char *below = files_below(collection->root, whole);
    size_t size = 0;
    if (g_file_get_contents(path, &bytes, &size, NULL))
        source_rules_add(collection->sources, below ? below : whole, bytes, size, COMMENTS_C);
    return FALSE;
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
    g_autoptr(GArray) sources = source_rules_new();
    g_tree_foreach(reached, add_source, &(Collection){root, sources});
    for (guint i = 0; i < candidate->plans->len; i++) {
        g_autofree char *defines =
            g_strjoinv("\n", ((const Plan *)candidate->plans->pdata[i])->defines);
        source_rules_add(sources, "defines", defines, strlen(defines), COMMENTS_NONE);
    }
    return source_rules_check(sources, candidate->sources[0], candidate->required,
                              candidate->forbidden);
}
