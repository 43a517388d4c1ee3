/* Cordon's end of a GoogleTest process. A test's job lasts from the pause before it to the pause
 * after it. So it includes the set-up of its suite if it is the suite's first test in the process,
 * the teardown if it is the last, and the program's exit if it is the last of all. */
#include "orchestrator/kinds/gtest/gtest.h"

#include "base/text.h"
#include "orchestrator/process/findings.h"

#include <sys/socket.h>
#include <sys/wait.h>

/* Without the library, the default printer's lines must say how a test ended. */
static char *PRINTED[] = {"\\[       OK \\] ", "\\[  SKIPPED \\] ", NULL};
enum { PRINTED_OK = 1, PRINTED_SKIP = 2 };

static const char LACKS_MEMORY[] =
    "(?i)out.?of.?memory|cudaErrorMemoryAllocation|_STATUS_ALLOC_FAILED";
static const char LACKS_DEVICES[] =
    "(?i)^[^ ]* .*(\\b([2-9]|two|four|eight|multi\\w*|several|enough|more than (1|one))\\b.*"
    "(gpu|device)|(gpu|device)s?.?count)";

typedef struct {
    SuiteWorker base;
    GtestProgram *program;
    const PlatformInfo *platform;
    GPtrArray *plan; /* the Tasks in its filter */
    guint next;      /* in the plan: the test of its job, or the one that it waits to run */
    bool is_gated;   /* it waits between tests, and must keep to the plan */
    bool is_sanitized;
    GString *partial;
    GtestEvents events;

    /* The job that it has; `done` is NULL while it has none. */
    SuiteJob job;
    int64_t began_us, took_us;
    JobDone done;
    void *data;
} GtestWorker;

static bool is_last(const GtestWorker *worker)
{
    return worker->next + 1 >= worker->plan->len;
}

static void resume(GtestWorker *worker)
{
    worker->events.is_paused = false;
    if (worker->base.worker.child)
        send(child_channel(worker->base.worker.child)->fd, "\n", 1, MSG_NOSIGNAL);
}

/* `is_own` is false for a failure outside the test, which its retry must then explain. */
static void finish_job(GtestWorker *worker, JobEnd *end, bool is_own)
{
    const Task *task = worker->job.task;
    Result *result = &end->result;
    if (task) {
        /* An experiment asks whether the same failure comes back, not whether an earlier test
         * leaks. */
        GtestTest *test = task->data;
        if (!is_own && worker->job.late.report)
            test->has_failed_outside = true;
        else if (!is_own && !test->has_failed_outside && worker->next && is_last(worker) &&
                 outcome_is_ambiguous(result->outcome))
            result->outcome = OUTCOME_PASS;
        g_ptr_array_add(worker->base.history, (void *)task);
        if (result->outcome != OUTCOME_PASS && result->outcome != OUTCOME_SKIP)
            suite_give_up(&worker->base, is_own && !is_last(worker)
                                             ? worker->plan->pdata[worker->next + 1]
                                             : task);
        else
            suite_note_pass(&worker->base, &worker->job);
        /* The first of several also pays for opening the device. */
        end->facts.own_us = worker->next || is_last(worker) ? MAX(worker->took_us, 1) : 0;
        worker->next++;
    }
    end->lacked_memory = outcome_is_ambiguous(result->outcome) &&
                         g_regex_match_simple(LACKS_MEMORY, result->message, G_REGEX_RAW, 0);
    end->facts.lacked_devices =
        result->outcome == OUTCOME_SKIP && !worker->base.suite->ops->is_plainly_isolated &&
        g_regex_match_simple(LACKS_DEVICES, result->message, G_REGEX_RAW, 0);
    JobDone done = worker->done;
    worker->done = NULL;
    done(end, worker->data);
    result_clear(result);
}

static void add_output(const Ending *ending, JobEnd *end)
{
    end->has_log = ending->tail;
    if (ending->tail && outcome_is_ambiguous(end->result.outcome))
        result_add_detail(&end->result, "%s", ending->tail);
}

static void on_job_end(const Ending *ending, void *data)
{
    GtestWorker *worker = data;
    JobEnd end = {0};
    gtest_events_judge(&worker->events, ending->tail, &end.result);
    bool is_own = outcome_is_ambiguous(end.result.outcome) || !worker->events.teardown.outcome;
    if (!is_own)
        result_copy(&end.result, &worker->events.teardown);
    /* A sanitizer reports in its own time, so its finding may be of an earlier test. */
    is_own &= !findings_apply(ending->sanitizer_report, &end.result);
    add_output(ending, &end);
    finish_job(worker, &end, is_own);
}

