#include "orchestrator/eval/remote.h"

#include "base/clock.h"
#include "base/text.h"
#include "orchestrator/eval/evaluation.h"
#include "orchestrator/eval/lines.h"
#include "orchestrator/eval/packing.h"
#include "orchestrator/eval/served.h"
#include "orchestrator/eval/upload.h"
#include "orchestrator/journal/excerpt.h"
#include "orchestrator/report/report.h"

#include <glib-unix.h>
#include <sys/prctl.h>

enum {
    MOST_UNANSWERED = 128,
    MOST_UNANSWERED_BYTES = 256 << 20,
    MOST_STATUS_MIB = 256,
    CANCEL_MS = 20 * 1000,
};

/* One candidate on one platform. */
typedef struct {
    char *name, *path, *error;
    json_t *unsaved;
    const char *platform; /* NULL for the server's choice */
    size_t sent_bytes;    /* 0 unless it waits for its answer */
} RemoteTask;

struct Remote {
    Feed feed; /* first, so that remote_run can find the rest */
    const char *address;
    const Project *project;
    const Settings *settings;
    Task *task;     /* NULL if only the server has it */
    json_t *common; /* the keys that all requests share */
    char *stem;     /* of their ids */
    Journal *journal;
    int64_t started_ms;
    GArray *tasks;
    guint sent, unanswered;
    size_t unanswered_bytes;
    Lines *lines;
    bool has_ended; /* the client has closed its output */
    char *refusal;
};

static void remote_task_clear(void *data)
{
    RemoteTask *task = data;
    g_free(task->name);
    g_free(task->path);
    g_free(task->error);
    json_decref(task->unsaved);
}

static json_t *number_if(bool is_given, double value)
{
    return is_given ? json_real(value) : NULL;
}

static json_t *describe_options(const Settings *settings, const EvalSettings *asked)
{
    return json_pack(
        "{ss ss* so* so* so* so* so* so* so* so* so* so* so* ss* ss* so so sb sb sb}", "mode",
        EVAL_MODE_NAMES[asked->mode], "score", asked->score < 0 ? NULL : SCORE_NAMES[asked->score],
        "trials", number_if(asked->trials, asked->trials), "runs",
        number_if(asked->runs, asked->runs), "budget",
        number_if(asked->budget_ms, (double)asked->budget_ms / 1000), "reward",
        number_if(asked->reward > 0, asked->reward), "atol",
        number_if(asked->atol >= 0, asked->atol), "rtol", number_if(asked->rtol >= 0, asked->rtol),
        "ranks", number_if(asked->ranks, asked->ranks), "timeout",
        number_if(settings->has_timeout, (double)settings->timeout_ms / 1000), "retries",
        number_if(settings->retries >= 0, settings->retries), "seed",
        settings->has_seed ? json_sprintf("%" G_GUINT64_FORMAT, settings->seed) : NULL, "case",
        json_text(settings->selection.case_name), "isolation",
        settings->reuses_runners ? "worker" : NULL, "sim_checks",
        settings->sim_checks ? NULL : "off", "require", json_from_strv(asked->required), "forbid",
        json_from_strv(asked->forbidden), "dry_run", asked->is_dry, "strict", settings->is_strict,
        "unconfirmed", asked->is_unconfirmed);
}

Remote *remote_new(const char *address, const Project *project, const Settings *settings,
                   const EvalSettings *asked, GError **error)
{
    g_autoptr(Remote) remote = g_new(Remote, 1);
    *remote = (Remote){.address = address,
                       .project = project,
                       .settings = settings,
                       .common = describe_options(settings, asked),
                       .stem = g_uuid_string_random(),
                       .tasks = g_array_new(FALSE, FALSE, sizeof(RemoteTask))};
    g_array_set_clear_func(remote->tasks, remote_task_clear);
    const char *path = settings->paths[0];
    bool is_here = g_file_test(path, G_FILE_TEST_EXISTS);
    if (is_here && !(remote->task = evaluation_load_task(project, path, error)))
        return NULL;
    g_autofree char *inputs = is_here ? NULL : g_strdup(asked->inputs);
    json_t *problem = is_here ? packing_pack_problem(project, remote->task, settings, asked->inputs,
                                                     &inputs, error)
                              : json_text(path);
    json_object_set_new(remote->common, "problem", problem);
    json_object_set_new(remote->common, "inputs", json_text(inputs));
    return problem ? g_steal_pointer(&remote) : NULL;
}

void remote_free(Remote *remote)
{
    g_clear_pointer(&remote->task, task_free);
    json_decref(remote->common);
    g_free(remote->stem);
    g_array_unref(remote->tasks);
    g_free(remote->refusal);
    g_free(remote);
}

Feed *remote_start(Remote *remote, Journal *journal, char *const *arguments)
{
    remote->journal = journal;
    remote->started_ms = clock_now_ms();
    journal_begin_run(journal, arguments, NULL, remote->settings->is_strict, 0);
    /* Each answer brings the rest of these facts. */
    journal_write(journal, "eval",
                  json_pack("{sO}", "mode", json_object_get(remote->common, "mode")));
    return &remote->feed;
}

