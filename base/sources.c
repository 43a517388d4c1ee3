#include "base/sources.h"

#include "base/files.h"

#include <string.h>
#include <sys/stat.h>

static void source_file_free(void *data)
{
    SourceFile *file = data;
    g_free(file->stamp);
    g_free(file->digest);
    g_ptr_array_unref(file->includes);
    g_free(file);
}

char *sources_stamp(const char *path)
{
    struct stat info;
    if (stat(path, &info) != 0 || !S_ISREG(info.st_mode))
        return NULL;
    /* The change time, unlike the modification time, cannot be set back. */
    return g_strdup_printf("%lx:%lx:%lx.%lx", (long)info.st_ino, (long)info.st_size,
                           (long)info.st_ctim.tv_sec, (long)info.st_ctim.tv_nsec);
}

static void find_includes(const char *text, size_t size, SourceFile *file)
{
    static GRegex *directive;
    if (!directive)
        directive =
            g_regex_new("(?:#[ \\t]*(?:include(?:_next)?|import)\\b|"
                        "__has_include(?:_next)?[ \\t]*\\()[ \\t]*"
                        "(?:(\"[^\"\\n]+|<[^>\\n]+)|[A-Za-z_]\\w*[ \\t]*(?:$|[(/\\r])|[\\\\/])",
                        G_REGEX_RAW | G_REGEX_MULTILINE | G_REGEX_OPTIMIZE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_regex_match_full(directive, text, (gssize)size, 0, 0, &match, NULL);
    for (; g_match_info_matches(match); g_match_info_next(match, NULL)) {
        if (g_match_info_get_match_count(match) > 1)
            g_ptr_array_add(file->includes, g_match_info_fetch(match, 1));
        else
            file->has_computed_include = true;
    }
}

const SourceFile *sources_read(const char *path)
{
    static GHashTable *known;
    if (!known)
        known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, source_file_free);
    g_autofree char *stamp = sources_stamp(path);
    SourceFile *file = g_hash_table_lookup(known, path);
    if (!stamp || (file && g_str_equal(file->stamp, stamp)))
        return stamp ? file : NULL;
    g_autoptr(GBytes) content = files_read(path, NULL);
    if (!content)
        return NULL;
    file = g_new(SourceFile, 1);
    *file = (SourceFile){.stamp = g_steal_pointer(&stamp),
                         .digest = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, content),
                         .includes = g_ptr_array_new_with_free_func(g_free)};
    find_includes(g_bytes_get_data(content, NULL), g_bytes_get_size(content), file);
    g_hash_table_insert(known, g_strdup(path), file);
    return file;
}

static void queue_candidates(GQueue *queue, const char *includer, const char *include,
                             char *const *search_path)
{
    const char *name = include + 1;
    if (g_path_is_absolute(name)) {
        g_queue_push_tail(queue, g_strdup(name));
        return;
    }
    if (include[0] == '"') {
        g_autofree char *directory = g_path_get_dirname(includer);
        g_queue_push_tail(queue, g_build_filename(directory, name, NULL));
    }
    for (; *search_path; search_path++)
        g_queue_push_tail(queue, g_build_filename(*search_path, name, NULL));
}

static int compare_paths(const void *a, const void *b, void *unused)
{
    return strcmp(a, b);
}

/* Two spellings of a path are one file only if they also lie in one directory, for that is where
 * its own includes are looked for. */
static char *identify_spelling(const char *path, const SourceFile *file)
{
    g_autofree char *directory = g_path_get_dirname(path);
    struct stat info = {0};
    stat(directory, &info);
    return g_strdup_printf("%lx:%s:%s", (long)info.st_ino, file->stamp, file->digest);
}

GTree *sources_reach(char *const *sources, char *const *search_path, bool *plain)
{
    GTree *reached = g_tree_new_full(compare_paths, NULL, g_free, g_free);
    g_autoptr(GHashTable) tried = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) followed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GQueue queue = G_QUEUE_INIT;
    for (; *sources; sources++)
        g_queue_push_tail(&queue, g_strdup(*sources));
    while (queue.length) {
        g_autofree char *path = g_queue_pop_head(&queue);
        const SourceFile *file =
            g_hash_table_add(tried, g_strdup(path)) ? sources_read(path) : NULL;
        if (!file)
            continue;
        g_tree_insert(reached, g_strdup(path), g_strdup(file->digest));
        *plain &= !file->has_computed_include;
        if (!g_hash_table_add(followed, identify_spelling(path, file)))
            continue;
        for (guint i = 0; i < file->includes->len; i++)
            queue_candidates(&queue, path, file->includes->pdata[i], search_path);
    }
    return reached;
}
