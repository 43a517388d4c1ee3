#include "orchestrator/kinds/gpumode/gpumode.h"

#include "orchestrator/build/interpreter.h"
#include "orchestrator/kinds/gpumode/confirm.h"
#include "orchestrator/kinds/gpumode/workspace.h"
#include "orchestrator/kinds/source_rules.h"

static Problem *problem_of(const Task *task)
{
    return ((const Submission *)task->data)->problem;
}

static void take_submission(Task *task, Submission *submission)
{
    static const char *const RANKINGS[] = {
        [RANKING_LAST] = "last", [RANKING_MEAN] = "mean", [RANKING_GEOM] = "geomean"};
    const Problem *problem = submission->problem;
    task->data = submission;
    task->free_data = (GDestroyNotify)submission_free;
    task->vendors = problem->is_cuda ? VENDOR_CUDA : VENDOR_CUDA | VENDOR_HIP;
    task->is_simulated = false;
    task->devices = problem->devices;
    task->timeout_ms = problem->timeouts_ms[submission->mode];
    task->ranking = RANKINGS[problem->ranking];
    task->tags = g_new0(char *, 1);
    if (!submission->source)
        task->skip_reason = "the problem has no submission of its own; give one to `cordon eval`";
}

static void load(const Manifest *manifest)
{
    Submission *own = problem_read(manifest->document, manifest->task->directory);
    own->problem->is_confirmed = confirm_is_possible(own->problem);
    take_submission(manifest->task, own);
}

static bool accept_eval(Task *task, const EvalSettings *asked, GError **error)
{
    Problem *problem = problem_of(task);
    problem->required = asked->required;
    problem->forbidden = asked->forbidden;
    if (asked->atol >= 0 || asked->rtol >= 0)
        return error_set(error, "a GPU MODE problem's evaluator has its own tolerances; remove "
                                "--atol and --rtol");
    if (asked->mode == MODE_PROFILE)
        return error_set(error, "a GPU MODE problem cannot be profiled; use --mode benchmark");
    if (asked->runs || asked->budget_ms)
        return error_set(error, "a GPU MODE problem's evaluator decides how long it times; remove "
                                "--runs and --budget");
    if (asked->mode != MODE_TEST && !problem->benchmarks[0])
        return error_set(error, "%s: there is nothing to time; list `benchmarks`", problem->where);
    problem->is_confirmed &= !asked->is_unconfirmed;
    if (!problem->is_confirmed && !asked->is_unconfirmed && !asked->is_trusted)
        return error_set(
            error,
            "%s: a submission could forge this evaluator's verdict, and cordon can "
            "confirm one only with generate_input and check_implementation in a " CONFIRM_REFERENCE
            "; give --unconfirmed to take the evaluator's word",
            problem->where);
    return true;
}

static GBytes *read_source(Document *document, const Problem *problem, const char *path)
{
    int64_t room = PROBLEM_MAX_BYTES;
    if (!g_file_test(path, G_FILE_TEST_IS_DIR))
        return problem_read_file(document, NULL, path, &room);
    g_autofree char *source = g_build_filename(path, problem->submission_name, NULL);
    g_autofree char *manifest = g_build_filename(path, "task.yaml", NULL);
    if (g_file_test(manifest, G_FILE_TEST_EXISTS))
        document_fail(document, NULL,
                      "a submission to a problem is one file; remove its task.yaml, or `launch`, "
                      "`call`, `link` and `defines`");
    return problem_read_file(document, NULL, source, &room);
}

static char *check_rules(const Submission *submission, const char *name)
{
    const Problem *problem = submission->problem;
    if (!problem->required && !problem->forbidden)
        return NULL;
    size_t size = 0;
    const char *bytes = g_bytes_get_data(submission->source, &size);
    g_autoptr(GArray) sources = source_rules_new();
    source_rules_add(sources, name, bytes, size, problem->is_cuda ? COMMENTS_C : COMMENTS_PYTHON);
    return source_rules_check(sources, name, problem->required, problem->forbidden);
}

static Task *load_candidate(const Task *base, const CandidateSource *source)
{
    g_autoptr(Document) document = document_new(source->name);
    Submission submission = {.problem = g_rc_box_acquire(problem_of(base)),
                             .source = read_source(document, problem_of(base), source->path),
                             .mode = source->mode == MODE_TEST        ? PROBLEM_TEST
                                     : source->mode == MODE_BENCHMARK ? PROBLEM_BENCHMARK
                                                                      : PROBLEM_LEADERBOARD,
                             .trials = source->trials,
                             .times_last_only = source->scores_last_case,
                             .seed = (uint32_t)(source->seed >> 32 ^ source->seed)};
    if (submission.mode == PROBLEM_LEADERBOARD) {
        /* The kernel seeds this generator, so earlier secret seeds say nothing of this one. */
        g_autoptr(GRand) fresh = g_rand_new();
        submission.seed = g_rand_int(fresh);
    }
    Task *task = task_new(&GPUMODE_KIND, source->name, base->directory);
    take_submission(task, g_memdup2(&submission, sizeof submission));
    task->error =
        document->error ? g_strdup(document->error) : check_rules(&submission, source->name);
    return task;
}

static const char *candidate_file_name(const Task *task)
{
    return problem_of(task)->submission_name;
}

/* A submission runs among copies of the problem's files, so it needs none of the project's. */
static void confine(const Task *task, const char *root, Sandbox *sandbox)
{
    Problem *problem = problem_of(task);
    g_autofree char *python = workspace_python(problem);
    problem->confined_python = problem->is_cuda ? NULL : interpreter_allow(python, sandbox);
}

static void add_options(const SelectedTask *selected, const Settings *settings, GString *command)
{
    if (selected->checks.is_candidate && !problem_of(selected->task)->is_confirmed)
        g_string_append(command, " --unconfirmed");
    if (selected->checks.is_candidate && !selected->checks.is_timed)
        g_string_append_printf(command, " --seed %" G_GUINT64_FORMAT, settings->seed);
}

const Kind GPUMODE_KIND = {
    .name = "gpumode",
    .describes = problem_is_described_by,
    .load = load,
    .has_side_effects = true,
    .start = gpumode_start,
    .prepare = gpumode_prepare,
    .add_options = add_options,
    .candidates = &(const CandidateOps){accept_eval, load_candidate, candidate_file_name, confine},
};
