#include "orchestrator/build/trim.h"

#include "base/clock.h"
#include "base/files.h"
#include "orchestrator/project/units.h"

#include <glib/gstdio.h>

enum { ABANDONED_AFTER_S = 24 * 60 * 60 };

/* The names that cordon gives to what it puts in objects/ and scratch/. An entry has a random
 * suffix until it has been written in full. */
#define ENTRY_NAME "^(compiled|golden|bisect)-[0-9a-f]{64}(\\.\\w{6})?$"
#define SCRATCH_NAME "^\\Q" FILES_SCRATCH_PREFIX "\\E\\w{6}$"

typedef struct {
    char *path;
    GStatBuf info;
} CacheFile;

bool trim_read_limit(int64_t *bytes, GError **error)
{
    const char *limit = g_getenv("CORDON_CACHE_LIMIT");
    if (units_parse_size(limit && *limit ? limit : "2GiB", bytes, error))
        return true;
    g_prefix_error(error, "CORDON_CACHE_LIMIT: ");
    return false;
}

static void cache_file_clear(void *file)
{
    g_free(((CacheFile *)file)->path);
}

static int newest_first(const void *a, const void *b)
{
    return clock_compare(((const CacheFile *)b)->info.st_mtim,
                         ((const CacheFile *)a)->info.st_mtim);
}

static GArray *list(const char *cache, const char *part, const char *pattern)
{
    g_autoptr(GRegex) ours = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    GArray *files = g_array_new(FALSE, FALSE, sizeof(CacheFile));
    g_array_set_clear_func(files, cache_file_clear);
    g_autofree char *path = g_build_filename(cache, part, NULL);
    g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        if (!g_regex_match(ours, name, 0, NULL))
            continue;
        CacheFile file = {.path = g_build_filename(path, name, NULL)};
        g_lstat(file.path, &file.info);
        g_array_append_val(files, file);
    }
    g_array_sort(files, newest_first);
    return files;
}

void trim_cache(const char *directory, int64_t limit_bytes)
{
    g_autoptr(GArray) entries = list(directory, "objects", ENTRY_NAME);
    int64_t total = 0;
    for (guint i = 0; i < entries->len; i++) {
        const CacheFile *entry = &g_array_index(entries, CacheFile, i);
        total += entry->info.st_size;
        if (total > limit_bytes)
            g_unlink(entry->path);
    }
    g_autoptr(GArray) scratch = list(directory, "scratch", SCRATCH_NAME);
    for (guint i = 0; i < scratch->len; i++) {
        const CacheFile *left = &g_array_index(scratch, CacheFile, i);
        if (clock_unix_seconds() - left->info.st_mtime > ABANDONED_AFTER_S)
            files_remove_tree(left->path);
    }
}
