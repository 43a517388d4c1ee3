#include "orchestrator/git/cache_directory.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <sys/file.h>

char *cache_entry_path(const char *parent, const char *key)
{
    g_autofree char *word = g_path_get_basename(key);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, key, -1);
    g_strcanon(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');
    return g_strdup_printf("%s/%.40s-%.16s", parent, word, hash);
}

static char *make_scratch(const char *cache)
{
    g_autofree char *path = g_build_filename(cache, "scratch", FILES_SCRATCH_TEMPLATE, NULL);
    return g_mkdtemp_full(path, 0777) ? g_steal_pointer(&path) : NULL;
}

static bool fail_to_write(const char *path, GError **error)
{
    return error_set(error, "cannot write %s: %s; name a writable directory with --cache", path,
                     g_strerror(errno));
}

static bool put(const char *cache, const char *path, CacheEntryFill fill, const void *data,
                GError **error)
{
    g_autofree char *parent = g_path_get_dirname(path);
    g_autofree char *scratch = g_mkdir_with_parents(parent, 0777) == 0 ? make_scratch(cache) : NULL;
    if (!scratch)
        return fail_to_write(path, error);
    /* Another run may get there first, with the same content. */
    bool is_there =
        fill(scratch, data, error) && (rename(scratch, path) == 0 || errno == EEXIST ||
                                       errno == ENOTEMPTY || fail_to_write(path, error));
    files_remove_tree(scratch);
    return is_there;
}

Fd cache_entry_take(const char *cache, const char *path, CacheEntryFill fill, const void *data,
                    GError **error)
{
    for (;;) {
        Fd fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (fd < 0 &&
            !(errno == ENOENT ? put(cache, path, fill, data, error) : fail_to_write(path, error)))
            return -1;
        /* It may have been trimmed before the lock was ours. */
        struct stat held, named;
        flock(fd, LOCK_SH);
        if (fstat(fd, &held) == 0 && stat(path, &named) == 0 && held.st_ino == named.st_ino) {
            futimens(fd, NULL);
            return fd;
        }
        files_close(&fd);
    }
}

static int64_t used_ns(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 ? info.st_mtim.tv_sec * 1000000000 + info.st_mtim.tv_nsec : 0;
}

static int latest_first(const void *a, const void *b)
{
    int64_t x = used_ns(*(char *const *)a), y = used_ns(*(char *const *)b);
    return (x < y) - (x > y);
}

bool cache_entry_discard(const char *cache, const char *path)
{
    g_auto(Fd) fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    g_autofree char *scratch = flock(fd, LOCK_EX | LOCK_NB) == 0 ? make_scratch(cache) : NULL;
    bool is_gone = scratch && rename(path, scratch) == 0;
    if (scratch)
        files_remove_tree(scratch);
    return is_gone;
}

static bool is_marked(const char *parent, const char *name, const char *mark)
{
    g_autofree char *path = g_build_filename(parent, name, mark, NULL);
    return g_regex_match_simple("^\\w*-[0-9a-f]{16}$", name, G_REGEX_RAW, 0) &&
           g_file_test(path, G_FILE_TEST_EXISTS);
}

void cache_directory_trim(const char *cache, const char *parent, const char *mark, guint kept,
                          int64_t idle_s)
{
    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) directory = g_dir_open(parent, 0, NULL);
    for (const char *name; directory && (name = g_dir_read_name(directory));)
        if (!mark || is_marked(parent, name, mark))
            g_ptr_array_add(entries, g_build_filename(parent, name, NULL));
    g_ptr_array_sort(entries, latest_first);
    for (guint i = kept; i < entries->len; i++) {
        int64_t used_s = used_ns(entries->pdata[i]) / 1000000000;
        if (used_s && clock_unix_seconds() - used_s >= idle_s)
            cache_entry_discard(cache, entries->pdata[i]);
    }
}
