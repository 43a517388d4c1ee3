#include "platforms/sim/run/debugger.h"

#include "base/files.h"
#include "platforms/sim/module.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static GPid gdb;
static Fd terminal = -1;

static bool is_traced(void)
{
    g_autofree char *status = NULL;
    return g_file_get_contents("/proc/self/status", &status, NULL, NULL) &&
           !strstr(status, "TracerPid:\t0\n");
}

static bool has_left(void)
{
    return waitpid(gdb, NULL, WNOHANG) != 0;
}

bool debugger_attach(Result *result)
{
    const char *path = g_getenv(GDB_VARIABLE);
    if (!path || !*path || gdb)
        return true;
    terminal = open(path, O_RDWR | O_CLOEXEC | O_NOCTTY);
    if (terminal < 0)
        return result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                          GDB_VARIABLE ": cannot open %s: %s; set it to what `tty` prints", path,
                          g_strerror(errno));
    /* Yama lets only ancestors trace a process, unless it names another: here, its children. */
    prctl(PR_SET_PTRACER, getpid());
    g_autofree char *pid = g_strdup_printf("%d", getpid());
    const char *argv[] = {
        "gdb",
        "-q",
        "-iex",
        "set pagination off",
        "-iex",
        "macro define threadIdx (*(uint3 *)&cordon_sim_thread)",
        "-iex",
        "macro define blockIdx (*(uint3 *)&cordon_sim_block)",
        "-p",
        pid,
        "-ex",
        "echo The kernels are loaded. Set breakpoints, or `continue` to the first finding.\\n",
        NULL};
    g_autoptr(GError) error = NULL;
    if (!g_spawn_async_with_fds(NULL, (char **)argv, NULL,
                                G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL, &gdb,
                                terminal, terminal, terminal, &error))
        return result_set(result, OUTCOME_ENVIRONMENT_ERROR, GDB_VARIABLE ": %s; install gdb",
                          error->message);
    while (!is_traced() && !has_left())
        g_usleep(10 * G_TIME_SPAN_MILLISECOND);
    return true;
}

void debugger_stop(const char *message)
{
    if (!gdb || !is_traced())
        return;
    dprintf(terminal, "\n%s\n", message);
    (void)raise(SIGTRAP);
}

void debugger_wait(void)
{
    if (gdb && is_traced())
        debugger_stop("The work has ended. `detach` and `quit` to see its result.");
    if (gdb)
        waitpid(gdb, NULL, 0);
    gdb = 0;
    files_close(&terminal);
}
