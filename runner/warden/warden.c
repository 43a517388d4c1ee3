/* A warden is a subreaper with one child at a time, so every orphan that it inherits belongs to
 * that child, whatever session the orphan has made for itself. When cordon dies the channel closes,
 * and the warden ends them all. When the warden dies, its parent, the guard, does. */
#include "runner/warden/warden.h"

#include "base/clock.h"
#include "base/secrets.h"
#include "runner/modes.h"
#include "runner/warden/reserve.h"
#include "runner/warden/start.h"
#include "runner/warden/temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SWEEP_INTERVAL_MS = 50, PIPE_BYTES = 64 * 1024, MAX_PIPE_BYTES = 1024 * 1024 };
enum { NAME_BYTES = 64 };

/* Adds what keeps a command apart from those that run beside it. */
static GStrv isolate(Warden *warden, GStrv environment)
{
    const Spawn *spawn = warden->spawn;
    if (spawn->temporary_name && !g_environ_getenv(spawn->environment, "TMPDIR")) {
        if (spawn->shares_temporary)
            g_hash_table_add(warden->shared_temporaries, g_strdup(spawn->temporary_name));
        else
            g_strlcpy(warden->own_temporary, spawn->temporary_name, NAME_BYTES);
        environment = temporary_provide(spawn->temporary_name, environment);
    }
    int port = spawn->needs_port ? reserve_port(&warden->port) : 0;
    g_autofree char *number = g_strdup_printf("%d", port);
    return port ? g_environ_setenv(environment, "MASTER_PORT", number, TRUE) : environment;
}

static void remove_own_temporary(const Warden *warden)
{
    if (*warden->own_temporary)
        temporary_remove(warden->own_temporary);
    *warden->own_temporary = '\0';
}

static GStrv apply_environment(Warden *warden)
{
    const Spawn *spawn = warden->spawn;
    GStrv environment = isolate(warden, g_get_environ());
    if (timeout_wants_stacks(spawn))
        environment = g_environ_setenv(environment, "PYTHONFAULTHANDLER", "1", FALSE);
    for (char **change = spawn->environment; *change; change++) {
        const char *equals = strchrnul(*change, '=');
        g_autofree char *name = g_strndup(*change, (size_t)(equals - *change));
        environment = *equals ? g_environ_setenv(environment, name, equals + 1, TRUE)
                              : g_environ_unsetenv(environment, name);
    }
    return spawn->directory ? g_environ_setenv(environment, "PWD", spawn->directory, TRUE)
                            : environment;
}

static bool start_child(Warden *warden, Fd child_channel)
{
    const Spawn *spawn = warden->spawn;
    g_auto(GStrv) environment = apply_environment(warden);
    Fd output[2] = {-1, -1};
    if (!spawn->uses_our_streams && pipe2(output, O_CLOEXEC) != 0) {
        warden->ending = (Ending){.error = g_strdup(g_strerror(errno)), .error_is_ours = true};
        return false;
    }
    warden->child = start_process(spawn, environment, output[1], child_channel, &warden->ending);
    files_close(&output[1]);
    warden->output = output[0];
    fcntl(warden->output, F_SETFL, O_NONBLOCK);
    return warden->child;
}

static void change_timeout(const Warden *warden, int timeout_ms)
{
    channel_send(warden->channel, json_pack("{si}", "timeout_ms", timeout_ms), NULL, 0);
}

bool warden_read_output(Warden *warden)
{
    char bytes[PIPE_BYTES];
    ssize_t count = read(warden->output, bytes, sizeof bytes);
    if (count == 0)
        files_close(&warden->output);
    if (count <= 0)
        return false;
    log_append(warden->log, bytes, (size_t)count);
    search_append(warden->search, bytes, (size_t)count);
    if (warden->awaits_match && search_has_found_last(warden->search)) {
        warden->awaits_match = false;
        change_timeout(warden, warden->spawn->timeout_after_match_ms);
    }
    return true;
}

static void discard_signals(const Warden *warden)
{
    struct signalfd_siginfo info;
    while (read(warden->signals, &info, sizeof info) == sizeof info)
        continue;
}

static void obey(Warden *warden)
{
    for (json_t *order; (order = channel_take(warden->channel)); json_decref(order)) {
        warden->must_stop |= json_get_bool(order, "stop");
        warden->has_timed_out |= json_get_bool(order, "timed_out");
        if (warden->log && json_get_text(order, "log"))
            log_set_path(warden->log, json_get_text(order, "log"));
    }
}

