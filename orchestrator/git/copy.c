#include "orchestrator/git/copy.h"

#include "orchestrator/git/cache_directory.h"

#include <errno.h>
#include <glib/gstdio.h>

enum { UNUSED_COPY_LIFE_S = 7 * 24 * 60 * 60 };

typedef struct {
    const char *cache;
    bool has_relinked; /* a symbolic link has changed where an existing path leads */
} Copy;

static bool copy_entry(const char *from, const char *to, Copy *copy, GError **error);

static bool copy_directory(const char *from, const char *to, Copy *copy, GError **error)
{
    g_autoptr(GDir) sources = g_dir_open(from, 0, error);
    g_mkdir(to, 0777);
    g_autoptr(GDir) targets = sources ? g_dir_open(to, 0, error) : NULL;
    if (!targets)
        return false;
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (const char *name; (name = g_dir_read_name(sources));)
        if (!g_str_equal(name, ".git"))
            g_hash_table_add(names, g_strdup(name));
    for (const char *name; (name = g_dir_read_name(targets));)
        g_hash_table_add(names, g_strdup(name));
    g_autoptr(GList) all = g_hash_table_get_keys(names);
    for (const GList *link = all; link; link = link->next) {
        g_autofree char *source = g_build_filename(from, link->data, NULL);
        g_autofree char *target = g_build_filename(to, link->data, NULL);
        /* The cache may be inside the working copy, and must not be copied into itself. */
        if (!g_str_equal(source, copy->cache) && !copy_entry(source, target, copy, error))
            return false;
    }
    return true;
}

static bool copy_file(const char *from, const char *to, mode_t mode, GError **error)
{
    g_autoptr(GBytes) wanted = files_read(from, error), present = files_read(to, NULL);
    if (!wanted || (present && g_bytes_equal(wanted, present)))
        return wanted;
    return files_write(to, g_bytes_get_data(wanted, NULL), (gssize)g_bytes_get_size(wanted),
                       (int)(mode & 0777) | S_IWUSR, error);
}

static bool copy_entry(const char *from, const char *to, Copy *copy, GError **error)
{
    GStatBuf source = {0}, target = {0};
    g_lstat(from, &source);
    g_lstat(to, &target);
    g_autofree char *link = S_ISLNK(source.st_mode) ? g_file_read_link(from, NULL) : NULL;
    g_autofree char *old_link = link ? g_file_read_link(to, NULL) : NULL;
    copy->has_relinked |= link && target.st_mode && g_strcmp0(link, old_link) != 0;
    if ((source.st_mode ^ target.st_mode) & (S_IFMT | S_IXUSR) || S_ISLNK(target.st_mode))
        files_remove_tree(to);
    if (S_ISDIR(source.st_mode))
        return copy_directory(from, to, copy, error);
    if (S_ISREG(source.st_mode))
        return copy_file(from, to, source.st_mode, error);
    return !link || symlink(link, to) == 0 ||
           error_set(error, "cannot write %s: %s", to, g_strerror(errno));
}

/* A build system sees the time of a link's target, which may be old. So when a link changes its
 * target, every file is written again. */
static bool copy_tree(const char *from, const char *to, const char *cache, GError **error)
{
    Copy copy = {cache};
    bool is_copied = copy_directory(from, to, &copy, error);
    if (!copy.has_relinked)
        return is_copied;
    files_remove_tree(to);
    return is_copied && copy_directory(from, to, &copy, error);
}

static bool leave_empty(const char *directory, const void *unused, GError **error)
{
    return true;
}

Fd copy_take(const Clone *clone, const char *owner, const char *source, bool source_is_immutable,
             char **path, GError **error)
{
    const char *cache = clone->access->cache;
    g_autofree char *parent = g_build_filename(clone->directory, ".copies", NULL);
    g_autofree char *entry = cache_entry_path(parent, owner);
    g_autofree char *stamp = g_build_filename(entry, "source", NULL), *copied = NULL;
    *path = g_build_filename(entry, "files", NULL);
    Fd held = cache_entry_take(cache, entry, leave_empty, NULL, error);
    if (held < 0 || (source_is_immutable && g_file_get_contents(stamp, &copied, NULL, NULL) &&
                     g_str_equal(copied, source)))
        return held;
    g_unlink(stamp);
    if (!copy_tree(source, *path, cache, error) || !files_write(stamp, source, -1, 0666, error))
        files_close(&held);
    cache_directory_trim(cache, parent, NULL, 0, UNUSED_COPY_LIFE_S);
    return held;
}
