#include "orchestrator/slurm/submission.h"

#include "base/clock.h"
#include "orchestrator/journal/merge.h"
#include "orchestrator/slurm/jobs.h"

enum {
    MAX_TRIES = 3,
    /* The Slurm controller is shared by all users, so the longer a run lasts, the less often it
     * polls. */
    SHORTEST_POLL_MS = 200,
    LONGEST_POLL_MS = 10 * 1000,
    POLL_SHARE = 10,
    SILENCE_MS = 10 * 60 * 1000, /* how long the controller may fail to answer */
    WIND_UP_MS = 3500,           /* for cancelled jobs to end their journals */
};

/* The progress of one shard, over all the jobs that it has been submitted as. */
typedef struct {
    int index, try, last_try;
    bool was_ending; /* its job was already ending when the submission was resumed */
    guint64 array;   /* the array of its current job; 0 once it will have no more */
    char *node, *status;
    GString *avoided;                         /* nodes, each followed by a comma */
    json_t *left;                             /* the tasks that have no verdict, by name */
    guint done, failed, done_now, failed_now; /* in earlier tries, and in this one */
} Shard;

/* The state of one call to submission_run. */
typedef struct {
    Jobs jobs;
    Loop *loop;
    Journal *journal;
    GArray *shards;
    GString *bad_nodes; /* nodes that all resubmissions avoid, listed as in Shard */
    guint live, shown;
} Submission;

static void shard_clear(void *data)
{
    Shard *shard = data;
    g_free(shard->node);
    g_free(shard->status);
    g_string_free(shard->avoided, TRUE);
    json_decref(shard->left);
}

static GArray *shards_new(const json_t *split)
{
    GArray *shards = g_array_new(FALSE, FALSE, sizeof(Shard));
    g_array_set_clear_func(shards, shard_clear);
    for (int index = 1; index <= json_get_int(split, "count"); index++) {
        Shard shard = {index, 1, MAX_TRIES, .avoided = g_string_new(NULL), .left = json_object()};
        g_array_append_val(shards, shard);
    }
    size_t i;
    const json_t *row;
    json_array_foreach (json_object_get(split, "tasks"), i, row) {
        const Shard *shard =
            &g_array_index(shards, Shard, json_integer_value(json_array_get(row, 2)) - 1);
        json_object_set(shard->left, json_string_value(json_array_get(row, 0)), json_true());
    }
    return shards;
}

/* Prints the shard's status if it has changed. It takes ownership of `status`. */
static void set_status(const Submission *submission, Shard *shard, char *status)
{
    if (g_strcmp0(status, shard->status) != 0)
        submission->jobs.request->say("shard %d/%d %s", shard->index, submission->jobs.count,
                                      status);
    g_free(shard->status);
    shard->status = status;
}

static void count_results(Shard *shard, const Record *run)
{
    shard->done_now = run ? run->tasks->len - run->counts[VERDICT_NOT_RUN] : 0;
    shard->failed_now = run ? run->counts[VERDICT_FAIL] : 0;
}

/* A run that has not listed all its tasks has finished none. */
static void update_left(Shard *shard, const Record *run)
{
    if (!run || !run->arguments || run->tasks->len < run->planned)
        return;
    json_object_clear(shard->left);
    for (guint i = 0; i < run->tasks->len; i++) {
        const TaskRecord *task = run->tasks->pdata[i];
        if (!merge_is_settled(task))
            json_object_set(shard->left, task->name, json_true());
    }
}

/* Adds the results of a try that has ended to the shard's totals, and notes which tasks are
 * left. */
static void absorb(Shard *shard, const Record *run)
{
    count_results(shard, run);
    shard->done += shard->done_now;
    shard->failed += shard->failed_now;
    count_results(shard, NULL);
    update_left(shard, run);
}

static bool has_usable_device(const Record *run)
{
    for (guint i = 0; i < run->devices->len; i++)
        if (!((const DeviceRecord *)run->devices->pdata[i])->reason)
            return true;
    return false;
}

