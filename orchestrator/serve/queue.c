#include "orchestrator/serve/queue.h"

#include "base/clock.h"
#include "orchestrator/eval/upload.h"
#include "orchestrator/serve/run.h"

const char *const FINAL_STATE_NAMES[] = {
    [FINAL_DONE] = "done",           [FINAL_FAILED] = "failed",   [FINAL_EXPIRED] = "expired",
    [FINAL_CANCELLED] = "cancelled", [FINAL_REFUSED] = "refused", NULL};

enum {
    MOST_LOST_RUNS = 3, /* for one request */
    /* More messages than this might not fit in a run's channel while the run starts. */
    MOST_RUNNING = 128,
    SAVE_AGAIN_MS = 1000,
};

/* A request that has no final status. It is in `waiting`, or a run has it, or it is `unsaved`. */
typedef struct {
    Accepted *accepted;
    GList *link; /* in `waiting`, or NULL */
    ServedRun *run;
    int lost_runs;
    FinalState state;
    json_t *status, *journal; /* its answer, once it has one */
} Job;

struct Queue {
    Host *host;
    Spool *spool;
    QueueEvents events;
    GHashTable *jobs;    /* it owns them; by id */
    GHashTable *running; /* the Jobs that runs hold, by number */
    GQueue waiting;      /* by priority, and then by age */
    GQueue unsaved;      /* their answers could not be written to the spool */
    GPtrArray *runs;     /* the oldest first */
    QueueFigures figures;
    int64_t next_expiry_ms; /* no deadline is earlier than this Unix time */
    int64_t save_ms;
    bool may_start; /* something has changed, so that a waiting job may be able to start */
};

static int64_t unix_ms(void)
{
    return g_get_real_time() / 1000;
}

static void job_free(void *data)
{
    Job *job = data;
    accepted_free(job->accepted);
    json_decref(job->status);
    json_decref(job->journal);
    g_free(job);
}

static bool goes_before(const Accepted *a, const Accepted *b)
{
    return a->priority != b->priority ? a->priority > b->priority : a->number < b->number;
}

static void make_wait(Queue *queue, Job *job)
{
    GList *before = queue->waiting.tail;
    while (before && goes_before(job->accepted, ((const Job *)before->data)->accepted))
        before = before->prev;
    g_queue_insert_after(&queue->waiting, before, job);
    job->link = before ? before->next : queue->waiting.head;
    queue->may_start = true;
}

static void take_in(Queue *queue, Accepted *accepted)
{
    Job *job = g_memdup2(&(Job){accepted}, sizeof *job);
    g_hash_table_insert(queue->jobs, accepted->id, job);
    queue->figures.bytes += accepted->bytes;
    if (accepted->expires_ms)
        queue->next_expiry_ms = MIN(queue->next_expiry_ms, accepted->expires_ms);
    make_wait(queue, job);
}

static void take_out(Queue *queue, Job *job)
{
    if (job->link)
        g_queue_delete_link(&queue->waiting, g_steal_pointer(&job->link));
    g_hash_table_remove(queue->running, &job->accepted->number);
    job->run = NULL;
}

/* If the spool is full, the answer is kept in memory without its files, and tried again. */
static void save(Queue *queue, Job *job, const json_t *files)
{
    const Accepted *accepted = job->accepted;
    json_t *names = json_array(), *file;
    const char *name;
    json_object_foreach ((json_t *)files, name, file)
        json_array_append_new(names, json_string(name));
    json_object_set_new(job->status, "files", names);
    g_autoptr(GError) error = NULL;
    if (!spool_answer(queue->spool, accepted->number, job->status, job->journal, files, &error)) {
        if (!queue->unsaved.length && !queue->save_ms)
            queue->events.on_trouble(error->message);
        g_queue_push_tail(&queue->unsaved, job);
        queue->save_ms = clock_now_ms() + SAVE_AGAIN_MS;
        return;
    }
    QueueFigures *figures = &queue->figures;
    figures->final[job->state]++;
    figures->verdicts[verdict_from_name(
        json_get_text(json_object_get(job->status, "result"), "verdict"))]++;
    figures->answer_ms += MAX(0, unix_ms() - accepted->accepted_ms);
    figures->bytes -= accepted->bytes;
    g_autofree char *id = g_strdup(accepted->id);
    g_hash_table_remove(queue->jobs, id);
    queue->events.on_final(id, queue->events.data);
}