static bool is_job_over(const GtestWorker *worker)
{
    const GtestEvents *events = &worker->events;
    if (events->stage != TEST_ENDED)
        return false;
    /* Nothing more can be learnt on a device that has faulted, except from a sanitizer. */
    if (events->fault && !(worker->is_sanitized && is_last(worker)))
        return true;
    if (!worker->is_gated || is_last(worker))
        return false;
    const char *next = gtest_listed_of(worker->plan->pdata[worker->next + 1])->name;
    return !events->suite ||
           (g_str_has_prefix(next, events->suite) && next[strlen(events->suite)] == '.');
}

static void on_line(GString *line, void *data)
{
    GtestWorker *worker = data;
    GtestEvents *events = &worker->events;
    bool was_running = events->stage == TEST_RUNNING;
    gtest_events_add(events, line->str);
    if (!was_running && events->stage == TEST_RUNNING)
        worker->began_us = g_get_monotonic_time();
    else if (was_running)
        worker->took_us = g_get_monotonic_time() - worker->began_us;
    Child *child = worker->base.worker.child;
    if (worker->is_gated && events->has_run_others) {
        child_stop(child, STOP_CANCELLED);
    } else if (events->is_paused && is_job_over(worker)) {
        worker_end_job(&worker->base.worker);
    } else if (events->is_paused) {
        /* Tests that run together each get the time limit. */
        if (!worker->job.task)
            child_set_timeout(child, worker->job.timeout_ms);
        resume(worker);
    }
}

static void on_written(const char *bytes, size_t size, void *data)
{
    text_split_lines(((GtestWorker *)data)->partial, bytes, size, on_line, data);
}

/* Sets a failure if the process has ended badly, and says `when`. */
static bool explain_end(const GtestWorker *worker, const Ending *ending, StopReason reason,
                        const char *when, Result *result)
{
    const GtestEvents *events = &worker->events;
    int status = ending->wait_status;
    if (child_explain_end(ending, reason, worker->job.timeout_ms, result)) {
        if (result->outcome == OUTCOME_TIMEOUT)
            result_set(result, OUTCOME_TIMEOUT, "%s%s", result->message, when);
        return true;
    }
    /* A program that ignores the filter may fail for other tests' sake. */
    if (events->has_finished == events->has_begun &&
        (!status || (status == W_EXITCODE(1, 0) && events->has_failed_others)))
        return false;
    g_autofree char *how = text_wait_status(status);
    g_autofree char *summary =
        ending->tail ? text_find("SUMMARY: \\K\\w+Sanitizer: .*", ending->tail) : NULL;
    const char *cause = summary ? summary : events->stage == TEST_RUNNING ? events->message : NULL;
    result_set(result, OUTCOME_CRASH, "the program %s%s%s%s", how,
               *when || status ? when : " in the middle of the test", cause ? ": " : "",
               cause ? cause : "");
    platform_explain_abort(worker->platform, status, ending->tail, result);
    return true;
}

/* For a test that has ended: sets a failure if the program fails outside it. */
static bool explain_teardown(const GtestWorker *worker, const Ending *ending, StopReason reason,
                             Result *result)
{
    if (reason == STOP_CANCELLED || !worker->events.teardown.outcome)
        return explain_end(worker, ending, reason, " after the test", result);
    result_copy(result, &worker->events.teardown);
    return true;
}

static void judge_unbegun(const GtestWorker *worker, const Ending *ending, StopReason reason,
                          Result *result)
{
    const GtestEvents *events = &worker->events;
    const char *said =
        events->setup_failure || !ending->wait_status ? events->setup_failure : events->setup_skip;
    if (said && !reason)
        result_set(result, OUTCOME_CRASH, "%s, in its set-up", said);
    else if (events->has_run_others && events->has_finished && !reason)
        result_set(result, OUTCOME_TASK_ERROR,
                   "the program lists it, but runs other tests in its place");
    else if (!explain_end(worker, ending, reason, " before the test began", result))
        result_set(result, OUTCOME_SKIP, "%s",
                   events->setup_skip ? events->setup_skip
                                      : "the program exited with status 0 without running it");
}

