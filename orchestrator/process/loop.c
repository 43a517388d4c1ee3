#include "orchestrator/process/loop.h"

#include "base/clock.h"

#include <glib-unix.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

enum {
    PATIENCE_MS = 3500, /* GitHub sends SIGKILL ten seconds after its first signal */
    WANTED_DESCRIPTORS = 16384,
};

void loop_stop(Loop *loop, const char *reason)
{
    if (loop->stop_reason)
        return;
    loop->stop_reason = g_strdup(reason);
    loop->stopped_ms = clock_now_ms();
    children_cancel(loop->children);
}

static gboolean on_signal(int fd, GIOCondition condition, void *data)
{
    Loop *loop = data;
    for (struct signalfd_siginfo info; read(fd, &info, sizeof info) == sizeof info;) {
        int number = (int)info.ssi_signo;
        if (number == SIGCHLD || loop->signal)
            continue;
        loop->signal = number;
        g_autofree char *reason =
            g_strdup_printf("the run was cancelled by signal %d (%s)", number, g_strsignal(number));
        loop_stop(loop, reason);
    }
    /* Reap every child, not only supervisors: as a container's first process cordon inherits all
     * orphans. */
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
    return G_SOURCE_CONTINUE;
}

static gboolean on_deadline(void *data)
{
    Loop *loop = data;
    loop->deadline_timer = 0;
    loop_stop(loop, "the run reached its deadline");
    return G_SOURCE_REMOVE;
}

static Fd catch_signals(sigset_t *earlier_mask)
{
    sigset_t caught;
    sigemptyset(&caught);
    sigaddset(&caught, SIGINT);
    sigaddset(&caught, SIGTERM);
    sigaddset(&caught, SIGCHLD);
    struct sigaction hangup;
    sigaction(SIGHUP, NULL, &hangup);
    if (hangup.sa_handler != SIG_IGN) /* nohup */
        sigaddset(&caught, SIGHUP);
    /* A closed pipe or a file too large is then an error that a write returns. */
    sigset_t blocked = caught;
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &blocked, earlier_mask);
    /* An ignored signal stays ignored across exec, and children must get these. */
    (void)signal(SIGTERM, SIG_DFL);
    (void)signal(SIGCHLD, SIG_DFL);
    return signalfd(-1, &caught, SFD_NONBLOCK | SFD_CLOEXEC);
}

Loop *loop_new(int64_t deadline_ms)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = MAX(files.rlim_cur, MIN(files.rlim_max, WANTED_DESCRIPTORS));
    setrlimit(RLIMIT_NOFILE, &files);

    Loop *loop = g_new(Loop, 1);
    *loop = (Loop){.children = children_new()};
    loop->signals = catch_signals(&loop->other_mask);
    /* Signals are handled first, so that a child which died of the same signal is not taken for a
     * failure. */
    loop->signal_watch =
        g_unix_fd_add_full(G_PRIORITY_HIGH, loop->signals, G_IO_IN, on_signal, loop, NULL);
    if (deadline_ms)
        loop->deadline_timer = g_timeout_add((guint)MIN(deadline_ms, G_MAXINT), on_deadline, loop);
    return loop;
}

void loop_free(Loop *loop)
{
    children_free(loop->children);
    g_source_remove(loop->signal_watch);
    g_clear_handle_id(&loop->deadline_timer, g_source_remove);
    files_close(&loop->signals);
    g_free(loop->stop_reason);
    g_free(loop);
}

static void swap_masks(Loop *loop)
{
    sigset_t mask = loop->other_mask;
    sigprocmask(SIG_SETMASK, &mask, &loop->other_mask);
}

void loop_suspend(Loop *loop)
{
    swap_masks(loop);
}

void loop_resume(Loop *loop)
{
    swap_masks(loop);
}

static gboolean on_wake(void *unused)
{
    return G_SOURCE_CONTINUE;
}

void loop_wait(Loop *loop, int64_t wake_ms)
{
    guint timer = wake_ms == INT64_MAX
                      ? 0
                      : g_timeout_add((guint)MAX(wake_ms - clock_now_ms(), 1), on_wake, NULL);
    g_main_context_iteration(NULL, TRUE);
    g_clear_handle_id(&timer, g_source_remove);
}

void loop_drain(Loop *loop)
{
    while (children_count(loop->children)) {
        int64_t until_ms = loop->stop_reason ? loop->stopped_ms + PATIENCE_MS : INT64_MAX;
        if (clock_now_ms() >= until_ms)
            return;
        loop_wait(loop, until_ms);
    }
}
