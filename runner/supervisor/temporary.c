#include "runner/supervisor/temporary.h"

#include "base/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* A socket's path holds 107 bytes, and Ray, the most demanding, adds up to 68 to TMPDIR. */
enum { MAX_PATH_BYTES = 39 };

#define SHORT_PARENT "/tmp"

/* JIT compilers that keep their caches in TMPDIR unless a variable says otherwise. They are pointed
 * at their usual places, or they would compile everything again in every attempt. The place is
 * TMPDIR, `before`, the user's name and `after`. */
static const struct {
    const char *variable, *before, *after;
} CACHES[] = {
    {"TORCHINDUCTOR_CACHE_DIR", "/torchinductor_", ""},
    {"CUTE_DSL_CACHE_DIR", "/", "/cutlass_python_cache"},
    {"FLASH_ATTENTION_CUTE_DSL_CACHE_DIR", "/", "/flash_attention_cute_dsl_cache"},
    {"QUACK_CACHE_DIR", "/", "/quack_cache"},
};

/* The inherited TMPDIR, if it can be written. */
static const char *find_parent(void)
{
    static char *parent;
    if (!parent) {
        const char *named = g_getenv("TMPDIR");
        bool is_usable = named && access(named, W_OK | X_OK) == 0;
        parent = g_canonicalize_filename(is_usable ? named : SHORT_PARENT, NULL);
    }
    return parent;
}

/* In the order in which Python's getpass.getuser looks. */
static const char *find_user(void)
{
    const char *name = g_getenv("LOGNAME") ? g_getenv("LOGNAME") : g_getenv("USER");
    return name && *name ? name : g_get_user_name();
}

/* Other users can write to the parent too. */
static bool is_ours(const char *path)
{
    struct stat info;
    return lstat(path, &info) == 0 && info.st_uid == geteuid();
}

GStrv temporary_provide(const char *name, GStrv environment)
{
    g_autofree char *path = g_build_filename(find_parent(), name, NULL);
    if (mkdir(path, 0700) != 0 && !is_ours(path))
        return environment;
    g_autofree char *link = g_build_filename(SHORT_PARENT, name, NULL);
    bool is_linked = strlen(path) > MAX_PATH_BYTES && (symlink(path, link) == 0 || is_ours(link));
    for (size_t i = 0; i < G_N_ELEMENTS(CACHES); i++) {
        g_autofree char *place =
            g_strconcat(find_parent(), CACHES[i].before, find_user(), CACHES[i].after, NULL);
        environment = g_environ_setenv(environment, CACHES[i].variable, place, FALSE);
    }
    return g_environ_setenv(environment, "TMPDIR", is_linked ? link : path, TRUE);
}

GStrv temporary_forget_caches(GStrv environment)
{
    for (size_t i = 0; i < G_N_ELEMENTS(CACHES); i++)
        environment = g_environ_unsetenv(environment, CACHES[i].variable);
    return environment;
}

/* Unlike files_remove_tree, this is for what users' programs have left: it opens up read-only
 * directories, and does not enter a file system that is mounted inside. */
static void remove_at(Fd parent, const char *name, int depth)
{
    enum { MAX_DEPTH = 512 };
    /* A mount point answers EBUSY, even when it is not empty. */
    if (unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno == EBUSY || errno == ENOENT ||
        unlinkat(parent, name, 0) == 0 || depth > MAX_DEPTH)
        return;
    (void)fchmodat(parent, name, 0700, AT_SYMLINK_NOFOLLOW);
    DIR *entries = fdopendir(openat(parent, name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));)
        if (!g_str_equal(entry->d_name, ".") && !g_str_equal(entry->d_name, ".."))
            remove_at(dirfd(entries), entry->d_name, depth + 1);
    closedir(entries);
    unlinkat(parent, name, AT_REMOVEDIR);
}

void temporary_remove(const char *name)
{
    g_assert(*name && !strchr(name, '/'));
    g_autofree char *path = g_build_filename(find_parent(), name, NULL);
    remove_at(AT_FDCWD, path, 0);
    g_autofree char *link = g_build_filename(SHORT_PARENT, name, NULL);
    if (strlen(path) > MAX_PATH_BYTES)
        unlink(link);
}
