/* A suite's fork servers, and the environment that they and their workers get. There is a server
 * for each version of the suite's dependencies. */
#include "orchestrator/kinds/pytest/pytest.h"

#include <glib/gstdio.h>
#include <sys/vfs.h>
#include <unistd.h>

static const char *find_variable(const Task *task, const char *name)
{
    const char *own = g_environ_getenv(task->environment, name);
    return own ? own : g_getenv(name);
}

static bool is_remote(const char *directory)
{
    /* NFS, Lustre, GPFS, BeeGFS, Ceph, SMB in two versions, and FUSE. */
    static const uint32_t TYPES[] = {0x6969,     0x0BD00BD0, 0x47504653, 0x19830326,
                                     0x00C36400, 0xFF534D42, 0xFE534D42, 0x65735546};
    struct statfs disk = {0};
    statfs(directory, &disk);
    for (size_t i = 0; i < G_N_ELEMENTS(TYPES); i++)
        if ((uint32_t)disk.f_type == TYPES[i])
            return true;
    return false;
}

/* Triton's cache lies in the home directory, which may be on a slow network file system or not be
 * writable. Returns a directory on local disk to use in its place, or NULL. */
static char *choose_jit_cache(const Task *task)
{
    const char *home = g_get_home_dir();
    if (find_variable(task, "TRITON_CACHE_DIR") || find_variable(task, "TRITON_HOME") ||
        (g_access(home, W_OK) == 0 && !is_remote(home)))
        return NULL;
    g_autofree char *path = g_strdup_printf("%s/cordon-triton-%u", g_get_tmp_dir(), getuid());
    g_mkdir(path, 0700);
    /* Its files are loaded as code, so nobody else may have made it. */
    GStatBuf info;
    bool is_ours = g_lstat(path, &info) == 0 && S_ISDIR(info.st_mode) && info.st_uid == getuid() &&
                   !(info.st_mode & (S_IWGRP | S_IWOTH));
    return is_ours ? g_steal_pointer(&path) : NULL;
}

static char *make_import_path(const Task *task)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (char **include = task->dependency_includes; *include; include++) {
        g_autofree char *path = g_canonicalize_filename(*include, pytest_suite_of(task)->root);
        g_strv_builder_add(builder, path);
    }
    if (find_variable(task, "PYTHONPATH") && *find_variable(task, "PYTHONPATH"))
        g_strv_builder_add(builder, find_variable(task, "PYTHONPATH"));
    g_auto(GStrv) paths = g_strv_builder_end(builder);
    return g_strjoinv(":", paths);
}

GStrv pytest_environment(const Task *task)
{
    GStrv settings = task->environment ? g_strdupv(task->environment) : g_new0(char *, 1);
    /* Parameters that come from a set must have the same ids in every worker, shard and run. */
    if (!find_variable(task, "PYTHONHASHSEED"))
        settings = g_environ_setenv(settings, "PYTHONHASHSEED", "0", TRUE);
    g_autofree char *path = task->dependency_includes ? make_import_path(task) : NULL;
    if (path)
        settings = g_environ_setenv(settings, "PYTHONPATH", path, TRUE);
    g_autofree char *cache = choose_jit_cache(task);
    return cache ? g_environ_setenv(settings, "TRITON_CACHE_DIR", cache, TRUE) : settings;
}

static void acquire(const Task *task, bool is_fresh, OnceDone ready, void *data)
{
    PytestSuite *suite = pytest_suite_of(task);
    char *arguments[] = {(char *)suite->preloads, suite->unsafe_imports, suite->bytecode, NULL};
    g_auto(GStrv) environment = pytest_environment(task);
    /* A server that has followed this run's list also serves the runs that find that list kept. */
    PythonRequest request = {task,
                             "cordon_pytest.py",
                             arguments,
                             environment,
                             "pytest",
                             "pytest",
                             .directory = suite->directory,
                             .name = *suite->preloads ? suite->kept_imports : NULL,
                             .is_fresh = is_fresh};
    python_acquire(suite->servers, &request, ready, data);
}

void pytest_acquire_server(const Task *task, OnceDone ready, void *data)
{
    acquire(task, false, ready, data);
}

static void release(const Once *server, void *unused)
{
    python_release(server->value);
}

void pytest_start_server(const Task *task, bool is_fresh)
{
    acquire(task, is_fresh, release, NULL);
}
