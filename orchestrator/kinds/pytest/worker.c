/* Cordon's end of a pytest worker. runner/pytest/cordon_worker.py describes the messages. The child
 * is `cordon-runner fork`, which stands in for the server's fork. */
#include "orchestrator/kinds/pytest/pytest.h"

#include "base/text.h"
#include "orchestrator/process/findings.h"

#include <sys/wait.h>

/* A suite's imports, and the teardown of its session, are no part of any test's time limit. */
enum { SESSION_TIMEOUT_MS = 30 * 60 * 1000, MOST_FRAMES = 20 };

/* A fresh worker costs a second or more. Once this many retries have merely failed again, the suite
 * is plainly broken, and the remaining retries share a worker. */
enum { MOST_FRUITLESS_RETRIES = 8 };

typedef struct {
    SuiteWorker base;
    PytestSuite *suite;
    const PlatformInfo *platform;
    int64_t first_bytes; /* its memory after its first job */
    char *trace;         /* the Python stack that it left as it died, or NULL */
    Result start_error;  /* why it has no fork */
    bool is_listing, poisons, shares_device;
    bool is_sanitized; /* so it is no fork, for a sanitizer follows only the processes that it
                          starts */

    /* The job that it has; `done` is NULL while it has none. */
    SuiteJob job;
    char *log;
    json_t *answer;
    Result late_failure; /* after its answer, in a job that lasts until the process has ended */
    JobDone done;
    void *data;
} PytestWorker;

static void on_server(const Once *server, void *data)
{
    PytestWorker *worker = data;
    Child *child = worker->base.worker.child;
    bool is_up = server->result.outcome == OUTCOME_PASS;
    g_auto(Fd) fork = is_up && child ? python_connect(server->value) : -1;
    if (!is_up)
        result_copy(&worker->start_error, &server->result);
    else if (fork < 0)
        result_set(&worker->start_error, OUTCOME_BUSY, "Python's fork server has ended");
    if (fork >= 0)
        channel_send(child_channel(child), json_object(), &fork, 1);
    else if (child)
        child_dismiss(child);
    python_release(server->value);
    worker_give_back(&worker->base.worker);
}

static void send_arguments(const PytestWorker *worker)
{
    const PytestSuite *suite = worker->suite;
    json_t *message = json_pack("{so sb sb}", "arguments", json_from_strv(suite->arguments),
                                "poison", worker->poisons, "shares", worker->shares_device);
    if (worker->is_listing)
        json_object_update_new(message,
                               json_pack("{so so}", "preloads", json_text(suite->kept_imports),
                                         "imports", json_text(suite->new_imports)));
    channel_send(child_channel(worker->base.worker.child), message, NULL, 0);
}

static void send_job(const PytestWorker *worker)
{
    json_t *job =
        pytest_of(worker->job.task)->job == JOB_COVERAGE
            ? json_pack("{sb}", "coverage", true)
            : json_pack("{so}", "test",
                        json_text(worker->job.task->name + worker->job.task->prefix_length));
    child_set_timeout(worker->base.worker.child, worker->job.timeout_ms);
    channel_send(child_channel(worker->base.worker.child), job, NULL, 0);
}

static void finish_job(PytestWorker *worker, JobEnd *end, const char *sanitizer_report)
{
    g_autoptr(json_t) answer = g_steal_pointer(&worker->answer);
    JobDone done = worker->done;
    worker->done = NULL;
    g_ptr_array_add(worker->base.history, (void *)worker->job.task);
    int64_t bytes = json_get_int(answer, "bytes");
    worker->first_bytes = worker->first_bytes ? worker->first_bytes : bytes;
    if (json_get_bool(answer, "is_broken") ||
        bytes - worker->first_bytes > worker->suite->worker_bytes)
        worker->base.worker.key = NULL;
    if (answer)
        json_get_result(answer, &end->result);
    if (worker->late_failure.outcome && !outcome_is_ambiguous(end->result.outcome))
        result_copy(&end->result, &worker->late_failure);
    /* A sanitizer reports in its own time, so its finding may be of an earlier test. */
    end->has_finding = findings_apply(sanitizer_report, &end->result);
    if (end->has_finding)
        suite_give_up(&worker->base, worker->job.task);
    else if (worker->is_sanitized &&
             (end->result.outcome == OUTCOME_PASS || end->result.outcome == OUTCOME_SKIP))
        suite_note_pass(&worker->base, &worker->job);
    end->lacked_memory = json_get_bool(answer, "lacked_memory");
    end->facts.lacked_devices = json_get_bool(answer, "lacked_devices");
    end->facts.passed_on_rerun = json_get_bool(answer, "passed_on_rerun");
    end->facts.own_us = json_get_int(answer, "own_us");
    done(end, worker->data);
    result_clear(&end->result);
}