static void finish(Queue *queue, Job *job, FinalState state, json_t *result, const json_t *files)
{
    take_out(queue, job);
    job->state = state;
    job->status = json_pack(
        "{ss ss sb sf sO}", "id", job->accepted->id, "state", FINAL_STATE_NAMES[state], "final",
        true, "seconds", (double)(unix_ms() - job->accepted->accepted_ms) / 1000, "result", result);
    save(queue, job, files);
}

/* Nothing is known of the candidate, so its reward is null. */
static void finish_unjudged(Queue *queue, Job *job, FinalState state, const char *message)
{
    g_autoptr(json_t) result = json_pack("{ss so sn}", "verdict", verdict_name(VERDICT_NOT_RUN),
                                         "message", json_text(message), "reward");
    finish(queue, job, state, result, NULL);
}

static void withdraw(Queue *queue, Job *job, FinalState state, const char *message)
{
    if (job->run)
        served_run_abandon(job->run, job->accepted->number);
    if (!job->status)
        finish_unjudged(queue, job, state, message);
}

static void on_answer(ServedRun *run, int64_t number, const json_t *message, void *data)
{
    Queue *queue = data;
    Job *job = g_hash_table_lookup(queue->running, &number);
    json_t *result = json_object_get(message, "result"), *files = json_object_get(message, "files");
    Verdict verdict = verdict_from_name(json_get_text(result, "verdict"));
    queue->may_start = true;
    /* The run may have lost its devices, and a new one looks at them afresh. */
    if (verdict == VERDICT_NOT_RUN)
        served_run_close(run);
    if (!job)
        return;
    if (json_get_text(message, "refused")) {
        finish_unjudged(queue, job, FINAL_REFUSED, json_get_text(message, "refused"));
    } else if (verdict == VERDICT_NONE || !upload_check(files, NULL)) {
        finish_unjudged(queue, job, FINAL_FAILED, "its run gave an answer that cannot be read");
    } else {
        job->journal = json_incref(json_object_get(message, "journal"));
        finish(queue, job, FINAL_DONE, result, files);
    }
}

static void on_run_end(ServedRun *run, const char *last_words, void *data)
{
    Queue *queue = data;
    g_ptr_array_remove(queue->runs, run);
    queue->may_start = true;
    bool is_lost = run->held->len && !run->is_stopped && !run->refusal;
    g_autofree char *message = g_strconcat("a run ", last_words, NULL);
    if (is_lost)
        queue->events.on_trouble(message);
    queue->figures.runs_lost += is_lost;
    for (guint i = 0; i < run->held->len; i++) {
        Job *job = g_hash_table_lookup(queue->running, &g_array_index(run->held, Held, i).number);
        if (!job)
            continue;
        take_out(queue, job);
        if (run->refusal)
            finish_unjudged(queue, job, FINAL_REFUSED, run->refusal);
        else if (is_lost && ++job->lost_runs >= MOST_LOST_RUNS)
            finish_unjudged(queue, job, FINAL_FAILED, message);
        else
            make_wait(queue, job);
    }
}

/* A job's last chance is a run of its own, since another candidate may have ended the earlier ones.
 */
static bool must_run_alone(const Job *job)
{
    return job->lost_runs == MOST_LOST_RUNS - 1;
}

