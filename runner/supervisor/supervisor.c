/* A supervisor runs one child at a time for cordon, keeps its log, and makes sure that none of its
 * descendants outlives it. It is a subreaper, so every orphan that it inherits belongs to that
 * child, whatever session the orphan has made for itself. When cordon dies the channel closes, and
 * the supervisor ends them all. When the supervisor is killed, its parent process, the guard, ends
 * them. */
#include "runner/supervisor/supervisor.h"

#include "base/clock.h"
#include "base/secrets.h"
#include "runner/modes.h"
#include "runner/sandbox/sandbox.h"
#include "runner/supervisor/reserve.h"
#include "runner/supervisor/start.h"
#include "runner/supervisor/temporary.h"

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

/* Adds the private TMPDIR and MASTER_PORT that keep a command from colliding with those that run
 * beside it. */
static GStrv isolate(Supervisor *supervisor, GStrv environment)
{
    const Spawn *spawn = supervisor->spawn;
    if (spawn->temporary_name &&
        (spawn->sandbox || !g_environ_getenv(spawn->environment, "TMPDIR"))) {
        if (spawn->shares_temporary)
            g_hash_table_add(supervisor->shared_temporaries, g_strdup(spawn->temporary_name));
        else
            g_strlcpy(supervisor->own_temporary, spawn->temporary_name, NAME_BYTES);
        environment = temporary_provide(spawn->temporary_name, environment);
    }
    int port = spawn->needs_port ? reserve_port(&supervisor->port) : 0;
    g_autofree char *number = g_strdup_printf("%d", port);
    return port ? g_environ_setenv(environment, "MASTER_PORT", number, TRUE) : environment;
}

static void remove_own_temporary(const Supervisor *supervisor)
{
    if (*supervisor->own_temporary)
        temporary_remove(supervisor->own_temporary);
    *supervisor->own_temporary = '\0';
}

/* `sandbox` may be NULL. */
static GStrv apply_environment(Supervisor *supervisor, const Sandbox *sandbox)
{
    const Spawn *spawn = supervisor->spawn;
    GStrv environment =
        isolate(supervisor, sandbox ? sandbox_filter_environment(sandbox) : g_get_environ());
    if (sandbox)
        environment = temporary_forget_caches(environment);
    if (timeout_wants_stacks(spawn))
        environment = g_environ_setenv(environment, "PYTHONFAULTHANDLER", "1", FALSE);
    for (char **change = spawn->environment; *change; change++) {
        const char *equals = strchrnul(*change, '=');
        g_autofree char *name = g_strndup(*change, (size_t)(equals - *change));
        /* Sandboxes make their folders in TMPDIR, so it must be the private one. */
        if (sandbox && g_str_equal(name, "TMPDIR"))
            continue;
        environment = *equals ? g_environ_setenv(environment, name, equals + 1, TRUE)
                              : g_environ_unsetenv(environment, name);
    }
    return spawn->directory ? g_environ_setenv(environment, "PWD", spawn->directory, TRUE)
                            : environment;
}

/* Returns the command line for a child that has a sandbox. */
static GStrv confine(const Spawn *spawn, Sandbox *sandbox, GStrv *environment)
{
    if (spawn->confines_others) {
        g_autoptr(GString) text = json_line(spawn->sandbox);
        *environment = g_environ_setenv(*environment, SANDBOX_VARIABLE, text->str, TRUE);
        return g_strdupv(spawn->argv);
    }
    sandbox->directory = g_strdup(spawn->directory);
    return sandbox_wrap(sandbox, spawn->argv);
}

