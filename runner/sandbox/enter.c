#include "runner/format/channel.h"
#include "runner/sandbox/parts.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

void sandbox_require(bool has_worked, const char *step, ...)
{
    if (has_worked)
        return;
    const char *reason = g_strerror(errno);
    va_list arguments;
    va_start(arguments, step);
    g_autofree char *text = g_strdup_vprintf(step, arguments);
    va_end(arguments);
    g_printerr("the sandbox cannot %s: %s\n", text, reason);
    _exit(SANDBOX_EXIT_STATUS);
}

static sigset_t awaited_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGIO);
    return signals;
}

/* The code's peers must see the end of its pipes and sockets when the code closes them. */
static void close_descriptors(Fd kept)
{
    g_autoptr(GDir) entries = g_dir_open("/proc/self/fd", 0, NULL);
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(Fd));
    for (const char *name; entries && (name = g_dir_read_name(entries));)
        g_array_append_vals(all, &(Fd){(Fd)g_ascii_strtoll(name, NULL, 10)}, 1);
    g_clear_pointer(&entries, g_dir_close);
    for (guint i = 0; i < all->len; i++)
        if (g_array_index(all, Fd, i) > STDERR_FILENO && g_array_index(all, Fd, i) != kept)
            close(g_array_index(all, Fd, i));
}

/* Waits for the watcher, and then ends in the way that the code did. */
static G_NORETURN void stay_outside(pid_t watcher, const int *code_status)
{
    sigset_t signals = awaited_signals();
    int status = 0;
    while (waitpid(watcher, &status, WNOHANG) == 0) {
        int number = sigwaitinfo(&signals, NULL);
        if (number == SIGTERM || number == SIGIO)
            kill(watcher, number);
    }
    status = status ? status : *code_status;
    if (WIFSIGNALED(status)) {
        prctl(PR_SET_DUMPABLE, 0);
        (void)signal(WTERMSIG(status), SIG_DFL);
        sigemptyset(&signals);
        sigprocmask(SIG_SETMASK, &signals, NULL);
        kill(getpid(), WTERMSIG(status));
    }
    _exit(WEXITSTATUS(status));
}

static void lower_limit(int resource, rlim_t most)
{
    struct rlimit limit;
    getrlimit(resource, &limit);
    limit = (struct rlimit){MIN(limit.rlim_cur, most), MIN(limit.rlim_max, most)};
    sandbox_require(setrlimit(resource, &limit) == 0, "set its limits");
}

/* There is no limit on the address space, because CUDA and ROCm reserve terabytes of it. */
static void give_up_privileges(const Sandbox *sandbox)
{
    lower_limit(RLIMIT_CORE, 0);
    lower_limit(RLIMIT_FSIZE, (rlim_t)sandbox->memory_bytes);
    /* If the host runs out of memory first, the kernel ends this code and not cordon. */
    g_auto(Fd) score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    files_write_all(score, "1000", strlen("1000"));
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    /* With no_new_privs, even root gains no capability by an exec. The bounding set is emptied
     * too where that is allowed, for kernels that only imitate Linux. */
    for (int capability = 0; prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0; capability++)
        continue;
    sandbox_require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
                        syscall(SYS_capset, &header, none) == 0,
                    "give up its privileges");
}

static void confine(const Sandbox *sandbox, const View *view, const char *folder,
                    const Channel *to_watcher)
{
    prctl(PR_SET_DUMPABLE, 1);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    const char *directory = sandbox->directory ? sandbox->directory : folder;
    sandbox_require(setsid() >= 0 && chdir(directory) == 0, "enter %s", directory);
    g_setenv("PWD", directory, TRUE);
    g_setenv("HOME", folder, TRUE);
    g_setenv("TMPDIR", folder, TRUE);
    g_unsetenv(SANDBOX_VARIABLE);
    give_up_privileges(sandbox);
    if (sandbox->method == SANDBOX_LANDLOCK)
        landlock_restrict(sandbox, view);
    g_auto(Fd) questions = filter_install(sandbox->method);
    channel_send(to_watcher, json_object(), &questions, questions >= 0);
}

void sandbox_enter(const Sandbox *sandbox)
{
    const char *temporary = g_getenv("TMPDIR");
    g_autofree char *folder = g_build_filename(temporary ? temporary : "", "XXXXXX", NULL);
    errno = ENOENT;
    sandbox_require(temporary && g_mkdtemp(folder), "make its folder");
    g_auto(View) view = view_new(sandbox, folder);
    int *status =
        mmap(NULL, sizeof *status, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sandbox_require(status != MAP_FAILED, "get memory");
    sigset_t awaited = awaited_signals(), inherited;
    sigprocmask(SIG_BLOCK, &awaited, &inherited);
    Fd membership = sandbox->method == SANDBOX_NAMESPACES ? namespaces_enter(sandbox) : -1;
    pid_t watcher = fork();
    sandbox_require(watcher >= 0, "start a process");
    if (watcher) {
        close_descriptors(membership);
        stay_outside(watcher, status);
    }

    /* The watcher leaves the caller's process group, so that it can clean up if that is killed. */
    files_close(&membership);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    setsid();
    if (sandbox->method == SANDBOX_NAMESPACES)
        namespaces_change_root(sandbox, &view);
    prctl(PR_SET_DUMPABLE, 0);
    g_auto(Channel) channel = {0};
    Fd far_end = channel_open(&channel, NULL);
    pid_t code = far_end < 0 ? -1 : fork();
    sandbox_require(code >= 0, "start a process");
    if (code) {
        files_close(&far_end);
        json_decref(channel_receive(&channel));
        Fd questions = channel_take_fd(&channel);
        close_descriptors(questions);
        *status = watcher_run(sandbox, &view, code, questions);
        _exit(EXIT_SUCCESS);
    }

    munmap(status, sizeof *status);
    channel_clear(&channel);
    channel_init(&channel, far_end);
    confine(sandbox, &view, folder, &channel);
    sigprocmask(SIG_SETMASK, &inherited, NULL);
}

void sandbox_main(char **arguments)
{
    g_autoptr(json_t) described = json_loads(arguments[0], 0, NULL);
    g_auto(Sandbox) sandbox = {0};
    fields_from_json(SANDBOX_FIELDS, described, &sandbox);
    sandbox_enter(&sandbox);
    execvp(arguments[1], arguments + 1);
    sandbox_require(false, "run '%s'", arguments[1]);
    g_assert_not_reached();
}

void cordon_sandbox_enter(void)
{
    g_auto(Sandbox) sandbox = {0};
    if (sandbox_inherit(&sandbox))
        sandbox_enter(&sandbox);
}