static void add_task(Remote *remote, const CandidateRequest *request, const char *platform)
{
    RemoteTask task = {g_strdup(request->name), g_strdup(request->path), g_strdup(request->error),
                       json_incref(request->unsaved), platform};
    g_array_append_val(remote->tasks, task);
    journal_write(remote->journal, "task",
                  json_pack("{so ss}", "name", json_text(request->name), "platform",
                            platform ? platform : "remote"));
}

guint remote_add(Remote *remote, const CandidateRequest *request)
{
    guint before = remote->tasks->len;
    for (int i = 0; i < PLATFORM_COUNT; i++)
        if (remote->settings->selection.platforms >> i & 1)
            add_task(remote, request, PLATFORMS[i].name);
    if (remote->tasks->len == before)
        add_task(remote, request, NULL);
    return remote->tasks->len - before;
}

static void settle(const Remote *remote, int id)
{
    if (remote->feed.on_settled)
        remote->feed.on_settled(id, remote->feed.data);
}

static void leave_unjudged(const Remote *remote, int id, const char *message)
{
    journal_verdict(remote->journal, id, VERDICT_NOT_RUN, message, NULL, NULL);
    settle(remote, id);
}

static void fail_unsent(const Remote *remote, int id, const char *message)
{
    int attempt = journal_start(remote->journal, id, NULL, false, NULL);
    journal_end(remote->journal, attempt,
                &(AttemptEnd){&(Result){OUTCOME_TASK_ERROR, (char *)message}});
    journal_verdict(remote->journal, id, VERDICT_FAIL, message, NULL, NULL);
    settle(remote, id);
}

static void send_task(Remote *remote, int id)
{
    RemoteTask *task = &g_array_index(remote->tasks, RemoteTask, id);
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) request = json_copy(remote->common),
                      unsaved = g_steal_pointer(&task->unsaved);
    g_autofree char *name = g_utf8_make_valid(task->name, MIN((gssize)strlen(task->name), 1024));
    for (char *letter = name; *letter; letter++)
        *letter = g_ascii_iscntrl(*letter) ? '?' : *letter;
    json_object_update_new(request,
                           json_pack("{so ss? ss*}", "id", json_sprintf("%s%d", remote->stem, id),
                                     "name", *name ? name : NULL, "platform", task->platform));
    json_object_update(request, unsaved);
    if (task->path)
        json_object_set_new(request, "candidate",
                            packing_pack_candidate(remote->project, remote->task, remote->settings,
                                                   task->path, &error));
    size_t bytes = json_dumpb(request, NULL, 0, 0);
    if (!error && bytes > (size_t)UPLOAD_MAX_REQUEST_MIB << 20)
        error_set(&error, "with its problem it has more than the %d MiB that a request may have",
                  UPLOAD_MAX_REQUEST_MIB);
    if (task->error || error) {
        fail_unsent(remote, id, task->error ? task->error : error->message);
        return;
    }
    lines_write(remote->lines, request);
    task->sent_bytes = bytes;
    remote->unanswered++;
    remote->unanswered_bytes += bytes;
}

/* Saves the answer's files among this run's logs, as those of the task. Returns them by name. */
static json_t *save_files(const Remote *remote, const json_t *status, const char *prefix)
{
    json_t *files = json_object(), *content;
    const char *name;
    json_object_foreach (json_object_get(status, "contents"), name, content) {
        g_autofree char *own = g_str_has_prefix(name, SERVED_LOGS)
                                   ? g_strconcat(prefix, name + strlen(SERVED_LOGS), NULL)
                                   : NULL;
        json_object_set_new(files, own, json_pack("{sO}", "base64", content));
    }
    g_autoptr(GError) error = NULL;
    if (!upload_check(files, &error) ||
        !upload_unpack(files, journal_record(remote->journal)->directory, &error)) {
        journal_note(remote->journal, "Some logs are missing: %s.", error->message);
        json_object_clear(files);
    }
    return files;
}

/* Makes the events name the files that are here, and the commands in them work from here. */
static void localise(const Remote *remote, json_t *events, const char *prefix)
{
    g_autofree char *path = journal_log_path(remote->journal, prefix);
    g_autofree char *address = text_shell_word(remote->address);
    size_t i;
    json_t *event;
    json_array_foreach (events, i, event) {
        const char *log = json_get_text(event, "log"), *command = json_get_text(event, "reproduce");
        json_t *own_log = log && g_str_has_prefix(log, SERVED_LOGS)
                              ? json_sprintf("%s%s", prefix, log + strlen(SERVED_LOGS))
                              : NULL;
        if (command)
            json_object_set_new(event, "reproduce",
                                json_sprintf("%s --remote %s", command, address));
        json_replace_text(event, SERVED_LOGS, path);
        json_object_set_new(event, "log", own_log);
    }
}

