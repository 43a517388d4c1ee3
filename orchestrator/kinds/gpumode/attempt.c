/* Each stage has a new directory and new processes, so that nothing which a submission changed or
 * left running in one is there in the next. */
#include "orchestrator/kinds/gpumode/gpumode.h"

#include "orchestrator/kinds/gpumode/confirm.h"
#include "orchestrator/kinds/gpumode/control.h"
#include "orchestrator/kinds/gpumode/transcript.h"
#include "orchestrator/kinds/gpumode/workspace.h"
#include "orchestrator/process/findings.h"

#define CASES ".cases"
#define COMPILED "compiled"

typedef struct {
    const Submission *submission;
    const SelectedTask *selected;
    const Settings *settings;
    Children *children;
    const Built *built;
    char *directory; /* the attempt's own, below the preparation's */
    char *compiled;  /* in that, for what the submission compiles */
    GStrv environment;
    char *log;
    GPtrArray *stages; /* those that are left; the first is running */
    bool is_control;   /* the first is a control of the failure in `result` */

    char *stage_directory;
    Transcript *transcript;
    Child *child;

    Result result;
    AttemptReport report;
    AttemptDone done;
    void *data;
} Evaluation;

static const Stage *current(const Evaluation *evaluation)
{
    return evaluation->stages->pdata[0];
}

static void finish(Evaluation *evaluation)
{
    workspace_remove(&evaluation->directory);
    evaluation->report.end.result = &evaluation->result;
    evaluation->done(&evaluation->report, evaluation->data);
    result_clear(&evaluation->result);
    g_free(evaluation->stage_directory);
    g_free(evaluation->compiled);
    g_strfreev(evaluation->environment);
    g_free(evaluation->log);
    g_ptr_array_unref(evaluation->stages);
    g_free(evaluation);
}

static void on_written(const char *bytes, size_t size, void *data)
{
    Evaluation *evaluation = data;
    const Stage *stage = current(evaluation);
    guint trial = transcript_position(evaluation->transcript) / stage->trial_size;
    transcript_add(evaluation->transcript, bytes, size);
    if (transcript_is_settled(evaluation->transcript))
        child_stop(evaluation->child, STOP_CANCELLED);
    else if (transcript_position(evaluation->transcript) / stage->trial_size > trial)
        child_set_timeout(evaluation->child, stage->timeout_ms);
}

static void judge(const Evaluation *evaluation, const Ending *ending, StopReason reason,
                  Result *result)
{
    result_clear(result);
    bool was_ended = child_explain_end(ending, reason, current(evaluation)->timeout_ms, result);
    if (!was_ended && !ending->wait_status)
        transcript_add(evaluation->transcript, "\n", 1);
    transcript_judge(evaluation->transcript, was_ended ? NULL : ending, result);
    platform_explain_abort(evaluation->selected->platform, ending->wait_status, ending->tail,
                           result);
    if (result->outcome != OUTCOME_PASS && ending->tail)
        result_add_detail(result, "%s", ending->tail);
    workspace_shorten_paths(evaluation->stage_directory, &result->message);
    workspace_shorten_paths(evaluation->stage_directory, &result->detail);
}

static bool can_control(const Evaluation *evaluation)
{
    g_autofree char *control =
        g_build_filename(evaluation->built->directory, WORKSPACE_CONTROL, NULL);
    return !evaluation->submission->problem->is_cuda || g_file_test(control, G_FILE_TEST_EXISTS);
}

static void name_case(Result *result, const char *line)
{
    if (outcome_is_ambiguous(result->outcome) || result->outcome == OUTCOME_TASK_ERROR)
        result_set(result, result->outcome, "%s (case %s)", result->message, line);
}

/* These two return whether another stage follows. */
static bool end_stage(Evaluation *evaluation, const Ending *ending, StopReason reason)
{
    const Stage *stage = current(evaluation);
    Result *result = &evaluation->result;
    judge(evaluation, ending, reason, result);
    findings_apply(ending->sanitizer_report, result);
    evaluation->report.end.logged |= ending->tail != NULL;
    if (result->outcome == OUTCOME_PASS)
        return evaluation->stages->len > 1;
    guint line = transcript_position(evaluation->transcript);
    evaluation->is_control =
        !ending->stuck && can_control(evaluation) &&
        control_is_needed(evaluation->submission, stage->published[line % stage->trial_size],
                          result, ending->wait_status);
    if (evaluation->is_control)
        g_ptr_array_insert(evaluation->stages, 1, stage_narrow(stage, line));
    else
        name_case(result, stage->lines[line]);
    return evaluation->is_control;
}