static void on_job_end(const Ending *ending, void *data)
{
    finish_job(data, &(JobEnd){.has_log = ending->tail}, ending->sanitizer_report);
}

static bool ends_its_file(const Task *task)
{
    const SuiteTest *test = suite_test_of(task);
    const GPtrArray *tests = test->suite->tests;
    return test->position + 1 == tests->len ||
           ((const Task *)tests->pdata[test->position + 1])->batch != task->batch;
}

static void take_answer(PytestWorker *worker, json_t *answer)
{
    worker->answer = json_incref(answer);
    const SuiteJob *job = &worker->job;
    if (worker->is_sanitized && (job->is_last || json_get_bool(answer, "is_broken") ||
                                 (job->late.report && ends_its_file(job->task)))) {
        /* A sanitizer's report is sure to be whole only once the process has ended. */
        child_set_log(worker->base.worker.child, worker->log);
        child_dismiss(worker->base.worker.child);
        child_set_timeout(worker->base.worker.child, SESSION_TIMEOUT_MS);
    } else if (worker->is_sanitized || (worker->log && json_get_bool(answer, "has_log"))) {
        /* A log costs a round trip to the supervisor, which a quick test that passes cannot afford.
         */
        child_set_log(worker->base.worker.child, worker->log);
        worker_end_job(&worker->base.worker);
    } else {
        child_set_timeout(worker->base.worker.child, 0);
        finish_job(worker, &(JobEnd){0}, NULL);
    }
}

static void report_late(PytestWorker *worker, const Result *result)
{
    if (worker->answer)
        result_copy(&worker->late_failure, result);
    else if (worker->base.late.report)
        worker->base.late.report(result, worker->base.handles[0], worker->base.late.data);
}

static void on_message(const json_t *message, void *data)
{
    PytestWorker *worker = data;
    if (json_get_bool(message, "forked")) {
        send_arguments(worker);
    } else if (json_get_bool(message, "ready")) {
        worker->base.worker.is_ready = true;
        if (worker->done)
            send_job(worker);
    } else if (json_object_get(message, "listing")) {
        json_decref(worker->suite->listing);
        worker->suite->listing = json_incref(json_object_get(message, "listing"));
        worker->base.worker.key = NULL;
        finish_job(worker, &(JobEnd){.result.outcome = OUTCOME_PASS}, NULL);
    } else if (json_object_get(message, "result") && worker->done && !worker->answer) {
        take_answer(worker, json_object_get(message, "result"));
    } else if (json_object_get(message, "late")) {
        g_auto(Result) result = {0};
        json_get_result(json_object_get(message, "late"), &result);
        report_late(worker, &result);
    } else if (json_get_text(message, "trace") && !worker->trace) {
        worker->trace = g_strdup(json_get_text(message, "trace"));
    }
}

/* faulthandler lists the latest call first. pytest's own frames say nothing of the test. */
static void add_stack(const char *trace, Result *result)
{
    g_auto(GStrv) lines = g_strsplit(trace ? trace : "", "\n", 0);
    int frames = 0;
    for (char **line = lines; *line && frames < MOST_FRAMES; line++) {
        if (!g_str_has_prefix(*line, "  File \"") ||
            g_regex_match_simple("/(_pytest|pluggy|share/cordon)/|\"<frozen ", *line, G_REGEX_RAW,
                                 0))
            continue;
        if (!frames++)
            result_add_detail(result, "Python stack, latest call first:");
        result_add_detail(result, "%s", *line);
    }
}

