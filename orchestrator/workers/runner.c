#include "orchestrator/workers/runner.h"

#include "base/clock.h"
#include "base/text.h"
#include "orchestrator/process/findings.h"

#include <sys/wait.h>

struct Runner {
    Worker worker;
    RunnerDone done; /* NULL while it has no job */
    void (*gather)(const json_t *part, void *data);
    void (*vacate)(void *data);
    void *data;
    int64_t timeout_ms;
    int64_t turn_began_ms; /* when it last switched between the candidate and the baseline */
    int64_t left_ms;       /* how much of the timeout the candidate had left at that moment */
    bool in_baseline;
    bool times_each_case; /* the timeout is for each case, not for them all */
    bool was_repeated;
    int attempts; /* how many jobs with a task's kernels it has been given */
    json_t *cases;
    int wait_status; /* of a checker's device worker, if that died; or 0 */
    char *case_name;
    char *circumstance; /* of the case's current run, if that is not the plain one; or NULL */
    char *profiler;     /* the name of the profiler that it has begun to run, or NULL */
    Result record;      /* the result that it has reported for its job */
};

/* The candidate's clock stops while the baseline runs, which gets a whole timeout of its own. */
static void change_turn(Runner *runner, bool to_baseline)
{
    int64_t now_ms = clock_now_ms();
    runner->left_ms -= runner->in_baseline ? 0 : now_ms - runner->turn_began_ms;
    runner->turn_began_ms = now_ms;
    runner->in_baseline = to_baseline;
    if (runner->timeout_ms)
        child_set_timeout(runner->worker.child,
                          to_baseline ? runner->timeout_ms : MAX(runner->left_ms, 1));
}

static void on_message(const json_t *message, void *data)
{
    Runner *runner = data;
    runner->worker.is_ready |= json_get_bool(message, "open");
    runner->worker.is_ready &= !json_get_bool(message, "unopened");
    if (json_get_text(message, "case")) {
        g_free(runner->case_name);
        runner->case_name = g_strdup(json_get_text(message, "case"));
    }
    if (json_get_text(message, "case") || json_object_get(message, "circumstance")) {
        g_free(runner->circumstance);
        runner->circumstance = g_strdup(json_get_text(message, "circumstance"));
        if (runner->times_each_case)
            child_set_timeout(runner->worker.child, runner->timeout_ms);
    }
    if (json_object_get(message, "case_end")) {
        runner->cases = runner->cases ? runner->cases : json_object();
        json_object_set(runner->cases, runner->case_name, json_object_get(message, "case_end"));
    }
    if (!runner->profiler)
        runner->profiler = g_strdup(json_get_text(message, "under"));
    if (json_object_get(message, "baseline"))
        change_turn(runner, json_get_bool(message, "baseline"));
    if (json_object_get(message, "gather") && runner->gather)
        runner->gather(json_object_get(message, "gather"), runner->data);
    if (json_get_bool(message, "vacate") && runner->vacate)
        runner->vacate(runner->data);
    if (json_get_text(message, "outcome")) {
        json_get_result(message, &runner->record);
        runner->wait_status = (int)json_get_int(message, "wait_status");
        runner->was_repeated = json_get_bool(message, "repeated");
    }
    if (json_get_bool(message, "stays"))
        worker_end_job(&runner->worker);
}

/* Moves the job's state into `end` and calls back, which may give the runner its next job. */
static void report(Runner *runner, RunnerEnd *end)
{
    g_autofree char *case_name = g_steal_pointer(&runner->case_name);
    g_autoptr(json_t) cases = g_steal_pointer(&runner->cases);
    RunnerDone done = runner->done;
    end->case_name = case_name;
    end->cases = cases;
    end->opened = runner->worker.is_ready;
    end->result = runner->record;
    runner->record = (Result){0};
    runner->done = NULL;
    runner->gather = NULL;
    runner->vacate = NULL;
    if (end->result.outcome != OUTCOME_PASS && end->ending->tail)
        result_add_detail(&end->result, "%s", end->ending->tail);
    done(runner, end, runner->data);
    result_clear(&end->result);
}

static void on_job_end(const Ending *ending, void *data)
{
    Runner *runner = data;
    report(runner,
           &(RunnerEnd){.was_repeated = runner->was_repeated, .stays = true, .ending = ending});
}