static bool start_child(Supervisor *supervisor, Fd child_channel)
{
    const Spawn *spawn = supervisor->spawn;
    g_auto(GStrv) sanitized = NULL;
    if (spawn->sanitizer &&
        !(supervisor->sanitizer = sanitizer_new(spawn, &sanitized, &supervisor->ending)))
        return false;
    Spawn started = *spawn;
    started.argv = sanitized ? sanitized : spawn->argv;
    g_auto(Sandbox) sandbox = {0};
    fields_from_json(SANDBOX_FIELDS, spawn->sandbox, &sandbox);
    g_auto(GStrv) environment = apply_environment(supervisor, spawn->sandbox ? &sandbox : NULL);
    g_auto(GStrv) wrapped = spawn->sandbox ? confine(&started, &sandbox, &environment) : NULL;
    started.argv = wrapped ? wrapped : started.argv;
    Fd output[2] = {-1, -1};
    if (!spawn->uses_our_streams && pipe2(output, O_CLOEXEC) != 0) {
        supervisor->ending = (Ending){.error = g_strdup(g_strerror(errno)), .error_is_ours = true};
        return false;
    }
    supervisor->child =
        start_process(&started, environment, output[1], child_channel, &supervisor->ending);
    files_close(&output[1]);
    supervisor->output = output[0];
    fcntl(supervisor->output, F_SETFL, O_NONBLOCK);
    return supervisor->child;
}

static void change_timeout(const Supervisor *supervisor, int timeout_ms)
{
    channel_send(supervisor->channel, json_pack("{si}", "timeout_ms", timeout_ms), NULL, 0);
}

bool supervisor_read_output(Supervisor *supervisor)
{
    char bytes[PIPE_BYTES];
    ssize_t count = read(supervisor->output, bytes, sizeof bytes);
    if (count == 0)
        files_close(&supervisor->output);
    if (count <= 0)
        return false;
    log_append(supervisor->log, bytes, (size_t)count);
    search_append(supervisor->search, bytes, (size_t)count);
    if (supervisor->awaits_match && search_has_found_last(supervisor->search)) {
        supervisor->awaits_match = false;
        change_timeout(supervisor, supervisor->spawn->timeout_after_match_ms);
    }
    return true;
}

static void discard_signals(const Supervisor *supervisor)
{
    struct signalfd_siginfo info;
    while (read(supervisor->signals, &info, sizeof info) == sizeof info)
        continue;
}

/* Reads what is in the pipe and completes the log. It does not wait for end of file, because the
 * child may live on, or may have handed the pipe to a process that is not its descendant. */
static void finish_log(Supervisor *supervisor, Ending *ending)
{
    for (int reads = 0; reads <= MAX_PIPE_BYTES / PIPE_BYTES && supervisor_read_output(supervisor);
         reads++)
        continue;
    ending->sanitizer_report =
        supervisor->sanitizer ? sanitizer_take_report(supervisor->sanitizer) : NULL;
    if (ending->sanitizer_report) {
        /* The excerpt stays the program's own output. */
        ending->tail = ending->tail ? ending->tail : log_excerpt(supervisor->log);
        log_append(supervisor->log, ending->sanitizer_report, strlen(ending->sanitizer_report));
    }
    log_finish(g_steal_pointer(&supervisor->log), ending);
}

static void obey(Supervisor *supervisor)
{
    for (json_t *order; (order = channel_take(supervisor->channel)); json_decref(order)) {
        supervisor->must_stop |= json_get_bool(order, "stop");
        supervisor->has_timed_out |= json_get_bool(order, "timed_out");
        if (supervisor->log && json_get_text(order, "log"))
            log_set_path(supervisor->log, json_get_text(order, "log"));
        if (supervisor->log && json_get_bool(order, "end_log")) {
            g_auto(Ending) ending = {0};
            finish_log(supervisor, &ending);
            supervisor->log = log_new();
            channel_send(supervisor->channel,
                         json_pack("{so so}", "log_ended", json_text(ending.tail),
                                   "sanitizer_report", json_text(ending.sanitizer_report)),
                         NULL, 0);
        }
    }
}

/* Returns whether any process is left. */
static bool reap(Supervisor *supervisor)
{
    int status = 0;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
        if (pid == supervisor->child) {
            supervisor->ending.wait_status = status;
            supervisor->child = 0;
        }
    }
    return pid == 0;
}