/* Says why a try left tasks undone. Sets `is_node_bad` if any shard would fail on that node. */
static char *explain(const Submission *submission, const Shard *shard, const char *state,
                     const Record *run, bool *is_node_bad)
{
    *is_node_bad = g_str_equal(state, "NODE_FAIL") || g_str_equal(state, "BOOT_FAIL");
    if (*is_node_bad)
        return g_strdup("the node failed");
    if (!g_str_equal(state, "FAILED") && !g_str_equal(state, "COMPLETED") && *state)
        return g_strdup_printf("Slurm ended its job as %s", state);
    for (guint i = 0; run && run->is_finished && i < run->tasks->len; i++) {
        const TaskRecord *task = run->tasks->pdata[i];
        if (task->verdict == VERDICT_NOT_RUN) {
            *is_node_bad = !run->signal && !has_usable_device(run);
            return g_strdup(task->message);
        }
    }
    g_autofree char *words = jobs_last_words(&submission->jobs, shard->index, shard->try);
    if (words)
        return g_strdup_printf("its job ended early, after printing: %s", words);
    return run ? g_strdup("its job was killed")
               : g_strdup_printf("its job left nothing in %s, which every node must share",
                                 submission->jobs.directory);
}

/* Whether a job that ended in this state must not be resubmitted: somebody cancelled it, or it
 * reached a time limit that it would reach on another node too. */
static bool is_final(const char *state)
{
    return g_str_equal(state, "CANCELLED") || g_str_equal(state, "TIMEOUT") ||
           g_str_equal(state, "DEADLINE");
}

/* sbatch takes one list, so ours must repeat the nodes that the user excluded. */
static void send_again(Submission *submission, Shard *shard, const char *excluded, GError **error)
{
    g_autoptr(GString) nodes = g_string_new(NULL);
    g_string_printf(nodes, "%s%s%s", submission->bad_nodes->str, shard->avoided->str, excluded);
    if (g_str_has_suffix(nodes->str, ","))
        g_string_truncate(nodes, nodes->len - 1);
    shard->array = jobs_send_again(&submission->jobs, shard->index, ++shard->try, shard->left,
                                   nodes->str, error);
    g_clear_pointer(&shard->node, g_free);
}

/* On a resume, resubmits a shard whose job had already ended, for whatever reason. */
static void take_up(Submission *submission, Shard *shard)
{
    g_autoptr(GError) error = NULL;
    shard->was_ending = false;
    shard->last_try = shard->try + MAX_TRIES;
    send_again(submission, shard, "", &error);
    if (error)
        journal_note(submission->journal, "Shard %d/%d could not be resumed: %s.", shard->index,
                     submission->jobs.count, error->message);
}

/* `job` is NULL if Slurm has forgotten it. */
static void on_job_end(Submission *submission, Shard *shard, const SlurmJob *job)
{
    const char *state = job ? job->state : "";
    g_autoptr(Record) run = jobs_read_run(&submission->jobs, shard->index, shard->try);
    absorb(shard, run);
    shard->array = 0;
    if (!json_object_size(shard->left) || submission->loop->stop_reason) {
        set_status(submission, shard, g_strdup("has ended"));
        return;
    }
    if (shard->was_ending) {
        take_up(submission, shard);
        return;
    }
    bool is_node_bad = false;
    g_autofree char *why = explain(submission, shard, state, run, &is_node_bad);
    if (!shard->node && run)
        shard->node = g_strdup(json_get_text(run->shard, "host"));
    g_autofree char *where = shard->node ? g_strconcat(" on ", shard->node, NULL) : g_strdup("");
    if (shard->node && !g_str_equal(state, "PREEMPTED"))
        g_string_append_printf(is_node_bad ? submission->bad_nodes : shard->avoided, "%s,",
                               shard->node);
    g_autoptr(GError) error = NULL;
    if (!is_final(state) && shard->try < shard->last_try)
        send_again(submission, shard, job ? job->excluded : "", &error);
    g_autofree char *sequel = shard->array ? g_strdup("It was sent again")
                              : error ? g_strconcat("No other node took it: ", error->message, NULL)
                              : is_final(state)
                                  ? g_strdup("It was not sent again")
                                  : g_strdup_printf("That was the last of %d tries", MAX_TRIES);
    set_status(submission, shard, g_strdup_printf("did not finish%s: %s. %s", where, why, sequel));
    journal_note(submission->journal, "Shard %d/%d %s.", shard->index, submission->jobs.count,
                 shard->status);
}