/* Returns whether any process is left. */
static bool reap(Warden *warden)
{
    int status = 0;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
        if (pid == warden->child) {
            warden->ending.wait_status = status;
            warden->child = 0;
        }
    }
    return pid == 0;
}

void warden_wait(Warden *warden, int timeout_ms)
{
    struct pollfd sources[] = {
        {.fd = warden->output, .events = POLLIN},
        {.fd = warden->signals, .events = POLLIN},
        {.fd = warden->must_exit ? -1 : warden->channel->fd, .events = POLLIN},
    };
    poll(sources, G_N_ELEMENTS(sources), timeout_ms);
    if (sources[0].revents)
        warden_read_output(warden);
    if (sources[1].revents)
        discard_signals(warden);
    if (sources[2].revents)
        warden->must_exit |= channel_fill(warden->channel) == CHANNEL_CLOSED;
    obey(warden);
}

/* Only unreaped children of ours, and their groups, are signalled: those ids cannot have passed to
 * somebody else's process. The rest become our children as their parents end. */
static void signal_child(pid_t pid, GHashTable *asked, bool force)
{
    siginfo_t info;
    if (pid <= 0 || waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0)
        return;
    pid_t target = getpgid(pid) == pid ? -pid : pid;
    if (g_hash_table_add(asked, GINT_TO_POINTER(pid))) {
        kill(target, SIGTERM);
        kill(target, SIGCONT);
    }
    if (force)
        kill(target, SIGKILL);
}

static void signal_children(const Warden *warden, GHashTable *asked, bool force)
{
    signal_child(warden->child, asked, force);
    g_autoptr(GDir) processes = g_dir_open("/proc", 0, NULL);
    for (const char *name; processes && (name = g_dir_read_name(processes));)
        signal_child((pid_t)g_ascii_strtoll(name, NULL, 10), asked, force);
}

static void end_descendants(Warden *warden)
{
    bool child_had_ended = !warden->child;
    g_autoptr(GHashTable) asked = g_hash_table_new(NULL, NULL);
    int64_t start_ms = clock_now_ms(), swept_ms = 0;
    while (reap(warden)) {
        int64_t now_ms = clock_now_ms();
        if (now_ms - start_ms > SPAWN_GRACE_MS + SPAWN_KILL_WAIT_MS) {
            warden->ending.stuck = true;
            break;
        }
        if (now_ms - swept_ms >= SWEEP_INTERVAL_MS) {
            bool force = now_ms - start_ms >= SPAWN_GRACE_MS;
            if (force && swept_ms - start_ms < SPAWN_GRACE_MS)
                timeout_add_stacks(warden, true);
            signal_children(warden, asked, force);
            swept_ms = now_ms;
        }
        warden_wait(warden, SWEEP_INTERVAL_MS);
    }
    warden->ending.leftovers = child_had_ended ? (int)g_hash_table_size(asked) : 0;
}

/* While kept processes live the warden is blocked on its channel. With SIGCHLD ignored the kernel
 * reaps them, so a clean-up that waits for a server to vanish does not wait for a zombie. */
static void keep_descendants(Warden *warden)
{
    (void)signal(SIGCHLD, SIG_IGN);
    reap(warden);
    warden->has_kept = warden->ending.has_kept = true;
}

static void end_kept(Warden *warden)
{
    if (!warden->has_kept)
        return;
    (void)signal(SIGCHLD, SIG_DFL);
    warden->has_kept = false;
    end_descendants(warden);
}

static bool is_cut_short(const Warden *warden)
{
    return warden->must_stop || warden->must_exit;
}

/* Waits for what must come before the child, with its clock stopped. Returns whether to start it.
 */
static bool await_turn(Warden *warden)
{
    const Spawn *spawn = warden->spawn;
    bool is_paused = warden->has_kept;
    if (is_paused)
        change_timeout(warden, 0);
    end_kept(warden);
    while (spawn->task_name && !is_cut_short(warden) &&
           !reserve_task(spawn->task_directory, spawn->task_name, &warden->task)) {
        if (!is_paused)
            change_timeout(warden, 0);
        is_paused = true;
        warden_wait(warden, g_random_int_range(2, 20));
    }
    if (is_paused)
        change_timeout(warden, -1);
    return !is_cut_short(warden);
}

static void await_child(Warden *warden)
{
    obey(warden);
    while (warden->child && !is_cut_short(warden)) {
        warden_wait(warden, -1);
        reap(warden);
    }
    int wait_ms = warden->spawn->output_wait_ms;
    int64_t end_ms = clock_now_ms() + wait_ms;
    while (warden->output >= 0 && !is_cut_short(warden) &&
           (wait_ms < 0 || clock_now_ms() < end_ms)) {
        warden_wait(warden, wait_ms < 0 ? -1 : SWEEP_INTERVAL_MS);
        reap(warden);
    }
}

