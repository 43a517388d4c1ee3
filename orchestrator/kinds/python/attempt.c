/* An attempt at a Python candidate is one job of a checker. The first that passes in `test` mode
 * leaves its trials for the later ones on that model of device, which then start no reference. */
#include "orchestrator/kinds/python/python.h"
#include "runner/format/job.h"

/* Kept trials take at most one part in this of the host's memory. */
enum { KEPT_SHARE = 8 };

typedef struct {
    PythonProblem *problem;
    char *model; /* the key of its kept trials */
    AttemptDone done;
    void *data;
} PythonAttempt;

void kept_trials_free(KeptTrials *kept)
{
    json_decref(kept->described);
    g_array_unref(kept->files);
    g_free(kept);
}

static void learn(const PythonAttempt *attempt, CheckerEnd *end)
{
    PythonProblem *problem = attempt->problem;
    problem->is_reviewed |= end->findings.is_reviewed;
    if (end->findings.rounding.is_known)
        problem->rounding = end->findings.rounding;
    if (!problem->warning)
        problem->warning = g_strdup(end->findings.warning);
    const json_t *kept = end->findings.kept;
    /* If cordon is short of descriptors, some of the files have not arrived. */
    size_t files = json_array_size(kept) * json_array_size(json_array_get(kept, 0));
    if (end->findings.in_reference) {
        g_hash_table_remove(problem->kept, attempt->model);
    } else if (kept && files == end->kept_files->len) {
        KeptTrials trials = {g_steal_pointer(&end->findings.kept),
                             g_steal_pointer(&end->kept_files)};
        g_hash_table_insert(problem->kept, g_strdup(attempt->model),
                            g_memdup2(&trials, sizeof trials));
    }
}

static void on_checked(CheckerEnd *end, void *data)
{
    g_autofree PythonAttempt *attempt = data;
    Result *result = &end->result;
    learn(attempt, end);
    if (result->outcome == OUTCOME_PASS && attempt->problem->warning) {
        result->metrics = result->metrics ? result->metrics : json_object();
        json_object_set_new(result->metrics, "warning", json_text(attempt->problem->warning));
    }
    /* The reference runs on the same device, which may be what has spoiled it. */
    AttemptReport report = {.end = {result, .logged = end->has_log},
                            .facts = {.culprit = -1,
                                      .in_trusted_code = end->findings.in_reference &&
                                                         result->outcome == OUTCOME_TASK_ERROR,
                                      .doubts_device = result->outcome == OUTCOME_ENVIRONMENT_ERROR,
                                      .was_repeated = end->findings.was_repeated,
                                      .is_stuck = end->is_stuck}};
    attempt->done(&report, attempt->data);
    g_free(attempt->model);
}

void python_start(const AttemptRequest *request, AttemptDone done, void *data)
{
    const SelectedTask *selected = request->selected;
    const CheckOptions *checks = &selected->checks;
    PythonProblem *problem = ((const PythonCode *)selected->task->data)->problem;
    PythonAttempt attempt = {
        problem, g_strjoin(" ", selected->platform->name, request->handles[0]->device->model, NULL),
        done, data};
    const KeptTrials *kept = g_hash_table_lookup(problem->kept, attempt.model);
    int width = request->attempt->width;
    g_auto(GStrv) environment = handle_environment(request->handles, width, NULL, false);
    g_autofree char *profile =
        checks->is_profiled ? g_strconcat(request->log, ".profile", NULL) : NULL;
    bool is_dry = problem->asked->is_dry;
    g_autofree char *dump = request->log && (is_dry || !checks->is_private)
                                ? g_strconcat(request->log, JOB_DUMP_SUFFIX, NULL)
                                : NULL;
    PythonJob job = {
        .is_dry = is_dry,
        .dump = dump,
        .on_gpu = !selected->platform->is_simulated,
        .ranks = width,
        .checks = *checks,
        .profile = profile,
        .kept = kept ? kept->described : NULL,
        .room_bytes = checks->is_timed ? 0 : request->settings->limits.memory_bytes / KEPT_SHARE};
    job.checks.trials = is_dry ? 1 : checks->trials;
    CheckerRequest run = {selected,
                          request->settings,
                          request->preparation->data,
                          request->handles[0]->children,
                          job,
                          kept ? kept->files : NULL,
                          environment,
                          request->log,
                          settings_timeout_ms(request->settings, selected->task)};
    python_run_checker(&run, on_checked, g_memdup2(&attempt, sizeof attempt));
}
