/* Rechecks tests that passed in a process which did not end well, or was not allowed to end. They
 * run again together. If the process then fails outside them, as it does when a leak checker or a
 * sanitizer finds something, they are bisected, and each test that brings that about alone is
 * failed.
 *
 * A recheck is part of a later attempt, whose device has passed a probe since the failure. */
#include "orchestrator/kinds/suite/suite.h"

/* Tests of a recheck that are to run together. */
typedef struct Range {
    guint from, to;
    struct Range *whole; /* of which this is a half, or NULL */
    Result failure;      /* its outcome is NONE unless they have failed together */
    int halves;          /* how many of its halves have begun */
    bool is_explained;   /* one of its tests has been failed */
} Range;

typedef struct {
    const Task *heir;
    GArray *passed;         /* PassedTest */
    AttemptRequest request; /* the heir's, with copies of its `handles` and `log` */
    Range *range;
    const Task *culprit; /* the first that was found, or NULL */
    bool is_cancelled;
    AttemptDone done;
    void *data;
} Recheck;

void suite_note_pass(SuiteWorker *worker, const SuiteJob *job)
{
    if (!job->late.report)
        return;
    if (!worker->passed)
        worker->passed = g_array_new(FALSE, FALSE, sizeof(PassedTest));
    g_array_append_val(worker->passed, ((PassedTest){job->task, job->late}));
}

void suite_give_up(SuiteWorker *worker, const Task *heir)
{
    worker->worker.key = NULL;
    if (worker->passed)
        g_array_append_val(worker->suite->rechecks,
                           ((DueRecheck){heir, worker->handles[0]->inventory->platform,
                                         g_steal_pointer(&worker->passed)}));
}

static void withdraw(const GArray *passed, const DeviceHandle *handle)
{
    Result result = {OUTCOME_INTERRUPTED,
                     "the run was stopped before the test's process had ended"};
    for (guint i = 0; i < passed->len; i++) {
        const LateFailure *late = &g_array_index(passed, PassedTest, i).late;
        late->report(&result, handle, late->data);
    }
}

void suite_withdraw_unchecked(SuiteWorker *worker)
{
    GArray *rechecks = worker->suite->rechecks;
    for (guint i = 0; i < rechecks->len; i++)
        withdraw(g_array_index(rechecks, DueRecheck, i).passed, worker->handles[0]);
    g_array_set_size(rechecks, 0);
    if (worker->passed)
        withdraw(worker->passed, worker->handles[0]);
    g_clear_pointer(&worker->passed, g_array_unref);
}

static void recheck_free(Recheck *recheck)
{
    g_array_unref(recheck->passed);
    g_free((void *)recheck->request.handles);
    g_free((void *)recheck->request.log);
    g_free(recheck);
}

/* If the heir was the last test of that process, it has been charged with the failure so far. */
static void on_attempt_done(AttemptReport *report, void *data)
{
    Recheck *recheck = data;
    Outcome outcome = report->end.result->outcome;
    g_autofree char *excuse = NULL;
    if (recheck->culprit && (outcome == OUTCOME_PASS || outcome == OUTCOME_SKIP) &&
        suite_test_of(recheck->heir)->failed_after) {
        report->excuse = excuse = g_strdup_printf(
            "its process failed after it, but %s was the cause", recheck->culprit->name);
        report->facts.excuses_failures = true;
    }
    recheck->done(report, recheck->data);
    recheck_free(recheck);
}

static void fail_last_test(Recheck *recheck, Range *range)
{
    const PassedTest *test = &g_array_index(recheck->passed, PassedTest, range->to - 1);
    Result *failure = &range->failure;
    if (range->to - range->from > 1)
        result_set(failure, failure->outcome, "%s, but only if the %u tests from %s run together",
                   failure->message, range->to - range->from,
                   g_array_index(recheck->passed, PassedTest, range->from).task->name);
    test->late.report(failure, recheck->request.handles[0], test->late.data);
    recheck->culprit = recheck->culprit ? recheck->culprit : test->task;
    range->is_explained = true;
}

static void on_ran(JobEnd *end, void *data);

static void enter(Recheck *recheck, guint from, guint to)
{
    recheck->range = g_memdup2(&(Range){from, to, recheck->range}, sizeof(Range));
    g_autofree Task **tests = g_new(Task *, to - from);
    for (guint i = from; i < to; i++)
        tests[i - from] = (Task *)g_array_index(recheck->passed, PassedTest, i).task;
    const AttemptRequest *request = &recheck->request;
    suite_test_of(recheck->heir)
        ->suite->ops->run_together(&(SuitePlace){recheck->heir, request->settings, request->handles,
                                                 request->attempt->width},
                                   tests, to - from, on_ran, recheck);
}

/* Enters the next half of a range that has failed, or else leaves the range. */
static void advance(Recheck *recheck)
{
    for (Range *range; (range = recheck->range); g_free(range)) {
        bool has_failed = range->failure.outcome && !recheck->is_cancelled;
        guint middle = (range->from + range->to) / 2;
        if (has_failed && middle > range->from && range->halves < 2) {
            bool is_first = !range->halves++;
            enter(recheck, is_first ? range->from : middle, is_first ? middle : range->to);
            return;
        }
        if (has_failed && !range->is_explained)
            fail_last_test(recheck, range);
        if ((recheck->range = range->whole))
            range->whole->is_explained |= range->is_explained;
        result_clear(&range->failure);
    }
    if (recheck->is_cancelled)
        withdraw(recheck->passed, recheck->request.handles[0]);
    SuiteTest *heir = suite_test_of(recheck->heir);
    heir->was_examined |= recheck->culprit && heir->failed_after;
    suite_attempt(&recheck->request, on_attempt_done, recheck);
}

static void on_ran(JobEnd *end, void *data)
{
    Recheck *recheck = data;
    if (outcome_is_ambiguous(end->result.outcome))
        result_copy(&recheck->range->failure, &end->result);
    else
        recheck->is_cancelled |= end->result.outcome != OUTCOME_PASS;
    advance(recheck);
}

void suite_start(const AttemptRequest *request, AttemptDone done, void *data)
{
    GArray *rechecks = suite_test_of(request->selected->task)->suite->rechecks;
    for (guint i = 0; i < rechecks->len; i++) {
        const DueRecheck *due = &g_array_index(rechecks, DueRecheck, i);
        if (due->heir != request->selected->task || due->platform != request->selected->platform)
            continue;
        Recheck *recheck = g_new(Recheck, 1);
        *recheck =
            (Recheck){due->heir, g_array_ref(due->passed), *request, .done = done, .data = data};
        g_array_remove_index_fast(rechecks, i);
        recheck->request.handles =
            g_memdup2(request->handles, sizeof(DeviceHandle *) * (size_t)request->attempt->width);
        recheck->request.log = g_strdup(request->log);
        enter(recheck, 0, recheck->passed->len);
        return;
    }
    suite_attempt(request, done, data);
}
