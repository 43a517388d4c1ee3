#include "orchestrator/history/origin.h"

#include "base/files.h"
#include "base/sources.h"
#include "orchestrator/journal/merge.h"
#include "orchestrator/kinds/kind.h"

#define C_SOURCE "\\.(c|cc|cpp|cxx|cu|hip|h|hh|hpp|hxx|cuh|inc|inl)$"
#define OTHER_SOURCE                                                                               \
    "\\.(py|pyx|sh|bash|rs|go|jl|f90|ptx|cl|npy|npz|ya?ml|toml|ini|cfg|cmake|mk|a|so(\\.\\d+)*)$|" \
    "(^|/)([Mm]akefile|CMakeLists\\.txt|meson\\.build|build\\.ninja)$"

FileKind origin_kind_of(const char *path)
{
    static GRegex *c_source, *other_source;
    if (!c_source) {
        c_source = g_regex_new(C_SOURCE, G_REGEX_RAW | G_REGEX_OPTIMIZE, 0, NULL);
        other_source = g_regex_new(OTHER_SOURCE, G_REGEX_RAW | G_REGEX_OPTIMIZE, 0, NULL);
    }
    return g_regex_match(c_source, path, 0, NULL)       ? FILE_C_SOURCE
           : g_regex_match(other_source, path, 0, NULL) ? FILE_OTHER_SOURCE
                                                        : FILE_OTHER;
}

typedef struct {
    const char *root;
    GChecksum *sum;
} Digest;

/* What lies outside the project is the host's, and may differ. */
static gboolean add_file(void *path, void *content_digest, void *data)
{
    const Digest *digest = data;
    g_autofree char *canonical = g_canonicalize_filename(path, NULL);
    if (files_below(digest->root, canonical))
        g_checksum_update(digest->sum, content_digest, -1);
    return FALSE;
}

static GStrv make_absolute(GStrvBuilder *builder, const char *root)
{
    GStrv paths = g_strv_builder_end(builder);
    for (char **path = paths; *path; path++) {
        g_autofree char *relative = *path;
        *path = g_canonicalize_filename(relative, root);
    }
    return paths;
}

GTree *origin_list_files(const Task *task, const char *root)
{
    g_auto(TaskInputs) inputs = kind_list_inputs(task);
    g_auto(GStrv) sources = make_absolute(inputs.sources, root),
                  includes = make_absolute(inputs.includes, root);
    return sources_reach(sources, includes, &(bool){true});
}

/* Returns the commit, or NULL where there is no repository. Adds the sources that differ from it to
 * the digest, since a command may read any of them. */
static char *find_commit(const char *root, GChecksum *sum)
{
    g_autofree char *program = g_build_filename(files_prefix(), "libexec", "cordon-git", NULL);
    g_autofree char *output = NULL;
    g_spawn_sync(root, (char *[]){program, "head", NULL}, NULL, 0, NULL, NULL, &output, NULL, NULL,
                 NULL);
    g_auto(GStrv) lines = g_strsplit(output ? output : "", "\n", 0);
    for (char **path = lines + (*lines != NULL); *path; path++) {
        if (origin_kind_of(*path) == FILE_OTHER)
            continue;
        const SourceFile *file = sources_read(*path);
        g_checksum_update(sum, (const guchar *)(file ? file->digest : "removed"), -1);
    }
    return g_strdup(*lines);
}

bool origin_stamp(json_t *split, const json_t *earlier, const char *root, const GPtrArray *tasks,
                  GError **error)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    for (guint i = 0; i < tasks->len; i++) {
        /* A suite counts once, however many tests it holds on this host. */
        const Task *task = tasks->pdata[i];
        if (i && task->suite_name &&
            task->suite_name == ((const Task *)tasks->pdata[i - 1])->suite_name)
            continue;
        g_autoptr(GTree) files = origin_list_files(task, root);
        g_tree_foreach(files, add_file, &(Digest){root, sum});
    }
    g_autofree char *commit = find_commit(root, sum);
    g_autoptr(json_t) origin =
        json_pack("{ss ss*}", "sources", g_checksum_get_string(sum), "commit", commit);
    g_autofree char *difference = merge_compare_origins(split, origin);
    if (!difference)
        difference = merge_compare_origins(earlier, origin);
    json_object_update(split, origin);
    return !difference ||
           error_set(error,
                     "the project is not as it was when this run began: %s; restore it, or start "
                     "afresh",
                     difference);
}
