#include "orchestrator/eval/evaluation.h"

#include "base/secrets.h"
#include "base/text.h"
#include "orchestrator/eval/confinement.h"
#include "orchestrator/kinds/kind.h"
#include "orchestrator/report/report.h"

const char *const EVAL_MODE_NAMES[] = {[MODE_TEST] = "test",
                                       [MODE_BENCHMARK] = "benchmark",
                                       [MODE_LEADERBOARD] = "leaderboard",
                                       [MODE_PROFILE] = "profile",
                                       NULL};

enum { UNSEEN_SETS = 3 };

typedef struct {
    Task *task;
    GPtrArray *selected_tasks; /* one for each platform */
    char *command;
} Candidate;

struct Evaluation {
    const Project *project;
    const Settings *settings;
    EvalSettings asked;
    CheckOptions checks;
    Sandbox sandbox;
    char *task_path;
    Task *task;
    GPtrArray *baselines; /* SelectedTask */
    GPtrArray *candidates;
    Feed feed;
};

static void candidate_free(void *data)
{
    Candidate *candidate = data;
    g_ptr_array_unref(candidate->selected_tasks);
    task_free(candidate->task);
    g_free(candidate->command);
    g_free(candidate);
}

static GPtrArray *select_selected_tasks(const Evaluation *evaluation, Task *task)
{
    g_autoptr(GPtrArray) tasks = g_ptr_array_new();
    g_ptr_array_add(tasks, task);
    return selection_apply(&evaluation->settings->selection, tasks);
}

static void add_patterns(GString *command, const char *option, char *const *patterns)
{
    for (; patterns && *patterns; patterns++) {
        g_autofree char *word = text_shell_word(*patterns);
        g_string_append_printf(command, " %s=%s", option, word);
    }
}

static char *reproducing_command(const Evaluation *evaluation, const char *path)
{
    const EvalSettings *asked = &evaluation->asked;
    g_autofree char *task = text_shell_word(evaluation->task_path), *word = text_shell_word(path);
    GString *command = g_string_new(NULL);
    g_string_printf(command, "cordon eval %s %s", task, word);
    if (asked->mode != MODE_TEST)
        g_string_append_printf(command, " --mode %s", EVAL_MODE_NAMES[asked->mode]);
    if (asked->trials)
        g_string_append_printf(command, " --trials %d", asked->trials);
    if (asked->atol >= 0)
        g_string_append_printf(command, " --atol %.15g", asked->atol);
    if (asked->rtol >= 0)
        g_string_append_printf(command, " --rtol %.15g", asked->rtol);
    add_patterns(command, "--require", asked->required);
    add_patterns(command, "--forbid", asked->forbidden);
    if (asked->ranks)
        g_string_append_printf(command, " --ranks %d", asked->ranks);
    g_autofree char *inputs = asked->inputs ? text_shell_word(asked->inputs) : NULL;
    if (inputs)
        g_string_append_printf(command, " --inputs=%s", inputs);
    if (asked->is_dry)
        g_string_append(command, " --dry-run");
    if (asked->is_trusted)
        g_string_append(command, " --trusted");
    return g_string_free(command, FALSE);
}

static Task *load_candidate(const Evaluation *evaluation, const CandidateRequest *request)
{
    const char *root = evaluation->project->root;
    if (request->error) {
        Task *task = task_new(evaluation->task->kind, request->name, root);
        task->error = g_strdup(request->error);
        return task;
    }
    CandidateSource source = {root,
                              request->name,
                              request->path,
                              evaluation->asked.mode,
                              evaluation->checks.trials,
                              evaluation->settings->seed,
                              evaluation->asked.score == SCORE_LAST};
    return evaluation->task->kind->candidates->load(evaluation->task, &source);
}

