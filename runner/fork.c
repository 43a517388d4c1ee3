/* A fork of a Python fork server is that server's child, so no supervisor can watch it. This
 * process is supervised in its place. It lends the fork its streams, its channel and its
 * environment, and ends as the fork ends. If this process is killed, the server kills the fork.
 *
 * Cordon first sends a socket to the fork. When the fork has ended, cordon is told {"trace": TEXT},
 * the Python stack that it left. */
#include "runner/modes.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static Fd fork_socket = -1;

/* Any input makes the fork write its stack and end, even if it is stuck in native code. */
static void ask_for_stack(int number)
{
    ssize_t written = write(fork_socket, "\n", 1);
    (void)written;
}

void fork_main(Channel *channel, const char *unused)
{
    g_autoptr(json_t) greeting = channel_receive(channel);
    if (!greeting)
        return;
    g_auto(Channel) fork = {0};
    channel_init(&fork, fork_socket = channel_take_fd(channel));
    const Fd lent[] = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, CHANNEL_FD};
    channel_send(&fork, json_pack("{si}", "pid", getpid()), lent, G_N_ELEMENTS(lent));
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGTERM, ask_for_stack);
    g_autoptr(json_t) end = channel_receive(&fork);
    int status = (int)json_get_int(end, "status");
    if (!json_object_get(end, "status")) {
        g_printerr("%s\n", end ? json_get_text(end, "error") : "Python's fork server has ended");
        status = W_EXITCODE(0, SIGKILL);
    }
    channel_send(channel, json_pack("{sO?}", "trace", json_object_get(end, "trace")), NULL, 0);
    if (WIFSIGNALED(status)) {
        prctl(PR_SET_DUMPABLE, 0);
        (void)signal(WTERMSIG(status), SIG_DFL);
        (void)raise(WTERMSIG(status));
    }
    _exit(WEXITSTATUS(status));
}
