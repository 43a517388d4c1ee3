/* An attempt at a command task. */
#include "base/text.h"
#include "orchestrator/run/attempt_problem.h"

#include <sys/wait.h>

typedef struct {
    const Task *task;
    const PlatformInfo *platform;
    int64_t timeout_ms;
    GString *metrics; /* as it wrote them */
    AttemptDone done;
    void *data;
} Running;

static bool matched(const CommandTask *command, const Ending *ending, PatternKind kind)
{
    int position = 0;
    for (int i = 0; i < (int)kind; i++)
        position += command->patterns[i] != NULL;
    return command->patterns[kind] && ending->matched >> position & 1;
}

/* A sign of failure wins over a skip, and both win over a sign of success. */
static void judge_command(const CommandTask *command, const Ending *ending, Result *result)
{
    int status = ending->wait_status;
    char *const *patterns = command->patterns;
    g_autofree char *how = text_wait_status(status);
    if (matched(command, ending, PATTERN_FAIL))
        result_set(result, OUTCOME_MISMATCH, "the output matches fail_regex '%s'",
                   patterns[PATTERN_FAIL]);
    else if (WIFEXITED(status) && WEXITSTATUS(status) == command->skip_code)
        result_set(result, OUTCOME_SKIP, "the command %s, its skip_code", how);
    else if (status == 0 && matched(command, ending, PATTERN_SKIP))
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

/* To CTest a skip wins, a pass pattern replaces the exit status, and a signal always fails. */
static void judge_as_ctest(const CommandTask *command, const Ending *ending, Result *result)
{
    int status = ending->wait_status;
    g_autofree char *how = text_wait_status(status);
    if (WIFSIGNALED(status)) {
        result_set(result, OUTCOME_CRASH, "the command %s", how);
        return;
    }
    if (WEXITSTATUS(status) == command->skip_code || matched(command, ending, PATTERN_SKIP)) {
        result_set(result, OUTCOME_SKIP, "its SKIP_RETURN_CODE or SKIP_REGULAR_EXPRESSION applies");
        return;
    }
    if (matched(command, ending, PATTERN_FAIL))
        result_set(result, OUTCOME_MISMATCH, "the output matches FAIL_REGULAR_EXPRESSION");
    else if (command->patterns[PATTERN_PASS] && !matched(command, ending, PATTERN_PASS))
        result_set(result, status ? OUTCOME_CRASH : OUTCOME_MISMATCH,
                   "the output does not match PASS_REGULAR_EXPRESSION, and the command %s", how);
    else if (!command->patterns[PATTERN_PASS] && status)
        result_set(result, OUTCOME_CRASH, "the command %s", how);
    bool has_failed = result->outcome != OUTCOME_NONE;
    if (has_failed == command->will_fail) {
        result_clear(result);
        result->outcome = OUTCOME_PASS;
    } else if (command->will_fail) {
        result_set(result, OUTCOME_MISMATCH, "the command succeeded, though it has WILL_FAIL");
    }
}

static void on_metrics(const char *bytes, size_t size, void *data)
{
    GString *metrics = ((Running *)data)->metrics;
    if (metrics->len <= METRICS_MAX_BYTES)
        g_string_append_len(metrics, bytes, (gssize)size);
}

static void on_command_end(const Ending *ending, StopReason reason, void *data)
{
    g_autofree Running *running = data;
    const CommandTask *command = running->task->command;
    g_autoptr(GString) metrics = running->metrics;
    g_auto(Result) result = {0};
    if (ending->error && !ending->error_is_ours && !reason)
        result_set(&result, OUTCOME_TASK_ERROR,
                   "%s; check its name, that it can be executed, and that a script's #! line names "
                   "a program and does not end in CRLF",
                   ending->error);
    else if (ending->undecided && !reason)
        result_set(&result, OUTCOME_TASK_ERROR,
                   "a pattern backtracks too much to be searched for in this output; simplify it");
    else if (!child_explain_end(ending, reason, running->timeout_ms, &result))
        (command->is_ctest ? judge_as_ctest : judge_command)(command, ending, &result);
    platform_explain_abort(running->platform, ending->wait_status, ending->tail, &result);
    bool is_about_task = result.message && result.outcome != OUTCOME_INTERRUPTED &&
                         result.outcome != OUTCOME_ENVIRONMENT_ERROR;
    if (is_about_task && command->where)
        result_set(&result, result.outcome, "%s: %s", command->where, result.message);
    if (command->limits)
        metrics_judge(command->limits, command->where, metrics, &result);
    if (result.outcome != OUTCOME_PASS && ending->tail)
        result_add_detail(&result, "%s", ending->tail);
    int status = ending->wait_status;
    AttemptReport report = {.end = {.result = &result,
                                    .logged = ending->tail,
                                    .status = WIFSIGNALED(status)
                                                  ? EXIT_SIGNAL_BASE + WTERMSIG(status)
                                                  : WEXITSTATUS(status)},
                            .culprit = -1,
                            .stuck = ending->stuck};
    running->done(&report, running->data);
}

void attempt_start_command(const AttemptRequest *request, AttemptDone done, void *data)
{
    static const ChildEvents EVENTS = {.on_end = on_command_end};
    static const ChildEvents WITH_METRICS = {
        .on_end = on_command_end, .on_written = on_metrics, .writes_to_pipe = true};
    const Task *task = request->entry->task;
    if (task_problem(task)) {
        attempt_start_problem(request, done, data);
        return;
    }
    char *patterns[PATTERN_COUNT + 1] = {0};
    for (int i = 0, count = 0; i < PATTERN_COUNT; i++)
        if (task->command->patterns[i])
            patterns[count++] = task->command->patterns[i];
    g_auto(GStrv) environment = station_environment(request->stations, task->devices,
                                                    task->environment, request->single_stream);
    if (task->command->limits) {
        g_autofree char *number = g_strdup_printf("%d", CHANNEL_FD);
        environment = g_environ_setenv(environment, "CORDON_METRICS_FD", number, TRUE);
    }
    Spawn spawn = {.argv = task->command->argv,
                   .environment = environment,
                   .directory = task_working_directory(task),
                   .log = (char *)request->log,
                   .patterns = patterns,
                   .uses_our_streams = task->command->uses_our_streams};
    Running running = {
        task, request->entry->platform, request->timeout_ms, g_string_new(NULL), done, data};
    child_set_timeout(child_start(request->stations[0]->children, &spawn,
                                  task->command->limits ? &WITH_METRICS : &EVENTS,
                                  g_memdup2(&running, sizeof running)),
                      request->timeout_ms);
}