/* Corrects the reported result by the way that the process ended. A pass needs a clean exit too. A
 * reported failure stands, because it says more than the exit status does. */
static void explain(const Runner *runner, const Ending *ending, StopReason reason, Result *result)
{
    bool has_failed = result->outcome != OUTCOME_NONE && result->outcome != OUTCOME_PASS;
    if ((has_failed && reason != STOP_CANCELLED) ||
        child_explain_end(ending, reason, runner->timeout_ms, result))
        return;
    g_autofree char *how = text_wait_status(ending->wait_status);
    if (ending->wait_status != 0)
        result_set(result, OUTCOME_CRASH, "the process %s", how);
    else if (result->outcome == OUTCOME_NONE)
        result_set(result, OUTCOME_CRASH, "the process %s before it had a result", how);
}

static void on_end(const Ending *ending, StopReason reason, void *data)
{
    Runner *runner = data;
    if (!runner->done)
        return;
    Result *result = &runner->record;
    explain(runner, ending, reason, result);
    findings_apply(ending->sanitizer_report, result);
    if (runner->circumstance && result->outcome != OUTCOME_PASS && reason != STOP_CANCELLED)
        result_set(result, result->outcome, "%s (%s)", result->message, runner->circumstance);
    if (runner->profiler && result->outcome != OUTCOME_PASS && reason != STOP_CANCELLED)
        result_set(result, OUTCOME_ENVIRONMENT_ERROR, "it passes, but not under %s: %s",
                   runner->profiler, result->message);
    int status = runner->wait_status ? runner->wait_status : ending->wait_status;
    report(runner,
           &(RunnerEnd){.was_used = runner->attempts > 1,
                        .in_baseline = runner->in_baseline,
                        .wait_status = status,
                        .was_killed = !reason && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL,
                        .ending = ending});
    worker_give_back(&runner->worker);
}

static void clear(void *data)
{
    Runner *runner = data;
    result_clear(&runner->record);
    g_free(runner->case_name);
    g_free(runner->circumstance);
    g_free(runner->profiler);
    json_decref(runner->cases);
}

Runner *runner_start(WorkerPool *pool, const char *key, const char *mode, const char *argument,
                     char *const *environment, const Spawn *spawn)
{
    static const WorkerType TYPE = {on_message, on_end, on_job_end, clear};
    Runner *runner = g_new0(Runner, 1);
    g_auto(GStrv) argv = children_runner_argv(mode, argument);
    Spawn whole = spawn ? *spawn : (Spawn){0};
    whole.argv = argv;
    whole.environment = (GStrv)environment;
    worker_start(&runner->worker, pool, &TYPE, key, &whole);
    return runner;
}

void runner_assign(Runner *runner, const Job *job, int64_t timeout_ms, const char *log,
                   RunnerDone done, void *data)
{
    runner->done = done;
    runner->data = data;
    runner->timeout_ms = runner->left_ms = timeout_ms;
    runner->turn_began_ms = clock_now_ms();
    runner->times_each_case = job->wanted_cases || job->kind == JOB_GOLDEN;
    runner->attempts += job->kind == JOB_ATTEMPT;
    worker_begin_job(&runner->worker, timeout_ms, log);
    job_send(child_channel(runner->worker.child), job);
}

void runner_cancel(Runner *runner)
{
    child_stop(runner->worker.child, STOP_CANCELLED);
}

void runner_give_back(Runner *runner, const char *key)
{
    runner->worker.key = key;
    worker_give_back(&runner->worker);
}

void runner_on_gather(Runner *runner, void (*gather)(const json_t *part, void *data))
{
    runner->gather = gather;
}

void runner_answer_gather(Runner *runner, json_t *parts)
{
    channel_send(child_channel(runner->worker.child), json_pack("{sO}", "gathered", parts), NULL,
                 0);
}

void runner_on_vacate(Runner *runner, void (*vacate)(void *data))
{
    runner->vacate = vacate;
}

void runner_answer_vacate(Runner *runner, bool is_vacant)
{
    channel_send(child_channel(runner->worker.child), json_pack("{sb}", "vacant", is_vacant), NULL,
                 0);
}
