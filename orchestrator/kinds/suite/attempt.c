/* An attempt at a test of a suite: chooses its worker, and says what its result means for blame. */
#include "orchestrator/kinds/suite/suite.h"

static const char PREFIX[] = "suite ", RETRY_KEY[] = "suite retry";

typedef struct {
    SuitePlace place;
    SuiteWorker *worker;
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
    g_autoptr(GString) key = g_string_new(is_retry ? RETRY_KEY : USUAL_WORKER_KEY);
    for (int i = 0; i < request->attempt->width; i++)
        g_string_append_printf(key, " %d", request->handles[i]->device->id);
    return g_intern_string(key->str);
}

static SuiteWorker *start_worker(const SuitePlace *place, const AttemptRequest *request,
                                 const char *key)
{
    g_autoptr(GPtrArray) plan = g_ptr_array_new();
    g_ptr_array_add(plan, (void *)place->task);
    for (int i = 1; i <= request->attempt->followers; i++)
        g_ptr_array_add(plan, (void *)request->follower(request, i));
    return suite_test_of(place->task)->suite->ops->start(place, key, plan);
}

static SuiteWorker *take_worker(const SuitePlace *place, const AttemptRequest *request,
                                bool is_retry)
{
    const Suite *suite = suite_test_of(place->task)->suite;
    const char *key = make_key(request, is_retry);
    DeviceHandle *const *handles = request->handles;
    SuiteWorker *best = NULL;
    guint best_rating = 0;
    for (const GList *link = handles[0]->runners.all.head; link; link = link->next) {
        SuiteWorker *worker = link->data;
        bool is_free =
            worker->worker.key == key && !worker->worker.holders && worker->suite == suite;
        guint rating = is_free ? suite->ops->rate(worker, request, is_retry) : 0;
        best = rating > best_rating ? worker : best;
        best_rating = MAX(rating, best_rating);
    }
    if (best)
        worker_take(&best->worker);
    /* Idle workers hold memory, and on a device in exclusive mode they would keep a new one out. A
     * sanitizer is to have the device to itself. */
    bool needs_room =
        request->attempt->is_alone || handles[0]->device->exclusive || request->selected->sanitizer;
    for (int i = 0; i < request->attempt->width; i++)
        if (needs_room || (is_retry && !best))
            workers_keep(&handles[i]->runners, needs_room ? PREFIX : RETRY_KEY, 0);
    return best ? best : start_worker(place, request, key);
}

static void finish(Running *running)
{
    running->report.end.result = &running->result;
    running->done(&running->report, running->data);
    result_clear(&running->result);
    g_free((void *)running->place.handles);
    g_free(running);
}

static void on_examined(const Task *culprit, void *data)
{
    Running *running = data;
    const Task *task = running->place.task;
    SuiteTest *test = suite_test_of(task);
    bool passes_alone = running->result.outcome == OUTCOME_PASS;
    const SuiteOps *ops = test->suite->ops;
    g_autofree char *excuse = NULL;
    if (!culprit) {
        test->suite->fruitless_retries += !passes_alone;
    } else if (!passes_alone) {
        excuse = g_strdup_printf("it passes only after the earlier tests of its %s, as in %s",
                                 ops->batch_name, ops->plain_run);
        result_clear(&running->result);
        running->result = (Result){OUTCOME_PASS};
    } else if (ops->is_plainly_isolated) {
        excuse = g_strdup_printf("it fails after %s, with which %s shares no process",
                                 culprit->name, ops->plain_run);
    } else if (suite_test_of(culprit)->position > test->position) {
        excuse = g_strdup_printf("it fails after %s, which %s runs later", culprit->name,
                                 ops->plain_run);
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
    SuiteWorker *worker = running->worker;
    SuiteTest *test = suite_test_of(running->place.task);
    result_copy(&running->result, &end->result);
    bool has_company = running->had_company || worker->handles[0]->users > 1 || running->was_used;
    if (end->lacked_memory && has_company)
        result_set(&running->result, OUTCOME_BUSY, "it ran out of memory beside other tests: %s",
                   end->result.message);
    bool has_failed = outcome_is_ambiguous(running->result.outcome),
         is_busy = running->result.outcome == OUTCOME_BUSY;
    running->report = (AttemptReport){.end.logged = end->has_log, .facts = end->facts};
    running->report.facts.culprit = -1;
    running->report.facts.in_used_process = running->was_used || (is_busy && end->lacked_memory);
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
             !suite_examine(&running->place, !has_failed, on_examined, running))
        on_examined(NULL, running);
}

void suite_attempt(const AttemptRequest *request, AttemptDone done, void *data)
{
    const Task *task = request->selected->task;
    const Attempt *attempt = request->attempt;
    SuiteTest *test = suite_test_of(task);
    /* A test that is to run alone for lack of memory needs a fresh process as much as a retry does.
     */
    bool is_retry = (!request->is_first || attempt->is_alone) &&
                    attempt->purpose != PURPOSE_COMPANION &&
                    (test->failed_after || (attempt->is_alone && attempt->width == 1));
    SuitePlace place = {
        task, request->settings,
        g_memdup2(request->handles, sizeof(DeviceHandle *) * (size_t)attempt->width),
        attempt->width};
    SuiteWorker *worker = take_worker(&place, request, is_retry);
    bool was_used = false;
    for (guint i = 0; i < worker->history->len && !was_used; i++)
        was_used = worker->history->pdata[i] != task;
    Running *running = g_new(Running, 1);
    *running =
        (Running){place,
                  worker,
                  request->late,
                  is_retry,
                  attempt->purpose == PURPOSE_OWN,
                  .had_company = !attempt->is_alone && request->handles[0]->runners.all.length > 1,
                  .was_used = was_used,
                  .done = done,
                  .data = data};
    SuiteJob job = {task, settings_timeout_ms(request->settings, task), request->log, request->late,
                    .is_last = is_retry};
    test->suite->ops->run(worker, &job, on_job_done, running);
}

static void on_job_apart_done(JobEnd *end, void *data)
{
    Running *running = data;
    running->worker->worker.key = NULL;
    worker_give_back(&running->worker->worker);
    result_copy(&running->result, &end->result);
    running->report.facts = end->facts;
    finish(running);
}

void suite_start_apart(const AttemptRequest *request, AttemptDone done, void *data)
{
    const Task *task = request->selected->task;
    const SuiteOps *ops = suite_test_of(task)->suite->ops;
    SuitePlace place = {task, request->settings, request->handles, request->attempt->width};
    g_autoptr(GPtrArray) plan = g_ptr_array_new();
    g_ptr_array_add(plan, (void *)task);
    Running *running = g_new(Running, 1);
    *running =
        (Running){.worker = ops->start(&place, "suite apart", plan), .done = done, .data = data};
    SuiteJob job = {task, settings_timeout_ms(request->settings, task), .is_last = true};
    ops->run(running->worker, &job, on_job_apart_done, running);
}