static void explain_death(const PytestWorker *worker, const Ending *ending, StopReason reason,
                          Result *result)
{
    bool is_ready = worker->base.worker.is_ready;
    int status = ending->wait_status;
    g_autofree char *how = text_wait_status(status);
    if (worker->start_error.outcome)
        result_copy(result, &worker->start_error);
    else if (child_explain_end(ending, reason,
                               is_ready ? worker->job.timeout_ms : SESSION_TIMEOUT_MS, result))
        ;
    else if (is_ready)
        result_set(result, OUTCOME_CRASH, "Python %s", how);
    else
        /* pytest's own exit is a mistake in its arguments or configuration, which no retry mends.
         */
        result_set(result,
                   WIFEXITED(status) && worker->is_listing ? OUTCOME_TASK_ERROR : OUTCOME_CRASH,
                   "pytest %s before it had collected the tests", how);
    platform_explain_abort(worker->platform, status, ending->tail, result);
    add_stack(worker->trace, result);
    if (ending->tail && (!is_ready || !result->detail))
        result_add_detail(result, "%s", ending->tail);
}

static void check_session_end(PytestWorker *worker, const Ending *ending, StopReason reason)
{
    int status = ending->wait_status;
    if (reason != STOP_DEADLINE && (reason || !WIFEXITED(status) || !WEXITSTATUS(status)))
        return;
    g_autofree char *how = reason ? g_strdup("hung") : text_wait_status(status);
    g_auto(Result) result = {0};
    result_set(&result, OUTCOME_CRASH, "after this test, pytest %s as it ended its session", how);
    add_stack(worker->trace, &result);
    if (ending->tail)
        result_add_detail(&result, "%s", ending->tail);
    report_late(worker, &result);
}

static void on_end(const Ending *ending, StopReason reason, void *data)
{
    PytestWorker *worker = data;
    suite_worker_leave(&worker->base);
    bool lacks_report = worker->is_sanitized && reason == STOP_CANCELLED;
    if (lacks_report)
        suite_withdraw_unchecked(&worker->base);
    g_auto(Result) finding = {0};
    if (worker->done) {
        JobEnd end = {.facts.is_stuck = ending->stuck, .has_log = worker->answer && ending->tail};
        if (lacks_report)
            g_clear_pointer(&worker->answer, json_decref);
        if (worker->answer)
            check_session_end(worker, ending, reason);
        else
            explain_death(worker, ending, reason, &end.result);
        finish_job(worker, &end, ending->sanitizer_report);
    } else if (findings_apply(ending->sanitizer_report, &finding)) {
        report_late(worker, &finding);
    } else {
        check_session_end(worker, ending, reason);
    }
}

static void clear(void *data)
{
    PytestWorker *worker = data;
    suite_worker_clear(&worker->base);
    g_free(worker->trace);
    g_free(worker->log);
    json_decref(worker->answer);
    result_clear(&worker->start_error);
    result_clear(&worker->late_failure);
}

