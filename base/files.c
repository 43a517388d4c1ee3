#include "base/files.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

const char *files_prefix(void)
{
    static char *prefix;
    if (!prefix) {
        /* Every executable of ours lies one directory below the prefix. */
        g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
        prefix = g_canonicalize_filename("../..", self);
    }
    return prefix;
}

const char *files_below(const char *directory, const char *path)
{
    size_t length = strcmp(directory, "/") == 0 ? 0 : strlen(directory);
    if (strcmp(directory, path) == 0)
        return ".";
    return strncmp(directory, path, length) == 0 && path[length] == '/' ? path + length + 1 : NULL;
}

int64_t files_changed_us(const char *path)
{
    struct stat info;
    return path && stat(path, &info) == 0
               ? info.st_ctim.tv_sec * G_USEC_PER_SEC + info.st_ctim.tv_nsec / 1000
               : 0;
}

GBytes *files_read(const char *path, GError **error)
{
    char *content = NULL;
    size_t size = 0;
    return g_file_get_contents(path, &content, &size, error) ? g_bytes_new_take(content, size)
                                                             : NULL;
}

bool files_write(const char *path, const void *bytes, gssize size, int mode, GError **error)
{
    /* When it writes in place, GLib 2.74 leaves the end of a longer file. */
    unlink(path);
    return g_file_set_contents_full(path, bytes, size, G_FILE_SET_CONTENTS_NONE, mode, error);
}

bool files_write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            return false;
        done += (size_t)MAX(written, 0);
    }
    return true;
}

int files_in_memory(const void *bytes, size_t size)
{
    Fd fd = memfd_create("image", MFD_CLOEXEC);
    if (fd >= 0 && !files_write_all(fd, bytes, size))
        files_close(&fd);
    return fd;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    (void)remove(path);
    return 0;
}

void files_remove_tree(const char *path)
{
    enum { OPEN_DIRECTORIES = 16 };
    nftw(path, remove_entry, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS);
}

char *files_descriptor_path(int fd)
{
    /* Not getpid(): /proc may belong to an outer PID namespace. */
    g_autofree char *self = g_file_read_link("/proc/self", NULL);
    return g_strdup_printf("/proc/%s/fd/%d", self, fd);
}

void files_close(Fd *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

GArray *files_descriptor_array_new(void)
{
    GArray *fds = g_array_new(FALSE, FALSE, sizeof(Fd));
    g_array_set_clear_func(fds, (GDestroyNotify)files_close);
    return fds;
}
