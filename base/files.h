/* Helpers for paths, whole files and descriptors, and the names that cordon's programs must agree
 * on. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

/* The directory that holds bin/, lib/ and libexec/, found from this executable, so that an
 * installation can be moved. */
const char *files_prefix(void);

/* The directory, relative to the prefix, in which compilers find <cordon/...>. It holds nothing
 * else, because naming a shared one such as /usr/include would change the order of a compiler's own
 * search. */
#define FILES_HEADERS "/lib/cordon/include"

/* The template, for mkdtemp and its kin, of every temporary entry in the cache's scratch/. The
 * cache may be a directory that also holds the user's files, so only such names are cleaned up. */
#define FILES_SCRATCH_PREFIX "cordon-tmp."
#define FILES_SCRATCH_TEMPLATE FILES_SCRATCH_PREFIX "XXXXXX"

/* A file of this name marks the directory in which `cordon eval` saves the candidates that come on
 * standard input. Cordon may overwrite what lies there, and does not search it for tasks. */
#define FILES_CANDIDATES_MARK "made-by-cordon"

/* The part of `path` below `directory`, or NULL when it lies elsewhere. Both are canonical. */
const char *files_below(const char *directory, const char *path);

/* When a file last changed, in Unix microseconds; 0 if `path` is NULL or names nothing. Unlike the
 * modification time, this cannot be set back. */
int64_t files_changed_us(const char *path);

/* Returns a file's whole content, followed by a NUL that is not counted, or NULL. */
GBytes *files_read(const char *path, GError **error);

/* Replaces a file, without syncing it and not atomically. A size of -1 means that `bytes` is a
 * string. */
bool files_write(const char *path, const void *bytes, gssize size, int mode, GError **error);

bool files_write_all(int fd, const void *bytes, size_t size);
/* A descriptor of a new file in memory that holds these bytes; or -1, with errno. */
int files_in_memory(const void *bytes, size_t size);
void files_remove_tree(const char *path);

/* A path that opens the file behind a descriptor, in this process and in a debugger beside it. */
char *files_descriptor_path(int fd);

/* A descriptor that `g_auto(Fd)` closes; -1 is none. */
typedef int Fd;
void files_close(Fd *fd);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Fd, files_close)

/* An array that owns the descriptors in it. */
GArray *files_descriptor_array_new(void);