static void judge_without_hook(const GtestWorker *worker, const Ending *ending, StopReason reason,
                               Result *result)
{
    g_autofree char *failure =
        ending->tail ? text_find("(?m)^.*: Failure\n.*", ending->tail) : NULL;
    if (failure && ending->wait_status == W_EXITCODE(1, 0) && !reason)
        result_set(result, OUTCOME_MISMATCH, "%s", g_strdelimit(failure, "\n", ' '));
    else if (explain_end(worker, ending, reason, "", result))
        return;
    else if (ending->matched & PRINTED_OK)
        result->outcome = OUTCOME_PASS;
    else if (ending->matched & PRINTED_SKIP)
        result_set(result, OUTCOME_SKIP, "GTEST_SKIP");
    else
        result_set(result, OUTCOME_CRASH,
                   "the program exited with status 0, but did not print that the test passed");
}

/* Returns whether the result is the test's own. */
static bool judge_end(GtestWorker *worker, const Ending *ending, StopReason reason, Result *result)
{
    const GtestEvents *events = &worker->events;
    if (!worker->program->has_hook) {
        judge_without_hook(worker, ending, reason, result);
    } else if (worker->is_gated && events->has_run_others) {
        worker->program->is_unruly = true;
        result_set(result, OUTCOME_INTERRUPTED,
                   "the program chooses or orders its own tests, so each now gets a process");
        return false;
    } else if (events->stage == TEST_AWAITED) {
        judge_unbegun(worker, ending, reason, result);
    } else if (events->stage == TEST_RUNNING) {
        explain_end(worker, ending, reason, "", result);
    } else {
        gtest_events_judge(events, ending->tail, result);
        return outcome_is_ambiguous(result->outcome) ||
               !explain_teardown(worker, ending, reason, result);
    }
    return true;
}

/* Some of the tests of a process may fail without the others, which says nothing of its end. */
static void judge_together(const GtestWorker *worker, const Ending *ending, StopReason reason,
                           Result *result)
{
    const GtestEvents *events = &worker->events;
    bool is_telling =
        reason == STOP_CANCELLED || (events->is_after_test && !events->has_failed_others);
    if (!is_telling || !explain_teardown(worker, ending, reason, result))
        result->outcome = OUTCOME_PASS;
}

static void on_end(const Ending *ending, StopReason reason, void *data)
{
    GtestWorker *worker = data;
    suite_worker_leave(&worker->base);
    g_queue_remove(&worker->program->workers, worker);
    if (reason == STOP_CANCELLED && !(worker->is_gated && worker->events.has_run_others))
        suite_withdraw_unchecked(&worker->base);
    if (!worker->done) {
        if (worker->next < worker->plan->len)
            suite_give_up(&worker->base, worker->plan->pdata[worker->next]);
        return;
    }
    JobEnd end = {.facts.is_stuck = ending->stuck};
    bool is_own = true;
    if (worker->job.task)
        is_own = judge_end(worker, ending, reason, &end.result);
    else
        judge_together(worker, ending, reason, &end.result);
    is_own &= !findings_apply(ending->sanitizer_report, &end.result);
    if (end.result.outcome == OUTCOME_NONE)
        result_set(&end.result, OUTCOME_CRASH, "the program ended without the test's result");
    add_output(ending, &end);
    /* No caller of run_together has the worker to give back. */
    if (!worker->job.task)
        worker_give_back(&worker->base.worker);
    finish_job(worker, &end, is_own);
}

static void clear(void *data)
{
    GtestWorker *worker = data;
    suite_worker_clear(&worker->base);
    g_ptr_array_unref(worker->plan);
    g_string_free(worker->partial, TRUE);
    gtest_events_clear(&worker->events);
}

static GtestWorker *start_process(const SuitePlace *place, const char *key, Task *const *tests,
                                  guint count)
{
    static const WorkerType TYPE = {
        .on_end = on_end, .on_job_end = on_job_end, .clear = clear, .on_written = on_written};
    GtestProgram *program = gtest_program_of(place->task);
    GtestWorker *worker = g_new(GtestWorker, 1);
    *worker = (GtestWorker){.program = program,
                            .platform = place->handles[0]->inventory->platform,
                            .plan = g_ptr_array_sized_new(count),
                            .is_sanitized = place->settings->selection.sanitizer,
                            .partial = g_string_new(NULL)};
    for (guint i = 0; i < count; i++)
        g_ptr_array_add(worker->plan, tests[i]);
    g_auto(GStrv) argv = gtest_argv(program, tests, count);
    g_auto(GStrv) environment = gtest_environment(place);
    g_autofree char *temporary_name = spawn_new_temporary_name();
    suite_worker_start(&worker->base, place, &TYPE, key,
                       &(Spawn){argv, environment, program->directory,
                                .patterns = program->has_hook ? NULL : PRINTED,
                                .sanitizer = (char *)place->settings->selection.sanitizer,
                                .explains_timeout = true, .needs_port = true,
                                .temporary_name = temporary_name});
    g_queue_push_tail(&program->workers, worker);
    return worker;
}

