/* Makes the report of a child that has timed out, before the supervisor ends its processes. */
#include "base/clock.h"
#include "runner/supervisor/stall.h"
#include "runner/supervisor/supervisor.h"

#include <signal.h>
#include <sys/resource.h>

enum { MAX_STACKS = 4, STACK_WAIT_MS = 500 };

/* A Python stack is asked for only if there is a log for it to be printed to. */
bool timeout_wants_stacks(const Spawn *spawn)
{
    return spawn->explains_timeout && !spawn->uses_our_streams;
}

/* Python's faulthandler prints the stack only as the process dies, so this aborts it and reads the
 * stack from the log. */
static void abort_python(Supervisor *supervisor, pid_t pid)
{
    if (!supervisor->ending.tail)
        supervisor->ending.tail = log_excerpt(supervisor->log);
    size_t before = log_size(supervisor->log);
    /* A limit of one byte also stops a core dump that is piped to a program, unlike a limit of 0.
     */
    prlimit(pid, RLIMIT_CORE, &(struct rlimit){1, 1}, NULL);
    kill(pid, SIGABRT);
    kill(pid, SIGCONT);
    for (int64_t end_ms = clock_now_ms() + STACK_WAIT_MS;
         !stall_has_ended(pid) && clock_now_ms() < end_ms;)
        supervisor_wait(supervisor, 5);
    supervisor_read_output(supervisor);
    stall_add_stack(pid, log_since(supervisor->log, before), supervisor->stall);
}

static void signal_each(const GArray *descendants, int number)
{
    for (guint i = 0; i < descendants->len; i++)
        kill(g_array_index(descendants, Descendant, i).pid, number);
}

/* A Python that handles SIGTERM is first given the time to clean up, so it is left for the call
 * that comes just before SIGKILL. */
void timeout_add_stacks(Supervisor *supervisor, bool is_last_chance)
{
    if (!supervisor->stall || !timeout_wants_stacks(supervisor->spawn))
        return;
    g_autoptr(GArray) descendants = stall_list_descendants();
    int count = 0;
    for (guint i = 0; i < descendants->len && count < MAX_STACKS; i++) {
        pid_t pid = g_array_index(descendants, Descendant, i).pid;
        if (!stall_can_dump_stack(pid) || (!is_last_chance && stall_handles_signal(pid, SIGTERM)))
            continue;
        /* While they are stopped none reacts to another's death, and none is reaped. */
        if (count++ == 0)
            signal_each(descendants, SIGSTOP);
        abort_python(supervisor, pid);
    }
    if (count)
        signal_each(descendants, SIGCONT);
}

void timeout_begin_report(Supervisor *supervisor)
{
    g_autoptr(GArray) descendants = stall_list_descendants();
    if (!descendants->len)
        return;
    supervisor->stall = g_string_new(
        supervisor->child ? "Its processes at the timeout:\n"
                          : "It had ended, but one of these processes kept its output open:\n");
    stall_describe(descendants, supervisor->stall);
    timeout_add_stacks(supervisor, false);
}