static void run_child(Warden *warden)
{
    g_auto(Fd) child_channel = channel_take_fd(warden->channel);
    if (!await_turn(warden)) {
        warden->ending.wait_status = SIGKILL;
        return;
    }
    warden->ending = (Ending){0};
    if (!start_child(warden, child_channel))
        return;
    files_close(&child_channel);
    await_child(warden);
    if (warden->has_timed_out && warden->spawn->explains_timeout)
        timeout_begin_report(warden);
    if (warden->spawn->keep_as && !is_cut_short(warden) && reap(warden))
        keep_descendants(warden);
    else
        end_descendants(warden);
    if (warden->stall)
        warden->ending.stall = g_string_free(g_steal_pointer(&warden->stall), FALSE);
}

static void supervise(Warden *warden, const json_t *request)
{
    g_auto(Spawn) spawn = {0};
    spawn_from_json(request, &spawn);
    g_assert(!spawn.keep_as || !spawn.temporary_name || spawn.shares_temporary);
    warden->spawn = &spawn;
    warden->must_stop = warden->has_timed_out = false;
    warden->awaits_match = spawn.timeout_after_match_ms;
    warden->ending = (Ending){0};
    secrets_learn(spawn.environment);
    warden->log = log_new();
    warden->search = search_new(&spawn);
    log_set_path(warden->log, spawn.log);
    run_child(warden);
    /* Not until end of file: a process that is no descendant may have been handed the pipe. */
    for (int reads = 0; reads <= MAX_PIPE_BYTES / PIPE_BYTES && warden_read_output(warden); reads++)
        continue;
    files_close(&warden->output);
    files_close(&warden->task);
    files_close(&warden->port);
    remove_own_temporary(warden);
    search_finish(g_steal_pointer(&warden->search), &warden->ending);
    log_finish(g_steal_pointer(&warden->log), &warden->ending);
    channel_send(warden->channel, ending_to_json(&warden->ending), NULL, 0);
    warden->is_stuck = warden->ending.stuck;
    warden->must_exit |= warden->is_stuck;
    warden->spawn = NULL;
    ending_clear(&warden->ending);
}

/* The guard keeps the channel open, so cordon hears of a killed warden only when its orphans have
 * gone too. */
static G_NORETURN void guard(Warden *warden, pid_t guarded)
{
    waitpid(guarded, &warden->ending.wait_status, 0);
    warden->must_exit = true;
    if (WIFSIGNALED(warden->ending.wait_status))
        end_descendants(warden);
    remove_own_temporary(warden);
    if (warden->ending.stuck)
        channel_send(warden->channel, ending_to_json(&warden->ending), NULL, 0);
    runner_exit_quickly();
}

void warden_main(Channel *channel, const char *unused)
{
    /* A supervisor may signal every process of a job. Cordon acts on that, and needs its wardens to
     * do so. */
    sigset_t watched;
    sigemptyset(&watched);
    sigaddset(&watched, SIGCHLD);
    sigaddset(&watched, SIGTERM);
    sigaddset(&watched, SIGINT);
    sigaddset(&watched, SIGHUP);
    sigprocmask(SIG_BLOCK, &watched, NULL);
    char *shared =
        mmap(NULL, NAME_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return;
    pid_t guarded = fork();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    g_auto(Fd) signals = signalfd(-1, &watched, SFD_NONBLOCK | SFD_CLOEXEC);
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Warden warden = {.channel = channel,
                     .signals = signals,
                     .own_temporary = shared,
                     .shared_temporaries = names,
                     .output = -1,
                     .task = -1,
                     .port = -1};
    if (guarded > 0)
        guard(&warden, guarded);
    for (json_t *request; !warden.must_exit && (request = channel_receive(channel));
         json_decref(request)) {
        /* An order for a child that has just ended is dropped. */
        if (json_object_get(request, "argv"))
            supervise(&warden, request);
        else if (json_get_bool(request, "keep"))
            (void)channel_take_fd(channel);
        else if (json_get_bool(request, "release"))
            end_kept(&warden);
    }
    /* One that leaves early, with a stuck process, must not remove what other wardens still use. */
    if (warden.is_stuck)
        return;
    warden.must_exit = true;
    end_kept(&warden);
    g_autoptr(GList) shared_names = g_hash_table_get_keys(names);
    for (const GList *link = shared_names; link; link = link->next)
        temporary_remove(link->data);
}
