#include "orchestrator/process/children.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SEND_TIMEOUT_S = 10, DISMISSAL_MS = 3000, SIGNAL_SPREAD_MS = 300 };

/* Cordon's end of a supervisor process, which runs one Child at a time. */
typedef struct {
    Children *children;
    Channel channel;
    guint watch;
    pid_t pid;
    Child *child;  /* or NULL while it is idle */
    guint kept;    /* how many of Children's `kept` files it has been sent */
    char *keep_as; /* from its last child's Spawn; NULL once that is released */
} Supervisor;

struct Child {
    Children *children;
    Supervisor *supervisor; /* NULL if none could be started */
    char *error;            /* why it could not be started */
    bool is_refused;        /* the error came from child_refuse */
    int64_t timeout_ms;
    Channel channel;
    guint watch, timer;
    StopReason reason;
    Ending held; /* an end whose report is delayed: see hold_back */
    const ChildEvents *events;
    void *data;
};

struct Children {
    GQueue idle;      /* Supervisor */
    GQueue parked;    /* Supervisor: those with live processes of their last child */
    GHashTable *live; /* Child */
    GArray *kept;     /* Fd */
    bool is_cancelled;
};

Children *children_new(void)
{
    Children *children = g_new0(Children, 1);
    children->live = g_hash_table_new(NULL, NULL);
    children->kept = files_descriptor_array_new();
    return children;
}

void children_keep_open(Children *children, Fd fd)
{
    Fd copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (copy >= 0)
        g_array_append_val(children->kept, copy);
}

guint children_count(const Children *children)
{
    return g_hash_table_size(children->live);
}

GStrv children_runner_argv(const char *mode, const char *argument)
{
    g_autofree char *runner = g_build_filename(files_prefix(), "libexec", "cordon-runner", NULL);
    return g_strdupv((char *[]){runner, (char *)mode, (char *)argument, NULL});
}

