#include "orchestrator/git/seal.h"

#include "base/files.h"

#include <glib/gstdio.h>
#include <stdint.h>
#include <string.h>
#include <utime.h>

#define SEAL_FILE ".cordon-seal"

/* A file's size and time. The time is in whole seconds, because most tools that archive a CI cache
 * keep no more. */
static char *stamp(const GStatBuf *info)
{
    return g_strdup_printf("%jd %jd", (intmax_t)info->st_size, (intmax_t)info->st_mtime);
}

/* Appends each file's path from `top` and its stamp, each ended by a NUL. */
static void add_files(GString *list, const char *top, const char *directory)
{
    g_autoptr(GDir) entries = g_dir_open(directory, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *path = g_build_filename(directory, name, NULL);
        GStatBuf info = {0};
        if (g_lstat(path, &info) == 0 && S_ISDIR(info.st_mode))
            add_files(list, top, path);
        if (!S_ISREG(info.st_mode))
            continue;
        /* The file is dated back, so that a write within the current second changes its stamp. */
        info.st_mtime -= 2;
        g_utime(path, &(struct utimbuf){info.st_mtime, info.st_mtime});
        g_lstat(path, &info);
        g_autofree char *known = stamp(&info);
        g_string_append_printf(list, "%s%c%s%c", files_below(top, path), 0, known, 0);
    }
}

bool seal_write(const char *directory, GError **error)
{
    g_autofree char *path = g_build_filename(directory, SEAL_FILE, NULL);
    g_autoptr(GString) list = g_string_new(NULL);
    g_unlink(path);
    add_files(list, directory, directory);
    g_string_append(list, SEAL_FILE);
    return files_write(path, list->str, (gssize)list->len, 0444, error);
}

bool seal_is_whole(const char *directory)
{
    g_autofree char *seal = g_build_filename(directory, SEAL_FILE, NULL), *list = NULL;
    size_t size = 0;
    if (!g_file_get_contents(seal, &list, &size, NULL))
        return false;
    const char *name = list;
    for (const char *known; (known = name + strlen(name) + 1) < list + size;
         name = MIN(known + strlen(known) + 1, list + size)) {
        g_autofree char *path = g_build_filename(directory, name, NULL);
        GStatBuf info;
        g_autofree char *found = g_lstat(path, &info) == 0 ? stamp(&info) : NULL;
        if (g_strcmp0(found, known) != 0)
            return false;
    }
    /* A complete list ends with the seal's own name. */
    return g_str_equal(name, SEAL_FILE);
}