static ServedRun *find_run(const Queue *queue, const Job *job)
{
    for (guint i = 0; i < queue->runs->len && !must_run_alone(job); i++) {
        ServedRun *run = queue->runs->pdata[i];
        if (run->is_open && g_str_equal(run->key, job->accepted->key))
            return run;
    }
    return NULL;
}

/* Has one run end, so that another can start: the one idle for longest, or else the oldest. */
static void make_room(const Queue *queue)
{
    ServedRun *idle = NULL;
    bool is_one_closed = false;
    for (guint i = 0; i < queue->runs->len; i++) {
        ServedRun *run = queue->runs->pdata[i];
        if (!run->is_open && !run->held->len)
            return;
        is_one_closed |= !run->is_open;
        if (!run->held->len && (!idle || run->idle_since_ms < idle->idle_since_ms))
            idle = run;
    }
    if (idle || !is_one_closed)
        served_run_close(idle ? idle : queue->runs->pdata[0]);
}

/* Returns whether a run has taken the job. `run` is NULL if it needs a new one. The request is
 * checked again, because the server may have other problems or options than when it was accepted.
 */
static bool start(Queue *queue, Job *job, ServedRun *run)
{
    const Accepted *accepted = job->accepted;
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) body = spool_read_body(queue->spool, accepted->number, &error);
    g_auto(ServeRequest) request = {0};
    if (body && (!serve_request_read(&request, body, queue->host->config, &error) ||
                 !host_accepts(queue->host, &request, &error))) {
        finish_unjudged(queue, job, FINAL_REFUSED, error->message);
        return false;
    }
    if (body && !run &&
        (run = served_run_start(queue->host, &request, accepted->key,
                                &(ServedRunEvents){on_answer, on_run_end, queue}, &error))) {
        g_ptr_array_add(queue->runs, run);
        queue->figures.runs_started++;
    }
    if (error || !served_run_give(run, accepted->number, request.name ? request.name : accepted->id,
                                  &request, accepted->bytes, &error)) {
        queue->events.on_trouble(error->message);
        finish_unjudged(queue, job, FINAL_FAILED, error->message);
        return false;
    }
    take_out(queue, job);
    job->run = run;
    g_hash_table_insert(queue->running, &job->accepted->number, job);
    if (must_run_alone(job))
        served_run_close(run);
    return true;
}

/* Runs get enough to keep every CPU and device busy. The rest wait here, where a later request of
 * a higher priority can pass them. */
static void start_jobs(Queue *queue)
{
    const ServeConfig *config = queue->host->config;
    int slots = (int)json_array_size(queue->host->devices) * MAX(config->settings->per_device, 2);
    int room = MIN(2 * (config->settings->jobs + slots) + 4, MOST_RUNNING);
    for (guint i = 0; i < queue->runs->len; i++)
        room -= (int)((const ServedRun *)queue->runs->pdata[i])->held->len;
    bool is_making_room = false;
    for (GList *link = queue->waiting.head, *next; link && room > 0; link = next) {
        next = link->next;
        ServedRun *run = find_run(queue, link->data);
        if (run || queue->runs->len < (guint)config->asked.max_runs) {
            room -= start(queue, link->data, run);
        } else if (!is_making_room) {
            make_room(queue);
            is_making_room = true;
        }
    }
    queue->may_start = false;
}

static void expire_jobs(Queue *queue, int64_t now_ms)
{
    g_autoptr(GList) jobs = g_hash_table_get_values(queue->jobs);
    queue->next_expiry_ms = INT64_MAX;
    for (const GList *link = jobs; link; link = link->next) {
        int64_t expires_ms = ((const Job *)link->data)->accepted->expires_ms;
        if (expires_ms > now_ms)
            queue->next_expiry_ms = MIN(queue->next_expiry_ms, expires_ms);
        else if (expires_ms)
            withdraw(queue, link->data, FINAL_EXPIRED, "its deadline passed before its verdict");
    }
}

