/* The watcher enforces the limits on memory and processes by looking at /proc. Without root there
 * is no cgroup to put the code in, and the kernel's limits for each process do not serve: the one
 * on the address space breaks CUDA, and the one on processes counts all of the user's. */
#include "base/clock.h"
#include "runner/sandbox/parts.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

/* On a host with very many processes the watcher looks less often, to keep to its share of a CPU.
 */
enum { INTERVAL_MS = 50, CPU_SHARE = 50, THREADS_PER_PROCESS = 16 };

/* SIGIO asks a fork of Python to print its stack and end. It has this long for that. */
enum { STACK_MS = 200 };

typedef struct {
    int64_t processes, threads, memory_bytes;
} Usage;

static int64_t find_number(const char *text, const char *label)
{
    const char *at = strstr(text, label);
    return at ? g_ascii_strtoll(at + strlen(label), NULL, 10) : 0;
}

static char *read_entry(const char *process, const char *name)
{
    g_autofree char *path = g_build_filename("/proc", process, name, NULL);
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

/* Mapped files do not count, since the kernel can drop them. Pages that forks share count for each
 * unless `is_exact`, which is far slower. gVisor reports only the sum of all resident pages. */
static int64_t find_memory_kib(const char *process, const char *status, bool is_exact)
{
    g_autofree char *shares = is_exact ? read_entry(process, "smaps_rollup") : NULL;
    if (shares && strstr(shares, "\nPss_Anon:"))
        return find_number(shares, "\nPss_Anon:") + find_number(shares, "\nPss_Shmem:") +
               find_number(shares, "\nSwapPss:");
    return find_number(status, "\nVmRSS:") - find_number(status, "\nRssFile:") +
           find_number(status, "\nVmSwap:");
}

static Usage measure(const Sandbox *sandbox, pid_t code, bool is_exact)
{
    Usage usage = {0};
    g_autoptr(GDir) entries = g_dir_open("/proc", 0, NULL);
    for (const char *name;
         entries && usage.processes <= sandbox->processes && (name = g_dir_read_name(entries));) {
        pid_t pid = (pid_t)g_ascii_strtoll(name, NULL, 10);
        if (pid <= 1 || (sandbox->method == SANDBOX_LANDLOCK && getpgid(pid) != code))
            continue;
        g_autofree char *status = read_entry(name, "status");
        usage.processes++;
        usage.threads += find_number(status, "\nThreads:");
        usage.memory_bytes += find_memory_kib(name, status, is_exact) << 10;
    }
    return usage;
}

static bool is_within_limits(const Sandbox *sandbox, pid_t code)
{
    Usage usage = measure(sandbox, code, false);
    int64_t most_threads = (int64_t)sandbox->processes * THREADS_PER_PROCESS;
    if (usage.processes > sandbox->processes || usage.threads > most_threads)
        g_printerr("the sandbox allows %d processes and %" G_GINT64_FORMAT
                   " threads; use fewer, or raise CORDON_SANDBOX_PROCESSES\n",
                   sandbox->processes, most_threads);
    else if (usage.memory_bytes > sandbox->memory_bytes &&
             measure(sandbox, code, true).memory_bytes > sandbox->memory_bytes)
        g_printerr("the sandbox allows %" G_GINT64_FORMAT
                   " MiB of memory; use less, or raise CORDON_SANDBOX_MEMORY\n",
                   sandbox->memory_bytes >> 20);
    else
        return true;
    return false;
}

/* The code is not reaped here, so that its id goes on naming its process group. */
static bool has_ended(pid_t code)
{
    for (;;) {
        siginfo_t info = {0};
        waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL);
        if (!info.si_pid || info.si_pid == code)
            return info.si_pid;
        waitpid(info.si_pid, NULL, __WALL);
    }
}

int watcher_run(const Sandbox *sandbox, const View *view, pid_t code, Fd questions)
{
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    g_auto(Fd) signals = signalfd(-1, &blocked, SFD_CLOEXEC);
    struct pollfd sources[] = {{signals, POLLIN}, {questions, POLLIN}};
    struct signalfd_siginfo last = {0};
    bool is_within = true;
    for (int64_t look_ms = clock_now_ms() + INTERVAL_MS, end_ms = INT64_MAX;
         is_within && last.ssi_signo != SIGTERM && clock_now_ms() < end_ms && !has_ended(code);) {
        poll(sources, G_N_ELEMENTS(sources), (int)MAX(look_ms - clock_now_ms(), 0));
        if (sources[0].revents && read(signals, &last, sizeof last) < 0)
            break;
        if (last.ssi_signo == SIGIO && end_ms == INT64_MAX) {
            kill(code, SIGIO);
            end_ms = clock_now_ms() + STACK_MS;
        }
        if (sources[1].revents & POLLIN)
            broker_answer(questions, code, view);
        if (clock_now_ms() < look_ms)
            continue;
        double used_us = clock_precise_us(CLOCK_THREAD_CPUTIME_ID);
        is_within = is_within_limits(sandbox, code);
        used_us = clock_precise_us(CLOCK_THREAD_CPUTIME_ID) - used_us;
        look_ms = clock_now_ms() + MAX(INTERVAL_MS, (int64_t)(used_us * CPU_SHARE / 1000));
    }
    /* In its own PID namespace, -1 means all the code's processes and no others. */
    g_assert(sandbox->method == SANDBOX_LANDLOCK || getpid() == 1);
    kill(sandbox->method == SANDBOX_LANDLOCK ? -code : -1, SIGKILL);
    int status = 0, other = 0;
    for (pid_t pid; (pid = waitpid(-1, &other, __WALL)) > 0;)
        status = pid == code ? other : status;
    return is_within ? status : W_EXITCODE(SANDBOX_EXIT_STATUS, 0);
}
