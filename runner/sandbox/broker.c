/* With Landlock, the watcher decides on the system calls that a seccomp filter cannot judge alone.
 * One that names a process goes ahead if that is in the sandbox. One that names a file is carried
 * out here, on descriptors that have been checked, because the code could change a path between
 * the check and the call. */
#include "runner/sandbox/parts.h"

#include <errno.h>
#include <fcntl.h>
#include <seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/uio.h>

/* An answer is this, 0 for a call that has been carried out, or an errno. */
enum { GO_AHEAD = -1 };

typedef struct {
    pid_t caller;
    const View *view;
} Question;

static bool read_memory(const Question *question, uint64_t address, void *to, size_t most)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/mem", question->caller);
    g_auto(Fd) memory = open(path, O_RDONLY | O_CLOEXEC);
    return pread(memory, to, most, (off_t)address) > 0;
}

/* The path that an argument pair means to the caller. An address of 0 means the descriptor. */
static char *read_path(const Question *question, uint64_t directory, uint64_t address)
{
    char path[PATH_MAX] = "";
    if (address && !read_memory(question, address, path, sizeof path - 1))
        return g_strdup("");
    if (g_path_is_absolute(path))
        return g_strdup(path);
    return (Fd)directory == AT_FDCWD ? g_strdup_printf("/proc/%d/cwd/%s", question->caller, path)
                                     : g_strdup_printf("/proc/%d/fd/%d%s%s", question->caller,
                                                       (Fd)directory, address ? "/" : "", path);
}

/* Returns -1, with errno, unless the file lies where the code may write. */
static Fd open_own(const Question *question, const char *path, int flags)
{
    Fd file = open(path, O_PATH | O_CLOEXEC | flags);
    if (file < 0)
        return -1;
    g_autofree char *link = files_descriptor_path(file), *real = g_file_read_link(link, NULL);
    for (guint i = 0; real && i < question->view->writable->len; i++)
        if (files_below(question->view->writable->pdata[i], real))
            return file;
    files_close(&file);
    errno = EPERM;
    return -1;
}

/* Any other move is left to Landlock. */
static int move(const Question *question, const uint64_t from[2], const uint64_t to[2],
                unsigned flags)
{
    g_autofree char *old = read_path(question, from[0], from[1]),
                    *new = read_path(question, to[0], to[1]);
    g_autofree char *old_name = g_path_get_basename(old), *old_place = g_path_get_dirname(old),
                    *new_name = g_path_get_basename(new), *new_place = g_path_get_dirname(new);
    g_auto(Fd) source = open_own(question, old_place, 0), target = open_own(question, new_place, 0);
    if (source < 0 || target < 0 || !*old || !*new || flags & RENAME_WHITEOUT)
        return GO_AHEAD;
    return renameat2(source, old_name, target, new_name, flags) == 0 ? 0 : errno;
}

static int change_mode(const Question *question, uint64_t directory, uint64_t address,
                       uint64_t mode)
{
    g_autofree char *path = read_path(question, directory, address);
    g_auto(Fd) file = open_own(question, path, 0);
    if (file < 0)
        return errno;
    g_autofree char *link = files_descriptor_path(file);
    return chmod(link, mode & ACCESSPERMS) == 0 ? 0 : errno;
}

static int change_times(const Question *question, const uint64_t *arguments)
{
    g_autofree char *path = read_path(question, arguments[0], arguments[1]);
    g_auto(Fd) file = open_own(question, path, arguments[3] & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : 0);
    struct timespec times[2] = {0};
    if (file < 0 || (arguments[2] && !read_memory(question, arguments[2], times, sizeof times)))
        return errno;
    g_autofree char *link = files_descriptor_path(file);
    return utimensat(AT_FDCWD, link, arguments[2] ? times : NULL, 0) == 0 ? 0 : errno;
}

static int decide(const Question *question, const char *call, const uint64_t *arguments,
                  pid_t group)
{
    const uint64_t here = (uint64_t)AT_FDCWD;
    if (g_str_equal(call, "rename"))
        return move(question, (uint64_t[]){here, arguments[0]}, (uint64_t[]){here, arguments[1]},
                    0);
    if (g_str_has_prefix(call, "renameat"))
        return move(question, arguments, arguments + 2,
                    g_str_equal(call, "renameat2") ? (unsigned)arguments[4] : 0);
    if (g_str_equal(call, "chmod"))
        return change_mode(question, here, arguments[0], arguments[1]);
    if (g_str_equal(call, "fchmod"))
        return change_mode(question, arguments[0], 0, arguments[1]);
    if (g_str_equal(call, "fchmodat"))
        return change_mode(question, arguments[0], arguments[1], arguments[2]);
    if (g_str_equal(call, "utimensat"))
        return change_times(question, arguments);
    pid_t target = (pid_t)arguments[0];
    pid_t its_group = target > 0 ? getpgid(target) : 0;
    return !target || target == -group || its_group == group ? GO_AHEAD
           : its_group < 0                                   ? ESRCH
                                                             : EPERM;
}

void broker_answer(Fd questions, pid_t group, const View *view)
{
    struct seccomp_notif *request = NULL;
    struct seccomp_notif_resp *response = NULL;
    if (seccomp_notify_alloc(&request, &response) == 0 &&
        seccomp_notify_receive(questions, request) == 0) {
        g_autofree char *call =
            seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, request->data.nr);
        uint64_t arguments[G_N_ELEMENTS(request->data.args)];
        memcpy(arguments, request->data.args, sizeof arguments);
        int answer = decide(&(Question){(pid_t)request->pid, view}, call, arguments, group);
        response->id = request->id;
        response->error = answer == GO_AHEAD ? 0 : -answer;
        response->flags = answer == GO_AHEAD ? SECCOMP_USER_NOTIF_FLAG_CONTINUE : 0;
        seccomp_notify_respond(questions, response);
    }
    seccomp_notify_free(request, response);
}