static void observe(Submission *submission, Shard *shard, const SlurmJob *job)
{
    if (job && *job->node) {
        g_free(shard->node);
        shard->node = g_strdup(job->node);
    }
    if (!job || slurm_has_ended(job->state)) {
        on_job_end(submission, shard, job);
    } else if (g_str_equal(job->state, "RUNNING")) {
        set_status(submission, shard, g_strdup_printf("runs on %s", job->node));
        g_autoptr(Record) run = jobs_read_run(&submission->jobs, shard->index, shard->try);
        count_results(shard, run);
    } else if (g_str_equal(job->state, "PENDING") && !g_str_equal(job->reason, "None")) {
        set_status(submission, shard, g_strdup_printf("waits: %s", job->reason));
    }
}

static bool poll_jobs(Submission *submission, GError **error)
{
    g_autoptr(GArray) jobs = slurm_list(&submission->jobs.slurm, error);
    if (!jobs)
        return false;
    guint count = submission->shards->len, done = 0, failed = 0;
    g_autofree const SlurmJob **present = g_new0(const SlurmJob *, count);
    for (guint i = 0; i < jobs->len; i++) {
        const SlurmJob *job = &g_array_index(jobs, SlurmJob, i);
        if (job->index >= 1 && job->index <= (int)count &&
            g_array_index(submission->shards, Shard, job->index - 1).array == job->array)
            present[job->index - 1] = job;
    }
    submission->live = 0;
    for (guint i = 0; i < count; i++) {
        Shard *shard = &g_array_index(submission->shards, Shard, i);
        if (shard->array)
            observe(submission, shard, present[i]);
        submission->live += shard->array != 0;
        done += shard->done + shard->done_now;
        failed += shard->failed + shard->failed_now;
    }
    const SubmitRequest *request = submission->jobs.request;
    guint total = (guint)json_array_size(json_object_get(submission->jobs.split, "tasks"));
    if (done != submission->shown && submission->live)
        request->say("[%u/%u] %u failed", MIN(done, total), total, failed);
    submission->shown = done;
    return true;
}

/* Waits for `ms`, but returns early if the loop is told to stop meanwhile. */
static void rest(Loop *loop, int64_t ms)
{
    bool was_stopped = loop->stop_reason;
    for (int64_t until_ms = clock_now_ms() + ms;
         clock_now_ms() < until_ms && (was_stopped || !loop->stop_reason);)
        loop_wait(loop, until_ms);
}

static void watch(Submission *submission)
{
    Loop *loop = submission->loop;
    int64_t started_ms = clock_now_ms(), heard_ms = started_ms;
    for (bool was_heard = true; submission->live;) {
        rest(loop,
             CLAMP((clock_now_ms() - started_ms) / POLL_SHARE, SHORTEST_POLL_MS, LONGEST_POLL_MS));
        if (loop->stop_reason)
            return;
        g_autoptr(GError) error = NULL;
        if (poll_jobs(submission, &error))
            heard_ms = clock_now_ms();
        else if (clock_now_ms() - heard_ms > SILENCE_MS)
            loop_stop(loop, error->message);
        else if (was_heard && !loop->stop_reason)
            submission->jobs.request->say("%s; asking again", error->message);
        was_heard = !error;
    }
}

static void cancel(Submission *submission)
{
    Loop *loop = submission->loop;
    g_autoptr(GError) error = NULL;
    if (!slurm_cancel(&submission->jobs.slurm, &error)) {
        journal_note(submission->journal,
                     "The jobs may still be running: %s. End them with `scancel --name %s`.",
                     error->message, submission->jobs.name);
        return;
    }
    journal_note(submission->journal, "The jobs were cancelled: %s.", loop->stop_reason);
    while (submission->live && clock_now_ms() < loop->stopped_ms + WIND_UP_MS) {
        rest(loop, SHORTEST_POLL_MS);
        poll_jobs(submission, NULL);
    }
}