void supervisor_wait(Supervisor *supervisor, int timeout_ms)
{
    struct pollfd sources[] = {
        {.fd = supervisor->output, .events = POLLIN},
        {.fd = supervisor->signals, .events = POLLIN},
        {.fd = supervisor->must_exit ? -1 : supervisor->channel->fd, .events = POLLIN},
    };
    poll(sources, G_N_ELEMENTS(sources), timeout_ms);
    if (sources[0].revents)
        supervisor_read_output(supervisor);
    if (sources[1].revents)
        discard_signals(supervisor);
    if (sources[2].revents)
        supervisor->must_exit |= channel_fill(supervisor->channel) == CHANNEL_CLOSED;
    obey(supervisor);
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

static void signal_children(const Supervisor *supervisor, GHashTable *asked, bool force)
{
    signal_child(supervisor->child, asked, force);
    g_autoptr(GDir) processes = g_dir_open("/proc", 0, NULL);
    for (const char *name; processes && (name = g_dir_read_name(processes));)
        signal_child((pid_t)g_ascii_strtoll(name, NULL, 10), asked, force);
}

static void end_descendants(Supervisor *supervisor)
{
    bool child_had_ended = !supervisor->child;
    g_autoptr(GHashTable) asked = g_hash_table_new(NULL, NULL);
    int64_t start_ms = clock_now_ms(), swept_ms = 0;
    while (reap(supervisor)) {
        int64_t now_ms = clock_now_ms();
        if (now_ms - start_ms > SPAWN_GRACE_MS + SPAWN_KILL_WAIT_MS) {
            supervisor->ending.stuck = true;
            break;
        }
        if (now_ms - swept_ms >= SWEEP_INTERVAL_MS) {
            bool force = now_ms - start_ms >= SPAWN_GRACE_MS;
            if (force && swept_ms - start_ms < SPAWN_GRACE_MS)
                timeout_add_stacks(supervisor, true);
            signal_children(supervisor, asked, force);
            swept_ms = now_ms;
        }
        supervisor_wait(supervisor, SWEEP_INTERVAL_MS);
    }
    supervisor->ending.leftovers = child_had_ended ? (int)g_hash_table_size(asked) : 0;
}

/* While kept processes live the supervisor is blocked on its channel. With SIGCHLD ignored the
 * kernel reaps them, so a clean-up that waits for a server to vanish does not wait for a zombie. */
static void keep_descendants(Supervisor *supervisor)
{
    (void)signal(SIGCHLD, SIG_IGN);
    reap(supervisor);
    supervisor->has_kept = supervisor->ending.has_kept = true;
}

static void end_kept(Supervisor *supervisor)
{
    if (!supervisor->has_kept)
        return;
    (void)signal(SIGCHLD, SIG_DFL);
    supervisor->has_kept = false;
    end_descendants(supervisor);
}

static bool is_cut_short(const Supervisor *supervisor)
{
    return supervisor->must_stop || supervisor->must_exit;
}

/* Ends the processes kept from the last child, and waits until no other supervisor runs the same
 * task. The child's time limit is suspended meanwhile. Returns whether to start the child. */
static bool await_turn(Supervisor *supervisor)
{
    const Spawn *spawn = supervisor->spawn;
    bool is_paused = supervisor->has_kept;
    if (is_paused)
        change_timeout(supervisor, 0);
    end_kept(supervisor);
    while (spawn->task_name && !is_cut_short(supervisor) &&
           !reserve_task(spawn->task_directory, spawn->task_name, &supervisor->task)) {
        if (!is_paused)
            change_timeout(supervisor, 0);
        is_paused = true;
        supervisor_wait(supervisor, g_random_int_range(2, 20));
    }
    if (is_paused)
        change_timeout(supervisor, -1);
    return !is_cut_short(supervisor);
}

static void await_child(Supervisor *supervisor)
{
    obey(supervisor);
    while (supervisor->child && !is_cut_short(supervisor)) {
        supervisor_wait(supervisor, -1);
        reap(supervisor);
    }
    int wait_ms = supervisor->spawn->output_wait_ms;
    int64_t end_ms = clock_now_ms() + wait_ms;
    while (supervisor->output >= 0 && !is_cut_short(supervisor) &&
           (wait_ms < 0 || clock_now_ms() < end_ms)) {
        supervisor_wait(supervisor, wait_ms < 0 ? -1 : SWEEP_INTERVAL_MS);
        reap(supervisor);
    }
}

static void run_child(Supervisor *supervisor)
{
    g_auto(Fd) child_channel = channel_take_fd(supervisor->channel);
    if (!await_turn(supervisor)) {
        supervisor->ending.wait_status = SIGKILL;
        return;
    }
    supervisor->ending = (Ending){0};
    if (!start_child(supervisor, child_channel))
        return;
    files_close(&child_channel);
    await_child(supervisor);
    if (supervisor->has_timed_out && supervisor->spawn->explains_timeout)
        timeout_begin_report(supervisor);
    if (supervisor->spawn->keep_as && !is_cut_short(supervisor) && reap(supervisor))
        keep_descendants(supervisor);
    else
        end_descendants(supervisor);
    if (supervisor->stall)
        supervisor->ending.stall = g_string_free(g_steal_pointer(&supervisor->stall), FALSE);
}

static void supervise(Supervisor *supervisor, const json_t *request)
{
    g_auto(Spawn) spawn = {0};
    fields_from_json(SPAWN_FIELDS, request, &spawn);
    g_assert(!spawn.keep_as || !spawn.temporary_name || spawn.shares_temporary);
    if (spawn.sandbox && !spawn.temporary_name)
        spawn.temporary_name = spawn_new_temporary_name();
    supervisor->spawn = &spawn;
    supervisor->must_stop = supervisor->has_timed_out = false;
    supervisor->awaits_match = spawn.timeout_after_match_ms;
    supervisor->ending = (Ending){0};
    secrets_learn(spawn.environment);
    supervisor->log = log_new();
    supervisor->search = search_new(&spawn);
    log_set_path(supervisor->log, spawn.log);
    run_child(supervisor);
    finish_log(supervisor, &supervisor->ending);
    if (supervisor->sanitizer)
        sanitizer_finish(g_steal_pointer(&supervisor->sanitizer), is_cut_short(supervisor),
                         &supervisor->ending);
    files_close(&supervisor->output);
    files_close(&supervisor->task);
    files_close(&supervisor->port);
    remove_own_temporary(supervisor);
    search_finish(g_steal_pointer(&supervisor->search), &supervisor->ending);
    channel_send(supervisor->channel, fields_to_json(ENDING_FIELDS, &supervisor->ending), NULL, 0);
    supervisor->is_stuck = supervisor->ending.stuck;
    supervisor->must_exit |= supervisor->is_stuck;
    supervisor->spawn = NULL;
    ending_clear(&supervisor->ending);
}

/* The guard keeps the channel open, so cordon hears of a killed supervisor only when its orphans
 * have gone too. */
static G_NORETURN void guard(Supervisor *supervisor, pid_t guarded)
{
    waitpid(guarded, &supervisor->ending.wait_status, 0);
    supervisor->must_exit = true;
    if (WIFSIGNALED(supervisor->ending.wait_status))
        end_descendants(supervisor);
    remove_own_temporary(supervisor);
    if (supervisor->ending.stuck)
        channel_send(supervisor->channel, fields_to_json(ENDING_FIELDS, &supervisor->ending), NULL,
                     0);
    runner_exit_quickly();
}

void supervisor_main(Channel *channel, const char *unused)
{
    /* A batch system may signal every process of a job. Cordon acts on that signal, and needs its
     * supervisors alive to end the children, so they block it. */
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
    Supervisor supervisor = {.channel = channel,
                             .signals = signals,
                             .own_temporary = shared,
                             .shared_temporaries = names,
                             .output = -1,
                             .task = -1,
                             .port = -1};
    if (guarded > 0)
        guard(&supervisor, guarded);
    for (json_t *request; !supervisor.must_exit && (request = channel_receive(channel));
         json_decref(request)) {
        /* An order for a child that has just ended is dropped. */
        if (json_object_get(request, "argv"))
            supervise(&supervisor, request);
        else if (json_get_bool(request, "keep"))
            (void)channel_take_fd(channel);
        else if (json_get_bool(request, "release"))
            end_kept(&supervisor);
    }
    /* A supervisor that leaves early, because of a stuck process, must not remove the directories
     * that others still use. */
    if (supervisor.is_stuck)
        return;
    supervisor.must_exit = true;
    end_kept(&supervisor);
    g_autoptr(GList) shared_names = g_hash_table_get_keys(names);
    for (const GList *link = shared_names; link; link = link->next)
        temporary_remove(link->data);
}
