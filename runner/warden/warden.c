/* A warden is a subreaper with one child at a time, so every orphan that it inherits belongs to
 * that child, whatever session the orphan has made for itself. When cordon dies the channel closes,
 * and the warden ends them all. When the warden dies, its parent, the guard, does. */
#include "base/clock.h"
#include "base/secrets.h"
#include "runner/modes.h"
#include "runner/warden/log.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SWEEP_INTERVAL_MS = 50, PIPE_BYTES = 64 * 1024, MAX_PIPE_BYTES = 1024 * 1024 };

typedef struct {
    Channel *channel;
    Fd signals;
    bool must_exit;

    pid_t child; /* 0 once it is reaped */
    Fd output;
    Log *log;
    bool must_stop;
    Ending ending;
} Warden;

static void prepare_child(void *spawn)
{
    if (!((const Spawn *)spawn)->uses_our_streams)
        setsid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static GStrv apply_environment(const Spawn *spawn)
{
    GStrv environment = g_get_environ();
    for (char **change = spawn->environment; *change; change++) {
        const char *equals = strchrnul(*change, '=');
        g_autofree char *name = g_strndup(*change, (size_t)(equals - *change));
        environment = *equals ? g_environ_setenv(environment, name, equals + 1, TRUE)
                              : g_environ_unsetenv(environment, name);
    }
    return spawn->directory ? g_environ_setenv(environment, "PWD", spawn->directory, TRUE)
                            : environment;
}

static bool start_child(Warden *warden, const Spawn *spawn)
{
    g_auto(Fd) child_channel = channel_take_fd(warden->channel);
    g_auto(GStrv) environment = apply_environment(spawn);
    g_autoptr(GError) error = NULL;
    Fd output[2] = {-1, -1};
    if (!spawn->uses_our_streams && pipe2(output, O_CLOEXEC) != 0) {
        warden->ending = (Ending){.error = g_strdup(g_strerror(errno)), .error_is_ours = true};
        return false;
    }
    GSpawnFlags flags = G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_SEARCH_PATH_FROM_ENVP |
                        (spawn->uses_our_streams ? G_SPAWN_CHILD_INHERITS_STDIN : 0);
    bool started = g_spawn_async_with_pipes_and_fds(
        spawn->directory, (const char *const *)spawn->argv, (const char *const *)environment, flags,
        prepare_child, (void *)spawn, -1, output[1], output[1], &child_channel, &(int){CHANNEL_FD},
        child_channel >= 0, &warden->child, NULL, NULL, NULL, &error);
    files_close(&output[1]);
    warden->output = output[0];
    fcntl(warden->output, F_SETFL, O_NONBLOCK);
    if (!started) {
        warden->ending.error = g_strdup(error->message);
        warden->ending.error_is_ours =
            error->code == G_SPAWN_ERROR_FORK || error->code == G_SPAWN_ERROR_NOMEM ||
            error->code == G_SPAWN_ERROR_MFILE || error->code == G_SPAWN_ERROR_NFILE;
    }
    return started;
}

static bool read_output(Warden *warden)
{
    char bytes[PIPE_BYTES];
    ssize_t count = read(warden->output, bytes, sizeof bytes);
    if (count > 0)
        log_append(warden->log, bytes, (size_t)count);
    else if (count == 0)
        files_close(&warden->output);
    return count > 0;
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
        if (json_get_text(order, "log"))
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

static void wait_for_events(Warden *warden, int timeout_ms)
{
    struct pollfd sources[] = {
        {.fd = warden->output, .events = POLLIN},
        {.fd = warden->signals, .events = POLLIN},
        {.fd = warden->must_exit ? -1 : warden->channel->fd, .events = POLLIN},
    };
    poll(sources, G_N_ELEMENTS(sources), timeout_ms);
    if (sources[0].revents)
        read_output(warden);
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
            signal_children(warden, asked, now_ms - start_ms >= SPAWN_GRACE_MS);
            swept_ms = now_ms;
        }
        wait_for_events(warden, SWEEP_INTERVAL_MS);
    }
    warden->ending.leftovers = child_had_ended ? (int)g_hash_table_size(asked) : 0;
}

static void supervise(Warden *warden, const json_t *request)
{
    g_auto(Spawn) spawn = {0};
    spawn_from_json(request, &spawn);
    warden->must_stop = false;
    warden->ending = (Ending){0};
    secrets_learn(spawn.environment);
    warden->log = log_new(spawn.patterns);
    log_set_path(warden->log, spawn.log);
    if (start_child(warden, &spawn)) {
        obey(warden);
        while (warden->child && !warden->must_stop && !warden->must_exit) {
            wait_for_events(warden, -1);
            reap(warden);
        }
        end_descendants(warden);
    }
    /* Not until end of file: a process that is no descendant may have been handed the pipe. */
    for (int reads = 0; reads <= MAX_PIPE_BYTES / PIPE_BYTES && read_output(warden); reads++)
        continue;
    files_close(&warden->output);
    log_finish(g_steal_pointer(&warden->log), &warden->ending);
    channel_send(warden->channel, ending_to_json(&warden->ending), NULL, 0);
    warden->must_exit |= warden->ending.stuck;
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
    pid_t guarded = fork();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    g_auto(Fd) signals = signalfd(-1, &watched, SFD_NONBLOCK | SFD_CLOEXEC);
    Warden warden = {.channel = channel, .signals = signals, .output = -1};
    if (guarded > 0)
        guard(&warden, guarded);
    for (json_t *request; !warden.must_exit && (request = channel_receive(channel));
         json_decref(request)) {
        /* An order for a child that has just ended is dropped. */
        if (json_object_get(request, "argv"))
            supervise(&warden, request);
        else if (json_get_bool(request, "keep"))
            (void)channel_take_fd(channel);
    }
}