static SuiteWorker *start(const SuitePlace *place, const char *key, const GPtrArray *plan)
{
    const GtestProgram *program = gtest_program_of(place->task);
    guint count = 1;
    for (; program->has_hook && !program->is_unruly && count < plan->len; count++) {
        const ListedTest *next = gtest_listed_of(plan->pdata[count]),
                         *last = gtest_listed_of(plan->pdata[count - 1]);
        if (next <= last || next->segment != last->segment)
            break;
    }
    GtestWorker *worker = start_process(place, key, (Task **)plan->pdata, count);
    worker->is_gated = count > 1;
    return &worker->base;
}

static void run(SuiteWorker *base, const SuiteJob *job, JobDone done, void *data)
{
    GtestWorker *worker = (GtestWorker *)base;
    g_assert(!worker->done && (!job->task || worker->plan->pdata[worker->next] == job->task));
    worker->job = *job;
    worker->took_us = 0;
    worker->done = done;
    worker->data = data;
    gtest_events_await(&worker->events, job->task ? gtest_listed_of(job->task)->name : NULL);
    if (job->log)
        child_set_log(base->worker.child, job->log);
    child_set_timeout(base->worker.child, job->timeout_ms);
    if (worker->events.is_paused)
        resume(worker);
}

/* A worker cannot stop early, so all that is left of its plan must still be claimed for it. */
static guint rate(const SuiteWorker *base, const AttemptRequest *request, bool is_retry)
{
    const GtestWorker *worker = (const GtestWorker *)base;
    return worker->plan->pdata[worker->next] == request->selected->task &&
           worker->plan->len - worker->next - 1 <= (guint)request->attempt->followers;
}

void gtest_abandon_workers(const AttemptRequest *request)
{
    const Task *task = request->selected->task;
    for (const GList *link = gtest_program_of(task)->workers.head; link; link = link->next) {
        GtestWorker *worker = link->data;
        Worker *pooled = &worker->base.worker;
        if (pooled->holders || worker->platform != request->selected->platform ||
            worker->next == worker->plan->len || worker->plan->pdata[worker->next] != task)
            continue;
        if (pooled->key && rate(&worker->base, request, false) &&
            worker->base.width == request->attempt->width &&
            memcmp(worker->base.handles, request->handles,
                   sizeof(DeviceHandle *) * (size_t)worker->base.width) == 0)
            continue;
        worker_take(pooled);
        suite_give_up(&worker->base, task);
        worker_give_back(pooled);
    }
}

static void run_together(const SuitePlace *place, Task *const *tests, guint count, JobDone done,
                         void *data)
{
    int64_t timeout_ms = 0;
    for (guint i = 0; i < count; i++)
        timeout_ms = MAX(timeout_ms, settings_timeout_ms(place->settings, tests[i]));
    GtestWorker *worker = start_process(place, NULL, tests, count);
    run(&worker->base, &(SuiteJob){.timeout_ms = timeout_ms}, done, data);
}

/* A test may need the earlier tests of its own test suite. It seldom needs those of others, and a
 * program may have hours of them, so only the last few seconds are tried. */
static guint find_first_needed(const Task *task)
{
    enum { OTHER_SUITES_US = 2000 * 1000, UNTIMED_US = 5000 };
    const GPtrArray *tests = suite_test_of(task)->suite->tests;
    const ListedTest *own = gtest_listed_of(task);
    guint first = suite_test_of(task)->position;
    if (!gtest_program_of(task)->has_hook || gtest_program_of(task)->is_unruly)
        return first;
    for (int64_t total_us = 0; first; first--) {
        const Task *earlier = tests->pdata[first - 1];
        int64_t took_us = suite_test_of(earlier)->took_us;
        total_us += gtest_listed_of(earlier)->suite == own->suite ? 0
                    : took_us                                     ? took_us
                                                                  : UNTIMED_US;
        if (gtest_listed_of(earlier)->segment != own->segment || total_us > OTHER_SUITES_US)
            break;
    }
    return first;
}

const SuiteOps GTEST_OPS = {"a plain run", "program", false,        rate,
                            start,         run,       run_together, find_first_needed};
const SuiteOps GTEST_CTEST_OPS = {"CTest", "program", true, rate, start, run, run_together};