static bool end_control(Evaluation *evaluation, const Ending *ending, StopReason reason)
{
    const Stage *stage = current(evaluation);
    g_auto(Result) control = {0};
    judge(evaluation, ending, reason, &control);
    /* If it never ran its course, nobody knows whose the failure is. */
    if (control.outcome == OUTCOME_INTERRUPTED || ending->error)
        result_copy(&evaluation->result, &control);
    else
        control_apply(evaluation->submission, stage->published[0], evaluation->stage_directory,
                      &control, &evaluation->result);
    name_case(&evaluation->result, stage->lines[0]);
    /* The control ran on the same device, which may have spoiled both. */
    evaluation->report.facts.in_trusted_code = evaluation->result.outcome == OUTCOME_TASK_ERROR;
    evaluation->report.facts.doubts_device =
        evaluation->result.outcome == OUTCOME_ENVIRONMENT_ERROR;
    return false;
}

static void start_stage(Evaluation *evaluation);

static void leave_stage(Evaluation *evaluation, bool goes_on)
{
    workspace_remove(&evaluation->stage_directory);
    g_ptr_array_remove_index(evaluation->stages, 0);
    if (goes_on)
        start_stage(evaluation);
    else
        finish(evaluation);
}

/* A process that outlives its stage could act in the next. */
static bool is_clear(Evaluation *evaluation, bool is_stuck)
{
    evaluation->report.facts.is_stuck = is_stuck;
    return !is_stuck || evaluation->result.outcome != OUTCOME_PASS ||
           result_set(&evaluation->result, OUTCOME_CRASH, "one of its processes would not end");
}

/* An older evaluator times only the last case, and a submission can pose as one. */
static void take_times(Result *result, const json_t *confirmed)
{
    json_t *cases = json_object_get(confirmed, "cases");
    const json_t *claimed = json_object_get(result->metrics, "cases");
    size_t untimed = json_array_size(cases) - json_array_size(claimed);
    for (size_t i = 0; cases && i < json_array_size(claimed); i++)
        json_object_set(json_array_get(cases, untimed + i), "evaluator_us",
                        json_object_get(json_array_get(claimed, i), "mean_us"));
    if (cases)
        json_object_set(result->metrics, "cases", cases);
}

static void on_confirmed(CheckerEnd *end, void *data)
{
    Evaluation *evaluation = data;
    Result *result = &evaluation->result;
    evaluation->report.end.logged |= end->has_log;
    if (end->result.outcome == OUTCOME_PASS) {
        take_times(result, end->result.metrics);
    } else {
        result_copy(result, &end->result);
        result_add_detail(result, "the problem's evaluator had reported a pass, which cordon could "
                                  "not confirm");
        AttemptFacts *facts = &evaluation->report.facts;
        facts->was_repeated = end->findings.was_repeated;
        facts->in_trusted_code = result->outcome == OUTCOME_TASK_ERROR;
        facts->doubts_device = result->outcome == OUTCOME_ENVIRONMENT_ERROR;
    }
    leave_stage(evaluation, is_clear(evaluation, end->is_stuck) &&
                                result->outcome == OUTCOME_PASS && evaluation->stages->len > 1);
}

/* What a submission compiles is `kept` for its later stages, but not for a control. PyTorch knows
 * an extension by its name alone, and waits for ever on a killed build's lock. `more` ends with
 * NULL. */
static GStrv make_environment(const Evaluation *evaluation, const char *kept, const char **more)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)evaluation->environment);
    g_strv_builder_addv(builder, more);
    g_autofree char *extensions = g_strconcat("TORCH_EXTENSIONS_DIR=", kept, NULL);
    g_autofree char *triton = g_strconcat("TRITON_CACHE_DIR=", kept, "/.triton", NULL);
    g_strv_builder_add_many(builder, extensions, evaluation->settings->sandbox ? triton : NULL,
                            NULL);
    return g_strv_builder_end(builder);
}

/* Returns false, with the result set, if that cannot be started. */
static bool confirm_stage(Evaluation *evaluation)
{
    const Stage *stage = current(evaluation);
    Result *result = &evaluation->result;
    bool is_timed = stage->mode == PROBLEM_LEADERBOARD;
    workspace_remove(&evaluation->stage_directory);
    g_auto(GStrv) environment =
        make_environment(evaluation, evaluation->compiled, (const char *[]){NULL});
    ConfirmRequest request = {
        evaluation->selected,
        evaluation->settings,
        evaluation->children,
        evaluation->built->servers,
        environment,
        evaluation->log,
        evaluation->stage_directory = workspace_new(evaluation->directory, result),
        evaluation->compiled,
        is_timed ? stage->published : stage->lines, /* the checker has secret seeds of its own */
        is_timed,
        stage->timeout_ms * (g_strv_length(stage->lines) / stage->trial_size)};
    return request.directory && confirm_start(&request, on_confirmed, evaluation, result);
}

