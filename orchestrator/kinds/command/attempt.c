/* An attempt at a command: one child process, whose exit status and output decide. */
#include "orchestrator/kinds/command/command.h"

#include "base/host.h"
#include "orchestrator/process/findings.h"

#include <sys/wait.h>

typedef struct {
    const Task *task;
    const CommandRules *rules;
    Children *children;
    const PlatformInfo *platform;
    int64_t timeout_ms;
    GString *metrics; /* the text that the command has written to its descriptor for metrics */
    AttemptDone done;
    void *data;
    bool is_refused; /* its kind's rules did not let it start */
} Running;

bool command_matched(const CommandTask *command, const Ending *ending, PatternKind kind)
{
    int position = 0;
    for (int i = 0; i < (int)kind; i++)
        position += command->patterns[i] != NULL;
    return command->patterns[kind] && ending->matched >> position & 1;
}

static void on_metrics(const char *bytes, size_t size, void *data)
{
    GString *metrics = ((Running *)data)->metrics;
    if (metrics->len <= METRICS_MAX_BYTES)
        g_string_append_len(metrics, bytes, (gssize)size);
}

/* A test may print such an error on purpose, or fill its own TMPDIR. So the words count only if a
 * disk is still full now that its TMPDIR has been removed. */
static void blame_full_disk(const Task *task, const Ending *ending, Result *result)
{
    if (!outcome_is_ambiguous(result->outcome) || !ending->tail ||
        !g_regex_match_simple(HOST_DISK_IS_FULL, ending->tail, G_REGEX_RAW, 0))
        return;
    const char *directory = host_find_full_disk(command_directory(task));
    if (directory)
        result_set(result, OUTCOME_ENVIRONMENT_ERROR, "the disk of %s is full, and %s", directory,
                   result->message);
}

static void on_command_end(const Ending *ending, StopReason reason, void *data)
{
    g_autofree Running *running = data;
    const CommandTask *command = command_of(running->task);
    g_autoptr(GString) metrics = running->metrics;
    g_auto(Result) result = {0};
    if (running->is_refused && !reason)
        result_set(&result, OUTCOME_TASK_ERROR, "%s", ending->error);
    else if (ending->error && !ending->error_is_ours && !reason)
        result_set(&result, OUTCOME_TASK_ERROR,
                   "%s; check its name, that it can be executed, and that a script's #! line names "
                   "a program and does not end in CRLF",
                   ending->error);
    else if (ending->undecided && !reason)
        result_set(&result, OUTCOME_TASK_ERROR,
                   "a pattern backtracks too much, or the output is too long, for the search to "
                   "end; simplify the one or shorten the other");
    else if (!child_explain_end(ending, reason, running->timeout_ms, &result))
        running->rules->judge(running->task, ending, &result);
    findings_apply(ending->sanitizer_report, &result);
    if (running->rules->conclude)
        running->rules->conclude(running->task, ending, running->children, &result);
    blame_full_disk(running->task, ending, &result);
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
                            .facts = {.culprit = -1, .is_stuck = ending->stuck}};
    running->done(&report, running->data);
}

void command_start(const AttemptRequest *request, const CommandRules *rules, AttemptDone done,
                   void *data)
{
    static const ChildEvents EVENTS = {.on_end = on_command_end};
    static const ChildEvents WITH_METRICS = {
        .on_end = on_command_end, .on_written = on_metrics, .writes_to_pipe = true};
    const Task *task = request->selected->task;
    const CommandTask *command = command_of(task);
    int64_t timeout_ms = settings_timeout_ms(request->settings, task);
    char *patterns[PATTERN_COUNT + 1] = {0};
    for (int i = 0, count = 0; i < PATTERN_COUNT; i++)
        if (command->patterns[i])
            patterns[count++] = command->patterns[i];
    g_auto(GStrv) environment = handle_environment(
        request->handles, task->devices, task->environment, request->settings->single_stream);
    if (command->limits) {
        g_autofree char *number = g_strdup_printf("%d", CHANNEL_FD);
        environment = g_environ_setenv(environment, "CORDON_METRICS_FD", number, TRUE);
    }
    g_autofree char *temporary_name = spawn_new_temporary_name();
    Spawn spawn = {.argv = command->argv,
                   .environment = environment,
                   .directory = command_directory(task),
                   .log = (char *)request->log,
                   .patterns = patterns,
                   .uses_our_streams = command->uses_our_streams,
                   .sanitizer = (char *)request->selected->sanitizer,
                   .explains_timeout = true,
                   .needs_port = true,
                   .temporary_name = temporary_name};
    g_autofree char *refusal = rules->prepare(task, &spawn);
    Children *children = request->handles[0]->children;
    Running *running = g_new(Running, 1);
    *running = (Running){task,
                         rules,
                         children,
                         request->selected->platform,
                         timeout_ms,
                         g_string_new(NULL),
                         done,
                         data,
                         .is_refused = refusal};
    if (refusal)
        child_refuse(children, refusal, &EVENTS, running);
    else
        child_set_timeout(
            child_start(children, &spawn, command->limits ? &WITH_METRICS : &EVENTS, running),
            timeout_ms);
}