static SuiteWorker *start(const SuitePlace *place, const char *key, const GPtrArray *plan)
{
    static const WorkerType TYPE = {on_message, on_end, on_job_end, clear,
                                    .dismissal_ms = SESSION_TIMEOUT_MS};
    PytestSuite *suite = pytest_suite_of(place->task);
    DeviceHandle *const *handles = place->handles;
    PytestWorker *worker = g_new(PytestWorker, 1);
    *worker = (PytestWorker){.suite = suite,
                             .platform = handles[0]->inventory->platform,
                             .poisons = place->settings->poisons,
                             .shares_device =
                                 place->settings->per_device != 1 && !place->task->runs_alone,
                             .is_listing = pytest_of(place->task)->job == JOB_LISTING};
    const char *sanitizer = place->settings->selection.sanitizer;
    worker->is_sanitized = sanitizer;
    g_autofree char *script =
        g_build_filename(files_prefix(), "share/cordon/cordon_pytest.py", NULL);
    char *unforked[] = {
        (char *)python_program(place->task), "-u", script, "--worker", "", suite->bytecode, NULL};
    g_auto(GStrv) argv = sanitizer ? g_strdupv(unforked) : children_runner_argv("fork", NULL);
    handles[0]->task_name = "pytest";
    g_auto(GStrv) own = pytest_environment(place->task),
                  environment = handle_environment(handles, place->width, own, false);
    /* TMPDIR stays as it is, because Inductor and others keep their JIT caches there. */
    suite_worker_start(&worker->base, place, &TYPE, key,
                       &(Spawn){argv, environment, suite->directory, .sanitizer = (char *)sanitizer,
                                .explains_timeout = sanitizer, .needs_port = true});
    child_set_timeout(worker->base.worker.child, SESSION_TIMEOUT_MS);
    if (sanitizer)
        return &worker->base;
    /* This second hold lasts until the server has answered. */
    worker->base.worker.holders++;
    pytest_acquire_server(place->task, on_server, worker);
    return &worker->base;
}

static void run(SuiteWorker *base, const SuiteJob *job, JobDone done, void *data)
{
    PytestWorker *worker = (PytestWorker *)base;
    g_assert(worker->base.worker.holders && worker->base.worker.child && !worker->done);
    worker->job = *job;
    g_free(worker->log);
    worker->log = g_strdup(job->log);
    worker->done = done;
    worker->data = data;
    if (worker->base.worker.is_ready)
        send_job(worker);
}

static guint rate(const SuiteWorker *worker, const AttemptRequest *request, bool is_retry)
{
    const Task *task = request->selected->task;
    const SuiteTest *test = suite_test_of(task);
    const Task *last = worker->history->pdata[worker->history->len - 1];
    guint position = suite_test_of(last)->position;
    if (task->uses_where && !g_strv_equal((const char *const *)last->environment,
                                          (const char *const *)task->environment))
        return 0;
    if (!is_retry)
        return last->batch == task->batch && position < test->position ? position + 2 : 1;
    /* The search for a collision compares runs that differ in nothing but their company. */
    if (last == task && worker->history->pdata[0] == task && test->was_examined)
        return 2;
    return test->suite->fruitless_retries >= MOST_FRUITLESS_RETRIES && !test->was_examined &&
           last != task;
}

/* Tests that run together to show whether a sanitizer finds something in them. */
typedef struct {
    SuiteWorker *worker;
    const Settings *settings;
    GPtrArray *tests;
    guint next;
    JobDone done;
    void *data;
} Together;

static void run_next(JobEnd *end, void *data)
{
    Together *together = data;
    Worker *worker = &together->worker->worker;
    if (worker->key) {
        const Task *task = together->tests->pdata[together->next++];
        SuiteJob job = {task, settings_timeout_ms(together->settings, task),
                        .is_last = together->next == together->tests->len};
        run(together->worker, &job, run_next, together);
        return;
    }
    worker_give_back(worker);
    if (!end->has_finding && end->result.outcome != OUTCOME_INTERRUPTED)
        end->result.outcome = OUTCOME_PASS;
    together->done(end, together->data);
    g_ptr_array_unref(together->tests);
    g_free(together);
}

static void run_together(const SuitePlace *place, Task *const *tests, guint count, JobDone done,
                         void *data)
{
    Together *together = g_new(Together, 1);
    *together = (Together){
        .settings = place->settings, .tests = g_ptr_array_new(), .done = done, .data = data};
    for (guint i = 0; i < count; i++)
        g_ptr_array_add(together->tests, tests[i]);
    together->worker = start(place, "suite together", together->tests);
    run_next(&(JobEnd){0}, together);
}

const SuiteOps PYTEST_OPS = {"plain pytest", "file", false, rate, start, run, run_together};
