#include "base/host.h"

#include <glib.h>
#include <stdbool.h>
#include <sys/statvfs.h>

static bool is_full(const char *directory)
{
    enum { LEAST_BYTES = 1 << 20 };
    struct statvfs disk;
    /* Some file systems count no blocks, or no files, at all. */
    return statvfs(directory, &disk) == 0 &&
           ((disk.f_blocks && disk.f_bavail * disk.f_frsize < LEAST_BYTES) ||
            (disk.f_files && !disk.f_favail));
}

const char *host_find_full_disk(const char *directory)
{
    return is_full(directory) ? directory : is_full(g_get_tmp_dir()) ? g_get_tmp_dir() : NULL;
}