static void on_end(const Ending *ending, StopReason reason, void *data)
{
    Evaluation *evaluation = data;
    bool goes_on = (evaluation->is_control ? end_control : end_stage)(evaluation, ending, reason);
    transcript_free(evaluation->transcript);
    goes_on &= is_clear(evaluation, ending->stuck);
    if (evaluation->result.outcome != OUTCOME_PASS ||
        !evaluation->submission->problem->is_confirmed)
        leave_stage(evaluation, goes_on);
    else if (!confirm_stage(evaluation))
        leave_stage(evaluation, false);
}

static bool assemble(Evaluation *evaluation)
{
    const Submission *submission = evaluation->submission;
    const Problem *problem = submission->problem;
    Result *result = &evaluation->result;
    GString *lines = g_string_new(NULL);
    for (char **line = current(evaluation)->lines; *line; line++)
        g_string_append_printf(lines, "%s\n", *line);
    g_autoptr(GBytes) cases = g_string_free_to_bytes(lines);
    const char *here = evaluation->stage_directory = workspace_new(evaluation->directory, result);
    if (!here || !workspace_write(here, CASES, cases, result))
        return false;
    if (problem->is_cuda)
        return true;
    g_autoptr(GBytes) source =
        evaluation->is_control ? control_source(submission) : g_bytes_ref(submission->source);
    return workspace_write_all(here, problem->files, result) &&
           workspace_write(here, problem->submission_name, source, result);
}

static gboolean on_unassembled(void *evaluation)
{
    finish(evaluation);
    return G_SOURCE_REMOVE;
}

static void start_stage(Evaluation *evaluation)
{
    /* A socket, which the evaluator's workers cannot open again through /proc. */
    static const ChildEvents EVENTS = {.on_end = on_end, .on_written = on_written};
    const Problem *problem = evaluation->submission->problem;
    const Stage *stage = current(evaluation);
    if (!evaluation->directory || !assemble(evaluation)) {
        /* An attempt must not end inside the call that starts it. */
        g_idle_add(on_unassembled, evaluation);
        return;
    }
    g_autofree char *program =
        problem->is_cuda
            ? g_build_filename(evaluation->built->directory,
                               evaluation->is_control ? WORKSPACE_CONTROL : WORKSPACE_EVALUATOR,
                               NULL)
            : workspace_python(problem);
    char *mode = (char *)stage_mode_name(stage);
    g_autofree char *launcher =
        g_build_filename(files_prefix(), "share/cordon/cordon_evaluator.py", NULL);
    char *python[] = {program, launcher, problem->main, mode, CASES, NULL};
    char *cuda[] = {program, mode, CASES, NULL};
    g_autofree char *descriptor = g_strdup_printf("POPCORN_FD=%d", CHANNEL_FD);
    g_autofree char *seed = g_strjoin("=", "POPCORN_SEED", stage->seed, NULL);
    g_autofree char *kept = evaluation->is_control
                                ? g_build_filename(evaluation->stage_directory, COMPILED, NULL)
                                : g_strdup(evaluation->compiled);
    (void)mkdir(kept, 0700);
    g_auto(GStrv) environment =
        make_environment(evaluation, kept, (const char *[]){descriptor, seed, NULL});
    g_autoptr(json_t) sandbox =
        workspace_sandbox(evaluation->settings->sandbox, problem->is_cuda ? program : NULL,
                          (char *[]){evaluation->stage_directory, kept, NULL}, true);
    Spawn spawn = {.argv = problem->is_cuda ? cuda : python,
                   .environment = environment,
                   .directory = evaluation->stage_directory,
                   .sandbox = sandbox,
                   .log = evaluation->is_control ? NULL : evaluation->log,
                   .sanitizer = (char *)evaluation->selected->sanitizer};
    evaluation->transcript = transcript_new(stage);
    evaluation->child = child_start(evaluation->children, &spawn, &EVENTS, evaluation);
    child_set_timeout(evaluation->child, stage->timeout_ms);
}

void gpumode_start(const AttemptRequest *request, AttemptDone done, void *data)
{
    const Task *task = request->selected->task;
    Evaluation *evaluation = g_new(Evaluation, 1);
    *evaluation = (Evaluation){.submission = task->data,
                               .selected = request->selected,
                               .settings = request->settings,
                               .children = request->handles[0]->children,
                               .built = request->preparation->data,
                               .log = g_strdup(request->log),
                               .stages = stages_new(task->data, request->settings->has_timeout
                                                                    ? request->settings->timeout_ms
                                                                    : 0),
                               .report.facts.culprit = -1,
                               .done = done,
                               .data = data};
    evaluation->directory = workspace_new(evaluation->built->directory, &evaluation->result);
    if (evaluation->directory)
        evaluation->compiled = g_build_filename(evaluation->directory, COMPILED, NULL);
    g_autofree char *devices = g_strdup_printf("POPCORN_GPUS=%d", task->devices);
    evaluation->environment =
        handle_environment(request->handles, task->devices, (char *[]){devices, NULL}, false);
    start_stage(evaluation);
}
