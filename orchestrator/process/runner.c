#include "orchestrator/process/runner.h"

#include "base/clock.h"
#include "base/text.h"

#include <sys/wait.h>

struct Runner {
    Child *child;
    RunnerDone done;
    void (*gather)(const json_t *part, void *data);
    void *data;
    int64_t timeout_ms;
    int64_t left_ms, turn_began_ms; /* of that time, as it was when it last changed turns */
    bool opened, in_baseline;
    bool times_each_case; /* the timeout is for each case, not for them all */
    int attempts;         /* how many jobs with a task's kernels it has been given */
    json_t *cases;
    int wait_status; /* of a process that died under it, or 0 */
    char *case_name;
    char *profiler; /* that it has begun to run, or NULL */
    Result record;
};

/* The baseline's time is not taken from a candidate's. */
static void change_turn(Runner *runner, bool to_baseline)
{
    int64_t now_ms = clock_now_ms();
    runner->left_ms -= runner->in_baseline ? 0 : now_ms - runner->turn_began_ms;
    runner->turn_began_ms = now_ms;
    runner->in_baseline = to_baseline;
    if (runner->timeout_ms)
        child_set_timeout(runner->child,
                          to_baseline ? runner->timeout_ms : MAX(runner->left_ms, 1));
}

static void on_message(const json_t *message, void *data)
{
    Runner *runner = data;
    runner->opened |= json_get_bool(message, "open");
    runner->opened &= !json_get_bool(message, "unopened");
    if (json_get_text(message, "case")) {
        g_free(runner->case_name);
        runner->case_name = g_strdup(json_get_text(message, "case"));
        if (runner->times_each_case)
            child_set_timeout(runner->child, runner->timeout_ms);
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
    if (json_get_bool(message, "stays")) {
        child_set_timeout(runner->child, 0);
        g_autofree char *case_name = g_steal_pointer(&runner->case_name);
        g_autoptr(json_t) cases = g_steal_pointer(&runner->cases);
        RunnerEnd end = {.case_name = case_name,
                         .cases = cases,
                         .opened = true,
                         .was_repeated = json_get_bool(message, "repeated"),
                         .stays = true,
                         .ending = &(Ending){0}};
        json_get_result(message, &end.result);
        runner->done(runner, &end, runner->data);
        result_clear(&end.result);
    } else if (json_get_text(message, "outcome")) {
        json_get_result(message, &runner->record);
        runner->wait_status = (int)json_get_int(message, "wait_status");
    }
}

/* A pass needs both the record and a clean exit. A failure's record is the better account of it,
 * however the process then ended. */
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
    int status = runner->wait_status ? runner->wait_status : ending->wait_status;
    RunnerEnd end = {.result = runner->record,
                     .case_name = runner->case_name,
                     .cases = runner->cases,
                     .opened = runner->opened,
                     .was_used = runner->attempts > 1,
                     .in_baseline = runner->in_baseline,
                     .wait_status = status,
                     .was_killed = !reason && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL,
                     .ending = ending};
    explain(runner, ending, reason, &end.result);
    if (runner->profiler && end.result.outcome != OUTCOME_PASS && reason != STOP_CANCELLED)
        result_set(&end.result, OUTCOME_ENVIRONMENT_ERROR, "it passes, but not under %s: %s",
                   runner->profiler, end.result.message);
    /* What a used process printed may be another task's. */
    if (end.result.outcome != OUTCOME_PASS && ending->tail && !end.was_used)
        result_add_detail(&end.result, "%s", ending->tail);
    runner->done(runner, &end, runner->data);
    result_clear(&end.result);
    g_free(runner->case_name);
    g_free(runner->profiler);
    json_decref(runner->cases);
    g_free(runner);
}

Runner *runner_start(Children *children, const char *mode, const char *argument,
                     char *const *environment, RunnerDone done, void *data)
{
    static const ChildEvents EVENTS = {on_message, on_end};
    Runner *runner = g_new(Runner, 1);
    *runner = (Runner){.done = done, .data = data};
    g_auto(GStrv) argv = children_runner_argv(mode, argument);
    runner->child = child_start(children, &(Spawn){.argv = argv, .environment = (GStrv)environment},
                                &EVENTS, runner);
    return runner;
}

void runner_assign(Runner *runner, const Job *job, int64_t timeout_ms, const char *log,
                   RunnerDone done, void *data)
{
    runner_park(runner, done, data);
    runner->timeout_ms = runner->left_ms = timeout_ms;
    runner->turn_began_ms = clock_now_ms();
    runner->times_each_case = job->wanted_cases;
    runner->attempts += job->kind == JOB_ATTEMPT;
    if (log)
        child_set_log(runner->child, log);
    child_set_timeout(runner->child, timeout_ms);
    job_send(child_channel(runner->child), job);
}

bool runner_is_open(const Runner *runner)
{
    return runner->opened;
}

void runner_dismiss(Runner *runner)
{
    child_dismiss(runner->child);
}

void runner_cancel(Runner *runner)
{
    child_stop(runner->child, STOP_CANCELLED);
}

void runner_park(Runner *runner, RunnerDone done, void *data)
{
    runner->done = done;
    runner->data = data;
    runner->gather = NULL;
}

void runner_on_gather(Runner *runner, void (*gather)(const json_t *part, void *data))
{
    runner->gather = gather;
}

void runner_answer_gather(Runner *runner, json_t *parts)
{
    channel_send(child_channel(runner->child), json_pack("{sO}", "gathered", parts), NULL, 0);
}
