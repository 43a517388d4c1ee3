/* The second method, for hosts with no user namespaces. It uses only the first version of Landlock,
 * which Linux 5.13 has, so it acts the same on every kernel. That version guards the content of
 * files, and keeps the code from tracing other processes. filter.c and broker.c guard the rest. */
#include "runner/sandbox/parts.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/syscall.h>

enum {
    READ = LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR,
    READ_AND_WRITE = READ | LANDLOCK_ACCESS_FS_WRITE_FILE,
    ALL = (LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1,
    /* Without READ_DIR, the code cannot learn the names of other programs' files. */
    USE_BY_NAME = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE |
                  LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_REMOVE_FILE,
};

static void allow(Fd rules, const char *path, uint64_t rights)
{
    g_auto(Fd) file = open(path, O_PATH | O_CLOEXEC);
    struct stat info;
    if (fstat(file, &info) != 0)
        return;
    struct landlock_path_beneath_attr rule = {
        S_ISDIR(info.st_mode) ? rights : rights & READ_AND_WRITE & ~LANDLOCK_ACCESS_FS_READ_DIR,
        file};
    sandbox_require(syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) ==
                        0,
                    "allow %s", path);
}

static void allow_all(Fd rules, const GPtrArray *paths, uint64_t rights)
{
    for (guint i = 0; i < paths->len; i++)
        allow(rules, paths->pdata[i], rights);
}

static void allow_gpu_programs(Fd rules, const Sandbox *sandbox)
{
    /* CUDA fails to start if it cannot name its threads in /proc/PID/task. A rule cannot match any
     * PID, so all of /proc is opened, unless root's code could then change the kernel's settings.
     */
    bool can_change_host = access("/proc/sys/kernel/core_pattern", W_OK) == 0;
    allow(rules, can_change_host ? "/proc/self/task" : "/proc", READ_AND_WRITE);
    /* The drivers, and Python's multiprocessing, keep files in /dev/shm. */
    bool holds_hidden = false;
    for (char **path = sandbox->hidden; path && *path; path++)
        holds_hidden |= files_below("/dev/shm", *path) != NULL;
    if (!holds_hidden)
        allow(rules, "/dev/shm", USE_BY_NAME);
}

void landlock_restrict(const Sandbox *sandbox, const View *view)
{
    struct landlock_ruleset_attr handled = {.handled_access_fs = ALL};
    g_auto(Fd) rules = (Fd)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    sandbox_require(rules >= 0, "use Landlock");
    allow_all(rules, view->readable, READ);
    allow_all(rules, view->split, LANDLOCK_ACCESS_FS_READ_DIR);
    allow_all(rules, view->writable, ALL);
    allow_all(rules, view->devices, READ_AND_WRITE);
    allow(rules, "/proc", READ);
    if (sandbox->has_gpus)
        allow_gpu_programs(rules, sandbox);
    sandbox_require(syscall(SYS_landlock_restrict_self, rules, 0) == 0, "use Landlock");
}