int64_t queue_advance(Queue *queue)
{
    if (queue->next_expiry_ms <= unix_ms())
        expire_jobs(queue, unix_ms());
    if (queue->save_ms && queue->save_ms <= clock_now_ms()) {
        for (guint count = queue->unsaved.length; count > 0; count--)
            save(queue, g_queue_pop_head(&queue->unsaved), NULL);
        queue->save_ms = queue->unsaved.length ? queue->save_ms : 0;
    }
    if (queue->may_start && !queue->unsaved.length)
        start_jobs(queue);
    int64_t now_ms = clock_now_ms();
    int64_t wake_ms = queue->unsaved.length ? queue->save_ms : INT64_MAX;
    if (queue->next_expiry_ms != INT64_MAX)
        wake_ms = MIN(wake_ms, now_ms + MIN(queue->next_expiry_ms - unix_ms(), G_MAXINT));
    for (guint i = 0; i < queue->runs->len; i++) {
        int64_t tidy_ms = served_run_tidy(queue->runs->pdata[i], now_ms);
        wake_ms = MIN(wake_ms, tidy_ms);
    }
    return wake_ms;
}

bool queue_add(Queue *queue, const char *id, const ServeRequest *request, GBytes *body,
               GError **error)
{
    int64_t now_ms = unix_ms();
    g_autoptr(Accepted) accepted = g_new(Accepted, 1);
    *accepted = (Accepted){.id = g_strdup(id),
                           .digest = g_strdup(request->digest),
                           .key = g_strdup(request->key),
                           .priority = request->priority,
                           .accepted_ms = now_ms,
                           .expires_ms = request->deadline_ms ? now_ms + request->deadline_ms : 0,
                           .bytes = (int64_t)g_bytes_get_size(body)};
    if (!spool_add(queue->spool, accepted, body, error))
        return false;
    queue->figures.accepted++;
    take_in(queue, g_steal_pointer(&accepted));
    return true;
}

json_t *queue_describe(const Queue *queue, const char *id)
{
    const Job *job = g_hash_table_lookup(queue->jobs, id);
    return job ? json_pack("{ss ss sb}", "id", id, "state", job->link ? "queued" : "running",
                           "final", false)
               : NULL;
}

void queue_cancel(Queue *queue, const char *id)
{
    Job *job = g_hash_table_lookup(queue->jobs, id);
    if (job)
        withdraw(queue, job, FINAL_CANCELLED, "it was cancelled");
}

QueueFigures queue_figures(const Queue *queue)
{
    QueueFigures figures = queue->figures;
    figures.queued = queue->waiting.length;
    figures.running = g_hash_table_size(queue->jobs) - figures.queued;
    figures.runs = queue->runs->len;
    return figures;
}

Queue *queue_new(Host *host, Spool *spool, const QueueEvents *events, GError **error)
{
    g_autoptr(GPtrArray) unanswered = spool_list_unanswered(spool, error);
    if (!unanswered)
        return NULL;
    Queue *queue = g_new(Queue, 1);
    *queue = (Queue){.host = host,
                     .spool = spool,
                     .events = *events,
                     .jobs = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, job_free),
                     .running = g_hash_table_new(g_int64_hash, g_int64_equal),
                     .runs = g_ptr_array_new(),
                     .next_expiry_ms = INT64_MAX};
    for (guint i = 0; i < unanswered->len; i++)
        take_in(queue, unanswered->pdata[i]);
    return queue;
}

void queue_free(Queue *queue, Loop *loop)
{
    for (guint i = 0; i < queue->runs->len; i++) {
        ServedRun *run = queue->runs->pdata[i];
        if (run->held->len)
            served_run_stop(run);
        served_run_close(run);
    }
    while (queue->runs->len)
        loop_wait(loop, INT64_MAX);
    g_ptr_array_unref(queue->runs);
    g_queue_clear(&queue->waiting);
    g_queue_clear(&queue->unsaved);
    g_hash_table_unref(queue->running);
    g_hash_table_unref(queue->jobs);
    g_free(queue);
}