guint evaluation_add(Evaluation *evaluation, const CandidateRequest *request)
{
    Candidate *candidate = g_new(Candidate, 1);
    candidate->task = load_candidate(evaluation, request);
    candidate->selected_tasks = select_selected_tasks(evaluation, candidate->task);
    const char *path = request->is_uploaded ? request->name : request->path;
    candidate->command = request->path ? reproducing_command(evaluation, path) : NULL;
    g_ptr_array_add(evaluation->candidates, candidate);
    for (guint i = 0; i < candidate->selected_tasks->len; i++) {
        SelectedTask *selected = candidate->selected_tasks->pdata[i];
        selected->checks = evaluation->checks;
        selected->checks.is_candidate = !request->error;
        selected->baseline = selected->cases->len ? evaluation->baselines->pdata[i] : NULL;
        selected->command = candidate->command ? candidate->command : "";
        g_queue_push_tail(&evaluation->feed.selected_tasks, selected);
    }
    return candidate->selected_tasks->len;
}

const char *evaluation_file_name(const Evaluation *evaluation)
{
    return evaluation->task->kind->candidates->file_name(evaluation->task);
}

Feed *evaluation_start(Evaluation *evaluation)
{
    const EvalSettings *asked = &evaluation->asked;
    evaluation->feed =
        (Feed){.samples = evaluation->baselines,
               .facts = json_pack("{ss ss sb sf}", "mode", EVAL_MODE_NAMES[asked->mode], "score",
                                  SCORE_NAMES[MAX(asked->score, 0)], "timed",
                                  evaluation->checks.is_timed, "reward", asked->reward)};
    return &evaluation->feed;
}

Task *evaluation_load_task(const Project *project, const char *path, GError **error)
{
    g_autoptr(Task) task = kinds_load_file(path);
    if (!task && !(task = project_load_task(project, path, error)))
        return NULL;
    dependency_check_uses(project->dependencies, task);
    secrets_learn(task->environment);
    if (task->error)
        error_set(error, "%s", task->error);
    else if (!task->kind->candidates)
        error_set(error,
                  "%s is a %s, which has no kernels to replace; name a task that has `kernels`",
                  path, task->kind->name);
    else
        return g_steal_pointer(&task);
    return NULL;
}

static bool load_task(Evaluation *evaluation, GError **error)
{
    Task *task = evaluation->task =
        evaluation_load_task(evaluation->project, evaluation->task_path, error);
    if (!task)
        return false;
    const CandidateOps *candidates = task->kind->candidates;
    if (!candidates->has_python_options &&
        (evaluation->asked.ranks || evaluation->asked.inputs || evaluation->asked.is_dry))
        return error_set(
            error, "--ranks, --inputs and --dry-run are for a reference in Python; remove them");
    if (evaluation->asked.score < 0)
        evaluation->asked.score = text_index(SCORE_NAMES, task->ranking);
    return candidates->accept(task, &evaluation->asked, error);
}

static bool choose_checks(Evaluation *evaluation, Settings *settings, GError **error)
{
    const EvalSettings *asked = &evaluation->asked;
    static const int TRIALS[] = {
        [MODE_TEST] = 5, [MODE_BENCHMARK] = 2, [MODE_LEADERBOARD] = 5, [MODE_PROFILE] = 1};
    bool is_timed = asked->mode == MODE_BENCHMARK || asked->mode == MODE_LEADERBOARD;
    if (!is_timed && (asked->runs || asked->budget_ms))
        return error_set(error, "--runs and --budget are for timing; add --mode benchmark");
    /* Files hold the answers to one set of inputs. */
    bool is_fixed = evaluation->task->answers_where;
    if (is_fixed && asked->mode == MODE_LEADERBOARD)
        return error_set(error,
                         "%s: a leaderboard needs inputs that no candidate can know, and "
                         "these answers are files; compute them in C, Python or CUDA",
                         evaluation->task->answers_where);
    evaluation->checks = (CheckOptions){
        .is_private = !is_fixed && (!settings->has_seed || asked->mode == MODE_LEADERBOARD),
        .trials = is_fixed        ? 1
                  : asked->trials ? asked->trials
                                  : TRIALS[asked->mode],
        .unseen = asked->mode == MODE_LEADERBOARD ? UNSEEN_SETS : 0,
        .is_timed = is_timed,
        .is_profiled = asked->mode == MODE_PROFILE,
        .runs = asked->runs,
        .budget_ms = asked->budget_ms};
    /* Of 52 bits, which every reader of JSON keeps whole. */
    if (evaluation->checks.is_private)
        settings->seed = (uint64_t)g_random_int() << 20 ^ g_random_int();
    return true;
}