/* A child that stops reading must not block cordon for ever. */
static void limit_sending(const Channel *channel)
{
    struct timeval limit = {.tv_sec = SEND_TIMEOUT_S};
    setsockopt(channel->fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
}

/* Gives the child a channel if its events call for one, and returns the end for CHANNEL_FD or -1.
 */
static Fd open_channel(Child *child, GError **error)
{
    Fd ends[2] = {-1, -1};
    if (child->events->writes_to_pipe && g_unix_open_pipe(ends, FD_CLOEXEC, error))
        channel_init(&child->channel, ends[0]);
    else if (!*error && (child->events->on_message || child->events->on_written))
        ends[1] = channel_open(&child->channel, error);
    if (ends[1] >= 0 && child->events->on_written)
        fcntl(child->channel.fd, F_SETFL, O_NONBLOCK);
    else if (ends[1] >= 0)
        limit_sending(&child->channel);
    return ends[1];
}

static void supervisor_free(Supervisor *supervisor)
{
    g_clear_handle_id(&supervisor->watch, g_source_remove);
    channel_clear(&supervisor->channel);
    g_free(supervisor->keep_as);
    g_free(supervisor);
}

static void child_free(Child *child)
{
    g_clear_handle_id(&child->watch, g_source_remove);
    g_clear_handle_id(&child->timer, g_source_remove);
    channel_clear(&child->channel);
    g_free(child->error);
    ending_clear(&child->held);
    g_free(child);
}

static ChannelState deliver_bytes(const Child *child)
{
    char bytes[64 * 1024];
    ssize_t count = read(child->channel.fd, bytes, sizeof bytes);
    if (count <= 0)
        return count < 0 && errno == EAGAIN ? CHANNEL_EMPTY : CHANNEL_CLOSED;
    child->events->on_written(bytes, (size_t)count, child->data);
    return CHANNEL_READ;
}

static ChannelState deliver_messages(Child *child)
{
    if (child->events->on_written)
        return deliver_bytes(child);
    ChannelState state = channel_fill(&child->channel);
    for (json_t *message; (message = channel_take(&child->channel)); json_decref(message))
        child->events->on_message(message, child->data);
    return state;
}

static void end_child(Child *child, const Ending *ending)
{
    child->supervisor = NULL;
    while (child->watch && deliver_messages(child) == CHANNEL_READ && !ending->stuck)
        continue;
    g_hash_table_remove(child->children->live, child);
    child->events->on_end(ending, child->reason, child->data);
    child_free(child);
}

static gboolean on_held_long_enough(void *data)
{
    Child *child = data;
    child->timer = 0;
    end_child(child, &child->held);
    return G_SOURCE_REMOVE;
}

/* A batch system signals every process of a job, in any order, and a child that died of that has
 * not failed. So if the child died of such a signal, this takes its ending and reports it a moment
 * later, when cordon will have had its own signal. Returns whether it did. */
static bool hold_back(Child *child, Ending *ending)
{
    int status = ending->wait_status;
    int number = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - 128;
    if (child->reason || (number != SIGTERM && number != SIGINT && number != SIGHUP))
        return false;
    child->supervisor = NULL;
    child->held = *ending;
    *ending = (Ending){0};
    g_clear_handle_id(&child->timer, g_source_remove);
    child->timer = g_timeout_add(SIGNAL_SPREAD_MS, on_held_long_enough, child);
    return true;
}

/* Acts on the supervisor's messages about a child that is still running. Returns the message with
 * the child's Ending, or NULL if that has not come. */
static json_t *take_report(Supervisor *supervisor)
{
    Child *child = supervisor->child;
    for (json_t *message; (message = channel_take(&supervisor->channel)); json_decref(message)) {
        if (json_object_get(message, "timeout_ms")) {
            int64_t usual_ms = child->timeout_ms, new_ms = json_get_int(message, "timeout_ms");
            child_set_timeout(child, new_ms < 0 ? usual_ms : new_ms);
            child->timeout_ms = usual_ms;
        } else if (json_object_get(message, "log_ended")) {
            child->events->on_log_end(
                &(Ending){.tail = (char *)json_get_text(message, "log_ended"),
                          .sanitizer_report = (char *)json_get_text(message, "sanitizer_report")},
                child->data);
        } else {
            return message;
        }
    }
    return NULL;
}

static gboolean on_supervisor_readable(int fd, GIOCondition condition, void *data)
{
    Supervisor *supervisor = data;
    bool is_gone = channel_fill(&supervisor->channel) == CHANNEL_CLOSED;
    g_autoptr(json_t) report = take_report(supervisor);
    if (!report && !is_gone)
        return G_SOURCE_CONTINUE;
    g_auto(Ending) ending = {.wait_status = SIGKILL}; /* a child dies with its supervisor */
    if (report)
        fields_from_json(ENDING_FIELDS, report, &ending);
    Child *child = g_steal_pointer(&supervisor->child);
    if (is_gone || ending.stuck) {
        g_queue_remove(&supervisor->children->idle, supervisor);
        g_queue_remove(&supervisor->children->parked, supervisor);
        supervisor_free(supervisor);
    } else {
        g_queue_push_head(ending.has_kept ? &supervisor->children->parked
                                          : &supervisor->children->idle,
                          supervisor);
    }
    if (child && !hold_back(child, &ending))
        end_child(child, &ending);
    return G_SOURCE_CONTINUE;
}

/* A supervisor leaves cordon's session, so that it survives a signal to cordon's process group and
 * can clean up. */
static void leave_session(void *unused)
{
    setsid();
}

static Supervisor *supervisor_new(Children *children, bool keeps_terminal, GError **error)
{
    Supervisor *supervisor = g_new0(Supervisor, 1);
    supervisor->children = children;
    g_auto(GStrv) argv = children_runner_argv("supervisor", NULL);
    if (!channel_spawn(&supervisor->channel, argv, NULL, keeps_terminal ? NULL : leave_session,
                       G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_CHILD_INHERITS_STDIN, &supervisor->pid,
                       error)) {
        supervisor_free(supervisor);
        return NULL;
    }
    limit_sending(&supervisor->channel);
    supervisor->watch =
        g_unix_fd_add(supervisor->channel.fd, G_IO_IN, on_supervisor_readable, supervisor);
    return supervisor;
}

static gboolean on_child_readable(int fd, GIOCondition condition, void *data)
{
    Child *child = data;
    if (deliver_messages(child) != CHANNEL_CLOSED)
        return G_SOURCE_CONTINUE;
    child->watch = 0;
    return G_SOURCE_REMOVE;
}

static gboolean on_never_started(void *data)
{
    Child *child = data;
    g_clear_handle_id(&child->watch, g_source_remove);
    end_child(child, &(Ending){.error = child->error, .error_is_ours = !child->is_refused});
    return G_SOURCE_REMOVE;
}

Child *child_refuse(Children *children, const char *error, const ChildEvents *events, void *data)
{
    Child *child = g_new(Child, 1);
    *child = (Child){.children = children,
                     .error = g_strdup(error),
                     .is_refused = true,
                     .events = events,
                     .data = data};
    g_hash_table_add(children->live, child);
    g_idle_add(on_never_started, child);
    return child;
}

static Supervisor *find_parked(const Children *children, const char *name)
{
    for (const GList *link = children->parked.head; name && link; link = link->next)
        if (g_strcmp0(((const Supervisor *)link->data)->keep_as, name) == 0)
            return link->data;
    return NULL;
}

void children_release(Children *children, const char *name)
{
    Supervisor *supervisor = find_parked(children, name);
    if (!supervisor)
        return;
    g_clear_pointer(&supervisor->keep_as, g_free);
    channel_send(&supervisor->channel, json_pack("{sb}", "release", true), NULL, 0);
}

/* A supervisor that has kept processes under the child's name ends them before it starts the child.
 */
static Supervisor *take_supervisor(Children *children, const Spawn *spawn, GError **error)
{
    Supervisor *supervisor = find_parked(children, spawn->keep_as);
    if (supervisor)
        g_queue_remove(&children->parked, supervisor);
    else if (spawn->uses_our_streams || !(supervisor = g_queue_pop_head(&children->idle)))
        supervisor = supervisor_new(children, spawn->uses_our_streams, error);
    if (supervisor) {
        g_free(supervisor->keep_as);
        supervisor->keep_as = g_strdup(spawn->keep_as);
    }
    return supervisor;
}

Child *child_start(Children *children, const Spawn *spawn, const ChildEvents *events, void *data)
{
    Child *child = g_new(Child, 1);
    *child = (Child){.children = children, .events = events, .data = data};
    g_hash_table_add(children->live, child);
    g_autoptr(GError) error = NULL;
    g_auto(Fd) far_end = open_channel(child, &error);
    if (children->is_cancelled)
        child->reason = STOP_CANCELLED;
    else if (!error)
        child->supervisor = take_supervisor(children, spawn, &error);
    if (!child->supervisor) {
        child->error = g_strdup(error ? error->message : "cancelled");
        g_idle_add(on_never_started, child);
        return child;
    }
    child->supervisor->child = child;
    while (child->supervisor->kept < children->kept->len)
        channel_send(&child->supervisor->channel, json_pack("{sb}", "keep", true),
                     &g_array_index(children->kept, Fd, child->supervisor->kept++), 1);
    channel_send(&child->supervisor->channel, fields_to_json(SPAWN_FIELDS, spawn), &far_end,
                 far_end >= 0);
    if (far_end >= 0)
        child->watch = g_unix_fd_add(child->channel.fd, G_IO_IN, on_child_readable, child);
    return child;
}

Channel *child_channel(Child *child)
{
    return &child->channel;
}

static void tell_supervisor(const Child *child, json_t *order)
{
    if (child->supervisor)
        channel_send(&child->supervisor->channel, order, NULL, 0);
    else
        json_decref(order);
}

void child_set_log(Child *child, const char *path)
{
    tell_supervisor(child, json_pack("{so}", "log", json_text(path)));
}

void child_end_log(Child *child)
{
    tell_supervisor(child, json_pack("{sb}", "end_log", true));
}

void child_stop(Child *child, StopReason reason)
{
    if (child->reason)
        return;
    child->reason = reason;
    tell_supervisor(child,
                    json_pack("{sb sb}", "stop", true, "timed_out", reason == STOP_DEADLINE));
}

static gboolean on_deadline(void *data)
{
    Child *child = data;
    child->timer = 0;
    child_stop(child, STOP_DEADLINE);
    return G_SOURCE_REMOVE;
}

void child_set_timeout(Child *child, int64_t timeout_ms)
{
    if (child->held.wait_status)
        return;
    child->timeout_ms = timeout_ms;
    g_clear_handle_id(&child->timer, g_source_remove);
    /* The timer has low priority, because a child whose end is already waiting to be read finished
     * in time. */
    if (timeout_ms)
        child->timer = g_timeout_add_full(G_PRIORITY_DEFAULT_IDLE, (guint)MIN(timeout_ms, G_MAXINT),
                                          on_deadline, child, NULL);
}

void child_dismiss(Child *child)
{
    shutdown(child->channel.fd, SHUT_WR);
    child_set_timeout(child, DISMISSAL_MS);
}

void children_cancel(Children *children)
{
    children->is_cancelled = true;
    g_autoptr(GList) live = g_hash_table_get_keys(children->live);
    for (GList *link = live; link; link = link->next)
        child_stop(link->data, STOP_CANCELLED);
}

void children_free(Children *children)
{
    g_autoptr(GList) live = g_hash_table_get_keys(children->live);
    for (GList *link = live; link; link = link->next) {
        g_clear_pointer(&((Child *)link->data)->supervisor, supervisor_free);
        child_free(link->data);
    }
    while (children->parked.length)
        g_queue_push_tail(&children->idle, g_queue_pop_head(&children->parked));
    for (GList *link = children->idle.head; link; link = link->next)
        channel_clear(&((Supervisor *)link->data)->channel);
    for (Supervisor *supervisor; (supervisor = g_queue_pop_head(&children->idle));
         supervisor_free(supervisor))
        waitpid(supervisor->pid, NULL, 0);
    g_hash_table_unref(children->live);
    g_array_unref(children->kept);
    g_free(children);
}

bool child_run(const Spawn *spawn, Fd outlet, int timeout_ms, Ending *ending)
{
    g_autoptr(GError) error = NULL;
    Supervisor *supervisor = supervisor_new(NULL, false, &error);
    if (!supervisor) {
        g_assert(error);
        *ending = (Ending){.error = g_strdup(error->message), .error_is_ours = true};
        return true;
    }
    Channel *channel = &supervisor->channel;
    channel_send(channel, fields_to_json(SPAWN_FIELDS, spawn), &outlet, 1);
    bool is_in_time = g_poll(&(GPollFD){channel->fd, G_IO_IN}, 1, timeout_ms) != 0;
    if (!is_in_time)
        channel_send(channel, json_pack("{sb sb}", "stop", true, "timed_out", true), NULL, 0);
    g_autoptr(json_t) report = channel_receive(channel);
    *ending = (Ending){.wait_status = SIGKILL};
    if (report)
        fields_from_json(ENDING_FIELDS, report, ending);
    pid_t pid = supervisor->pid;
    supervisor_free(supervisor);
    waitpid(pid, NULL, 0);
    return is_in_time;
}

bool child_explain_end(const Ending *ending, StopReason reason, int64_t timeout_ms, Result *result)
{
    if (reason == STOP_CANCELLED)
        result_set(result, OUTCOME_INTERRUPTED, "the run was stopped");
    else if (reason == STOP_DEADLINE)
        result_set(result, OUTCOME_TIMEOUT, "timed out after %g s", (double)timeout_ms / 1000);
    else if (ending->error)
        result_set(result, OUTCOME_ENVIRONMENT_ERROR, "cannot start a process: %s", ending->error);
    if (reason == STOP_DEADLINE && ending->stall)
        result_add_detail(result, "%s", ending->stall);
    return reason || ending->error;
}