static void take_answer(Remote *remote, int id, const json_t *status)
{
    const char *state = json_get_text(status, "state");
    const char *message = json_get_text(json_object_get(status, "result"), "message");
    if (g_strcmp0(state, "refused") == 0 && !remote->refusal)
        remote->refusal = g_strdup(message ? message : "the request was refused");
    if (g_strcmp0(state, "done") != 0) {
        leave_unjudged(remote, id, message);
        return;
    }
    g_autofree char *prefix = g_strdup_printf("logs/%d-", id);
    g_autoptr(json_t) files = save_files(remote, status, prefix);
    json_t *events = json_object_get(status, "journal");
    localise(remote, events, prefix);
    if (excerpt_copy(events, files, remote->journal, id, clock_now_ms() - remote->started_ms))
        settle(remote, id);
    else
        leave_unjudged(remote, id, "its answer cannot be read; use the same cordon on both sides");
}

static void on_status(const char *line, void *data)
{
    Remote *remote = data;
    g_autoptr(json_t) status = line ? json_loads(line, 0, NULL) : NULL;
    const char *name = json_get_text(status, "id");
    guint64 id = name && g_str_has_prefix(name, remote->stem)
                     ? g_ascii_strtoull(name + strlen(remote->stem), NULL, 10)
                     : G_MAXUINT64;
    RemoteTask *task = id < remote->sent ? &g_array_index(remote->tasks, RemoteTask, id) : NULL;
    if (!line)
        remote->feed.stop_reason = "an answer was too long to read";
    if (!task || !task->sent_bytes)
        return;
    remote->unanswered--;
    remote->unanswered_bytes -= task->sent_bytes;
    task->sent_bytes = 0;
    take_answer(remote, (int)id, status);
}

static void on_client_gone(void *data)
{
    ((Remote *)data)->has_ended = true;
}

/* Ctrl-C reaches only cordon, which then tells the client. So does cordon's death. */
static void prepare_client(void *unused)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGTERM);
}

static bool start_client(Remote *remote, GPid *pid, GError **error)
{
    const char *python = g_getenv("CORDON_PYTHON");
    g_autofree char *script = g_build_filename(files_prefix(), "lib/cordon/client/remote.py", NULL);
    const char *argv[] = {python && *python ? python : "python3", script, remote->address, NULL};
    Fd requests = -1, statuses = -1;
    g_autoptr(GError) cause = NULL;
    if (!g_spawn_async_with_pipes(NULL, (char **)argv, NULL,
                                  G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD |
                                      G_SPAWN_CLOEXEC_PIPES,
                                  prepare_client, NULL, pid, &requests, &statuses, NULL, &cause))
        return error_set(error, "--remote needs Python 3.9: %s; install it, or set CORDON_PYTHON",
                         cause->message);
    remote->lines = lines_new(statuses, requests, MOST_STATUS_MIB,
                              &(LineEvents){on_status, on_client_gone, NULL, remote});
    return true;
}

static void exchange(Remote *remote, Loop *loop)
{
    for (;;) {
        while (remote->sent < remote->tasks->len && remote->unanswered < MOST_UNANSWERED &&
               remote->unanswered_bytes < MOST_UNANSWERED_BYTES)
            send_task(remote, (int)remote->sent++);
        if (!remote->unanswered && !remote->feed.is_open)
            return;
        loop_wait(loop, INT64_MAX);
        const char *reason = remote->refusal     ? remote->refusal
                             : remote->has_ended ? "the client for --remote has died"
                                                 : remote->feed.stop_reason;
        if (reason)
            loop_stop(loop, reason);
        if (loop->stop_reason)
            return;
    }
}

/* The client first cancels what has no answer, and names the jobs that it could not. */
static void stop_client(Remote *remote, Loop *loop, GPid pid)
{
    if (!remote->has_ended)
        kill(pid, SIGTERM);
    int64_t end_ms = clock_now_ms() + CANCEL_MS;
    while (!remote->has_ended && clock_now_ms() < end_ms)
        loop_wait(loop, end_ms);
    if (!remote->has_ended)
        kill(pid, SIGKILL);
    g_clear_pointer(&remote->lines, lines_close);
}

bool remote_run(const RunRequest *request, GError **error)
{
    Remote *remote = (Remote *)request->feed;
    g_autoptr(Loop) loop = loop_new(request->settings->deadline_ms);
    GPid pid = 0;
    if (!start_client(remote, &pid, error))
        return false;
    exchange(remote, loop);
    stop_client(remote, loop, pid);
    Record *record = journal_record(remote->journal);
    for (guint id = 0; id < record->tasks->len; id++)
        if (((const TaskRecord *)record->tasks->pdata[id])->verdict == VERDICT_NONE)
            leave_unjudged(remote, (int)id, loop->stop_reason);
    journal_write(remote->journal, "finish", json_pack("{si}", "signal", loop->signal));
    record_conclude(record);
    return !remote->refusal || error_set(error, "%s", remote->refusal);
}