/* With no -p, the first simulator that the task has. */
static bool select_baselines(Evaluation *evaluation, Selection *selection, GError **error)
{
    for (int i = 0; !selection->platforms && i < PLATFORM_COUNT; i++)
        if (PLATFORMS[i].is_simulated && PLATFORMS[i].vendor & evaluation->task->vendors)
            selection->platforms = 1U << i;
    selection->all_cases = !selection->case_name;
    GPtrArray *baselines = evaluation->baselines =
        select_selected_tasks(evaluation, evaluation->task);
    if (!baselines->len)
        return error_set(error, "%s has no case '%s'; `cordon list --all` shows its cases",
                         evaluation->task_path, selection->case_name);
    for (guint i = 0; i < baselines->len; i++) {
        SelectedTask *baseline = baselines->pdata[i];
        baseline->checks = evaluation->checks;
        if (baseline->checks.is_profiled && !baseline->platform->profiler &&
            !evaluation->task->kind->candidates->has_profiler)
            return error_set(error, "%s has no profiler; use -p cuda or -p hip",
                             baseline->platform->name);
    }
    return true;
}

/* A simulator usually has a device for each CPU, which may be fewer than --ranks needs. */
static void provide_devices(const Evaluation *evaluation, Settings *settings)
{
    bool is_simulated = true;
    for (guint i = 0; i < evaluation->baselines->len; i++)
        is_simulated &=
            ((const SelectedTask *)evaluation->baselines->pdata[i])->platform->is_simulated;
    if (is_simulated && !settings->devices && evaluation->asked.ranks > settings->limits.cpus)
        settings->devices = g_strdup_printf("0-%d", evaluation->asked.ranks - 1);
}

static bool confine(Evaluation *evaluation, Settings *settings, GError **error)
{
    const Task *task = evaluation->task;
    Sandbox *sandbox = &evaluation->sandbox;
    if (evaluation->asked.is_trusted)
        return true;
    if (!confinement_prepare(sandbox, evaluation->project->root, task->directory, settings, error))
        return false;
    for (guint i = 0; i < evaluation->baselines->len; i++)
        if (sandbox->method == SANDBOX_LANDLOCK &&
            (evaluation->asked.inputs ||
             (task->devices > 1 &&
              !((const SelectedTask *)evaluation->baselines->pdata[i])->platform->is_simulated)))
            return error_set(error,
                             "this host cannot give a candidate's ranks a network of their own; "
                             "allow user namespaces, or give --trusted to run candidates with all "
                             "your rights");
    task->kind->candidates->confine(task, evaluation->project->root, sandbox);
    settings->sandbox = sandbox;
    return true;
}

Evaluation *evaluation_new(const Project *project, const char *task_path, const EvalSettings *asked,
                           Settings *settings, GError **error)
{
    g_autoptr(Evaluation) evaluation = g_new(Evaluation, 1);
    *evaluation = (Evaluation){.project = project,
                               .settings = settings,
                               .asked = *asked,
                               .task_path = g_strdup(task_path),
                               .candidates = g_ptr_array_new_with_free_func(candidate_free)};
    if (!load_task(evaluation, error) || !choose_checks(evaluation, settings, error) ||
        !select_baselines(evaluation, &settings->selection, error) ||
        !confine(evaluation, settings, error))
        return NULL;
    provide_devices(evaluation, settings);
    return g_steal_pointer(&evaluation);
}

void evaluation_free(Evaluation *evaluation)
{
    g_queue_clear(&evaluation->feed.selected_tasks);
    json_decref(evaluation->feed.facts);
    g_ptr_array_unref(evaluation->candidates);
    g_clear_pointer(&evaluation->baselines, g_ptr_array_unref);
    g_clear_pointer(&evaluation->task, task_free);
    sandbox_clear(&evaluation->sandbox);
    g_free(evaluation->task_path);
    g_free(evaluation);
}