/* Writes the first events of the submission's own journal, which has no tasks. */
static void begin_journal(const Jobs *jobs)
{
    const SubmitRequest *request = jobs->request;
    g_autofree char *here = g_get_current_dir();
    if (!jobs->is_resumed)
        merge_mark_shard(request->journal, jobs->split, 0, false, jobs->name);
    journal_write(request->journal, "run",
                  json_pack("{si ss so so sb}", "format", JOURNAL_FORMAT, "version", CORDON_VERSION,
                            "arguments", json_from_strv(request->typed), "working_directory",
                            json_text(here), "strict", request->is_strict));
    for (guint i = 0; i < request->warnings->len; i++)
        journal_note(request->journal, "%s.", (const char *)request->warnings->pdata[i]);
}

static bool send_all(Submission *submission, GError **error)
{
    Jobs *jobs = &submission->jobs;
    guint64 array = jobs_send_all(jobs, error);
    for (int i = 0; array && i < jobs->count; i++)
        g_array_index(submission->shards, Shard, i).array = array;
    if (array)
        jobs->request->say("job %" G_GUINT64_FORMAT " has %d shard%s, in %s", array, jobs->count,
                           jobs->count == 1 ? "" : "s",
                           journal_record(submission->journal)->directory);
    /* An sbatch that timed out may still have submitted the jobs. */
    else if (!submission->loop->stop_reason)
        slurm_cancel(&jobs->slurm, NULL);
    return array;
}

/* On a resume, matches each shard with its job from the earlier submission. If that job has ended,
 * the shard gets an array number that no job has, so that the next poll treats it as ended. */
static bool adopt_all(Submission *submission, GError **error)
{
    g_autoptr(GArray) jobs = slurm_list(&submission->jobs.slurm, error);
    for (guint i = 0; jobs && i < submission->shards->len; i++) {
        Shard *shard = &g_array_index(submission->shards, Shard, i);
        for (int tries = jobs_count_tries(&submission->jobs, shard->index); shard->try < tries;) {
            g_autoptr(Record) run = jobs_read_run(&submission->jobs, shard->index, shard->try++);
            absorb(shard, run);
        }
        shard->last_try = shard->try + MAX_TRIES - 1;
        shard->array = G_MAXUINT64;
        shard->was_ending = true;
        for (guint k = 0; k < jobs->len; k++) {
            const SlurmJob *job = &g_array_index(jobs, SlurmJob, k);
            if (job->index == shard->index && !slurm_has_ended(job->state)) {
                shard->array = job->array;
                shard->was_ending = g_str_equal(job->state, "COMPLETING");
            }
        }
    }
    return jobs;
}

bool submission_run(const SubmitRequest *request, GError **error)
{
    g_autoptr(Loop) loop = loop_new(request->deadline_ms);
    g_autoptr(GString) bad_nodes = g_string_new(NULL);
    Submission submission = {.loop = loop, .journal = request->journal, .bad_nodes = bad_nodes};
    if (!jobs_init(&submission.jobs, request, loop, error)) {
        jobs_clear(&submission.jobs);
        return false;
    }
    begin_journal(&submission.jobs);
    g_autoptr(GArray) shards = submission.shards = shards_new(submission.jobs.split);
    g_autoptr(GError) refusal = NULL;
    if ((submission.jobs.is_resumed ? adopt_all : send_all)(&submission, &refusal)) {
        submission.live = shards->len;
        watch(&submission);
    }
    if (loop->stop_reason)
        cancel(&submission);
    journal_write(request->journal, "finish", json_pack("{si}", "signal", loop->signal));
    jobs_clear(&submission.jobs);
    return !refusal || loop->stop_reason || error_set(error, "%s", refusal->message);
}
