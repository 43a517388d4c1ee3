/* An attempt at a pytest test: chooses its worker, and says what its result means for blame. */
#include "orchestrator/kinds/pytest/pytest.h"

/* A fresh worker costs a second or more. Once this many retries have merely failed again, the suite
 * is plainly broken, and the remaining retries share a worker. */
enum { MOST_FRUITLESS_RETRIES = 8 };

static const char PREFIX[] = "pytest ";

typedef struct {
    Examination examination;
    PytestWorker *worker;
    LateFailure late;
    bool is_retry, is_own, had_company, was_used;
    Result result;
    AttemptReport report;
    AttemptDone done;
    void *data;
} Running;

/* Workers for retries are kept apart, so that no test which passes has run in one. */
static const char *make_key(const AttemptRequest *request, bool is_retry)
{
    g_autoptr(GString) key = g_string_new(PREFIX);
    g_string_append(key, is_retry ? "retry" : "usual");
    for (int i = 0; i < request->attempt->width; i++)
        g_string_append_printf(key, " %d", request->handles[i]->device->id);
    return g_intern_string(key->str);
}

/* How well an idle worker suits the test; 0 if it must not be used. */
static guint rate(const PytestWorker *worker, const Task *task, bool is_retry)
{
    const Task *last = worker->history->pdata[worker->history->len - 1];
    guint position = pytest_of(last)->position;
    if (!is_retry)
        return last->batch == task->batch && position < pytest_of(task)->position ? position + 2
                                                                                  : 1;
    /* The search for a collision compares runs that differ in nothing but their company. */
    if (last == task && worker->history->pdata[0] == task && pytest_of(task)->was_examined)
        return 2;
    return pytest_of(task)->suite->fruitless_retries >= MOST_FRUITLESS_RETRIES &&
           !pytest_of(task)->was_examined && last != task;
}

static PytestWorker *take_worker(const AttemptRequest *request, bool is_retry)
{
    const Task *task = request->selected->task;
    const char *key = make_key(request, is_retry);
    DeviceHandle *const *handles = request->handles;
    PytestWorker *best = NULL;
    guint best_rating = 0;
    for (const GList *link = handles[0]->runners.all.head; link; link = link->next) {
        PytestWorker *worker = link->data;
        guint rating =
            worker->worker.key == key && !worker->worker.holders ? rate(worker, task, is_retry) : 0;
        best = rating > best_rating ? worker : best;
        best_rating = MAX(rating, best_rating);
    }
    if (best)
        worker_take(&best->worker);
    /* Idle workers hold memory, and on a device in exclusive mode they would keep a new one out. */
    bool needs_room = request->attempt->is_alone || handles[0]->device->exclusive;
    for (int i = 0; i < request->attempt->width; i++)
        if (needs_room || (is_retry && !best))
            workers_keep(&handles[i]->runners, needs_room ? PREFIX : "pytest retry", 0);
    return best ? best : pytest_worker_start(task, handles, request->attempt->width, key);
}

static void finish(Running *running)
{
    running->report.end.result = &running->result;
    running->done(&running->report, running->data);
    result_clear(&running->result);
    g_free((void *)running->examination.handles);
    g_free(running);
}

static void on_examined(const Task *culprit, void *data)
{
    Running *running = data;
    const Task *task = running->examination.task;
    PytestTest *test = pytest_of(task);
    bool passes_alone = running->result.outcome == OUTCOME_PASS;
    g_autofree char *excuse = NULL;
    if (!culprit) {
        test->suite->fruitless_retries += !passes_alone;
    } else if (!passes_alone) {
        excuse = g_strdup("it passes only after the earlier tests of its file, as in plain pytest");
        result_clear(&running->result);
        running->result = (Result){OUTCOME_PASS};
    } else if (pytest_of(culprit)->position > test->position) {
        excuse = g_strdup_printf("it fails after %s, which plain pytest runs later", culprit->name);
    } else {
        result_set(&running->result, OUTCOME_MISMATCH, "%s; it passes alone, but fails after %s",
                   test->failure, culprit->name);
    }
    running->report.excuse = excuse;
    running->report.facts.excuses_failures = excuse;
    finish(running);
}

static void on_job_done(JobEnd *end, void *data)
{
    Running *running = data;
    PytestWorker *worker = running->worker;
    PytestTest *test = pytest_of(running->examination.task);
    const json_t *answer = end->answer;
    result_copy(&running->result, &end->result);
    bool has_company = running->had_company || worker->handles[0]->users > 1 || running->was_used;
    if (json_get_bool(answer, "lacked_memory") && has_company)
        result_set(&running->result, OUTCOME_BUSY, "it ran out of memory beside other tests: %s",
                   end->result.message);
    bool has_failed = outcome_is_ambiguous(running->result.outcome),
         is_busy = running->result.outcome == OUTCOME_BUSY;
    running->report =
        (AttemptReport){.end.logged = end->has_log,
                        .facts = {.culprit = -1,
                                  .in_used_process = running->was_used || (is_busy && answer),
                                  .is_stuck = end->is_stuck,
                                  .lacked_devices = json_get_bool(answer, "lacked_devices"),
                                  .passed_on_rerun = json_get_bool(answer, "passed_on_rerun"),
                                  .own_us = json_get_int(answer, "own_us")}};
    test->took_us = running->report.facts.own_us;
    bool is_examined = running->is_retry && running->is_own && test->failed_after &&
                       !test->was_examined &&
                       (has_failed || running->result.outcome == OUTCOME_PASS);
    if (has_failed && !test->failed_after) {
        test->failure = g_strdup(running->result.message);
        test->failed_after = g_ptr_array_copy(worker->history, NULL, NULL);
        g_ptr_array_set_size(test->failed_after, (int)worker->history->len - 1);
    }
    worker->late = running->late;
    /* The probe that follows a failure could not open a device in exclusive mode beside it. */
    if (is_busy || ((has_failed || is_examined) && worker->handles[0]->device->exclusive))
        worker->worker.key = NULL;
    worker_give_back(&worker->worker);
    test->was_examined |= is_examined;
    if (!is_examined)
        finish(running);
    else if ((has_failed && running->was_used) ||
             !pytest_examine(&running->examination, !has_failed, on_examined, running))
        on_examined(NULL, running);
}

void pytest_start(const AttemptRequest *request, AttemptDone done, void *data)
{
    const Task *task = request->selected->task;
    const Attempt *attempt = request->attempt;
    PytestTest *test = pytest_of(task);
    /* A test that is to run alone for lack of memory needs a fresh process as much as a retry does.
     */
    bool is_retry = (!request->is_first || attempt->is_alone) &&
                    attempt->purpose != PURPOSE_COMPANION &&
                    (test->failed_after || (attempt->is_alone && attempt->width == 1));
    PytestWorker *worker = take_worker(request, is_retry);
    bool was_used = false;
    for (guint i = 0; i < worker->history->len && !was_used; i++)
        was_used = worker->history->pdata[i] != task;
    Running *running = g_new(Running, 1);
    *running =
        (Running){{task, request->settings,
                   g_memdup2(request->handles, sizeof(DeviceHandle *) * (size_t)attempt->width),
                   attempt->width},
                  worker,
                  request->late,
                  is_retry,
                  attempt->purpose == PURPOSE_OWN,
                  .had_company = !attempt->is_alone && request->handles[0]->runners.all.length > 1,
                  .was_used = was_used,
                  .done = done,
                  .data = data};
    pytest_worker_run(worker, task, settings_timeout_ms(request->settings, task), request->log,
                      on_job_done, running);
}
