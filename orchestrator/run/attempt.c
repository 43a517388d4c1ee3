#include "orchestrator/run/attempt.h"

#include "base/text.h"

#include <sys/wait.h>

typedef struct {
    const Task *task;
    Station **stations;
    int64_t timeout_ms, started_us;
    AttemptDone done;
    void *data;
} Running;

static void finish(Running *running, const Ending *ending, AttemptReport *report)
{
    int status = ending->wait_status;
    report->stuck = ending->stuck;
    report->end.logged = ending->tail;
    report->end.microseconds = g_get_monotonic_time() - running->started_us;
    report->end.status =
        WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
    for (int i = 0; i < running->task->devices; i++)
        station_leave(running->stations[i]);
    running->done(report, running->data);
    g_free(running->stations);
    g_free(running);
}

static void on_runner_end(Runner *runner, const RunnerEnd *end, void *data)
{
    Outcome outcome = end->result.outcome;
    g_auto(Result) result = {0};
    result_copy(&result, &end->result);
    /* The task has not run, so it cannot be at fault; the check that follows finds who is. */
    bool never_began = !end->opened && outcome != OUTCOME_INTERRUPTED && !end->ending->error;
    if (never_began && outcome != OUTCOME_BUSY && outcome != OUTCOME_ENVIRONMENT_ERROR)
        result.outcome = OUTCOME_DEVICE_ERROR;
    if (end->was_killed)
        result_set(&result, result.outcome, "%s, perhaps for lack of memory", result.message);
    finish(data, end->ending,
           &(AttemptReport){.end = {.result = &result, .case_name = end->case_name},
                            .never_began = never_began && outcome != OUTCOME_DEVICE_ERROR});
}

static bool matched(const CommandTask *command, const Ending *ending, PatternKind kind)
{
    int position = 0;
    for (int i = 0; i < (int)kind; i++)
        position += command->patterns[i] != NULL;
    return command->patterns[kind] && ending->matched >> position & 1;
}

/* Any sign of failure wins over a sign of success. */
static void judge_command(const CommandTask *command, const Ending *ending, Result *result)
{
    int status = ending->wait_status;
    char *const *patterns = command->patterns;
    g_autofree char *how = text_wait_status(status);
    if (WIFEXITED(status) && WEXITSTATUS(status) == command->skip_code)
        result_set(result, OUTCOME_SKIP, "the command %s, its skip_code", how);
    else if (matched(command, ending, PATTERN_FAIL))
        result_set(result, OUTCOME_MISMATCH, "the output matches fail_regex '%s'",
                   patterns[PATTERN_FAIL]);
    else if (WIFEXITED(status) && matched(command, ending, PATTERN_SKIP))
        result_set(result, OUTCOME_SKIP, "the output matches skip_regex '%s'",
                   patterns[PATTERN_SKIP]);
    else if (status != 0)
        result_set(result, OUTCOME_CRASH, "the command %s", how);
    else if (patterns[PATTERN_PASS] && !matched(command, ending, PATTERN_PASS))
        result_set(result, OUTCOME_MISMATCH, "the output does not match pass_regex '%s'",
                   patterns[PATTERN_PASS]);
    else
        result->outcome = OUTCOME_PASS;
}

static void on_command_end(const Ending *ending, StopReason reason, void *data)
{
    Running *running = data;
    const CommandTask *command = running->task->command;
    g_auto(Result) result = {0};
    if (ending->error && !ending->error_is_ours && !reason)
        result_set(&result, OUTCOME_TASK_ERROR, "%s; check its name and that it can be executed",
                   ending->error);
    else if (!child_explain_end(ending, reason, running->timeout_ms, &result))
        judge_command(command, ending, &result);
    bool is_about_task = result.message && result.outcome != OUTCOME_INTERRUPTED &&
                         result.outcome != OUTCOME_ENVIRONMENT_ERROR;
    if (is_about_task && command->where)
        result_set(&result, result.outcome, "%s: %s", command->where, result.message);
    if (result.outcome != OUTCOME_PASS && ending->tail)
        result_add_detail(&result, "%s", ending->tail);
    finish(running, ending, &(AttemptReport){.end.result = &result});
}

static void start_command(const AttemptRequest *request, Running *running)
{
    static const ChildEvents EVENTS = {.on_end = on_command_end};
    const Task *task = running->task;
    char *patterns[PATTERN_COUNT + 1] = {0};
    for (int i = 0, count = 0; i < PATTERN_COUNT; i++)
        if (task->command->patterns[i])
            patterns[count++] = task->command->patterns[i];
    g_auto(GStrv) environment =
        station_environment(request->stations, task->devices, task->environment);
    Spawn spawn = {.argv = task->command->argv,
                   .environment = environment,
                   .directory = task->directory,
                   .log = (char *)request->log,
                   .patterns = patterns,
                   .uses_our_streams = task->command->uses_our_streams};
    station_enter(request->stations[0]);
    child_set_timeout(child_start(request->stations[0]->children, &spawn, &EVENTS, running),
                      request->timeout_ms);
}

void attempt_start(const AttemptRequest *request, AttemptDone done, void *data)
{
    const Task *task = request->entry->task;
    Running *running = g_new(Running, 1);
    *running = (Running){
        .task = task,
        .stations = g_memdup2(request->stations, sizeof(Station *) * (size_t)task->devices),
        .timeout_ms = request->timeout_ms,
        .started_us = g_get_monotonic_time(),
        .done = done,
        .data = data};
    for (int i = 1; i < task->devices; i++)
        station_enter(request->stations[i]);
    if (task->command && (request->drill == DRILL_NONE || request->drill == DRILL_SLOW)) {
        start_command(request, running);
        return;
    }
    Station *station = request->stations[0];
    Job job = {.kind = JOB_DRILL,
               .drill = request->drill,
               .seed = request->seed,
               .threads = request->threads};
    if (task->kernels) {
        const Preparation *preparation = request->preparation;
        int arch = text_index((const char *const *)preparation->archs, station->device->arch);
        job.kind = JOB_ATTEMPT;
        job.plans = request->entry->plans;
        job.images = preparation->images->pdata[arch];
        job.sheet = preparation->sheet;
    }
    runner_assign(station_take_runner(station, task->environment), &job, request->timeout_ms,
                  request->log, on_runner_end, running);
}
