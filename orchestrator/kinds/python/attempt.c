/* An attempt at a Python candidate is one job of a checker. The first that passes in `test` mode
 * leaves its trials for the later ones on that model of device, which then start no reference. */
#include "base/clock.h"
#include "orchestrator/kinds/python/python.h"
#include "runner/format/job.h"

/* Kept trials take at most one part in this of the host's memory. */
enum { KEPT_SHARE = 8 };

/* Sharing a device makes an attempt at most this many times slower. */
enum { MOST_SLOWING = 32 };

/* How an attempt can end when others take its time or its memory. The vendors' libraries have many
 * words for a lack of memory. */
static const char CROWDED[] = "(?i)timed out|memory|alloc|signal 9|resource|"
                              "cu(da|blas|dnn|fft|solver|sparse)|\\bhip|rocblas|miopen|an engine";

typedef struct {
    PythonCode *code;
    PythonProblem *problem;
    const Attempt *planned; /* the policy keeps it for the whole run */
    int64_t started_ms, timeout_ms;
    char *model; /* the key of its kept trials */
    bool is_confined;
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
    problem->has_triton |= end->result.outcome == OUTCOME_PASS && attempt->code->uses_triton;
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

/* A failure that others on the device may have caused is not the candidate's until it has come
 * again without them. */
static void allow_for_sharing(const PythonAttempt *attempt, CheckerEnd *end, AttemptReport *report)
{
    Result *result = &end->result;
    Outcome outcome = result->outcome, earlier = attempt->code->shared_failure;
    attempt->code->shared_failure = OUTCOME_NONE;
    if (outcome == OUTCOME_PASS) {
        int64_t took_ms = clock_now_ms() - attempt->started_ms;
        report->facts.excuses_failures =
            earlier && (earlier != OUTCOME_TIMEOUT || took_ms * MOST_SLOWING > attempt->timeout_ms);
        report->excuse =
            report->facts.excuses_failures ? "it passed once it had the device to itself" : NULL;
        return;
    }
    bool is_crowded = !outcome_is_wrong_answer(outcome) &&
                      g_regex_match_simple(CROWDED, result->message, G_REGEX_RAW, 0);
    /* Under MPS one process's fault ends the others, but confined code does not find the server. */
    report->facts.is_own_failure = end->findings.was_controlled && !is_crowded &&
                                   (outcome != OUTCOME_FAULT || attempt->is_confined);
    if (!is_crowded || !attempt->planned->was_shared)
        return;
    if (outcome_is_ambiguous(outcome))
        attempt->code->shared_failure = outcome;
    else
        result_set(result, OUTCOME_BUSY, "beside other candidates: %s", result->message);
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
    AttemptReport report = {.end = {result, .logged = end->has_log},
                            .facts = {.culprit = -1,
                                      .was_repeated = end->findings.was_repeated,
                                      .is_small = end->findings.is_small,
                                      .is_stuck = end->is_stuck}};
    allow_for_sharing(attempt, end, &report);
    /* The reference runs on the same device, which may be what has spoiled it. */
    report.facts.in_trusted_code =
        end->findings.in_reference && result->outcome == OUTCOME_TASK_ERROR;
    report.facts.doubts_device = result->outcome == OUTCOME_ENVIRONMENT_ERROR;
    attempt->done(&report, attempt->data);
    g_free(attempt->model);
}

void python_start(const AttemptRequest *request, AttemptDone done, void *data)
{
    const SelectedTask *selected = request->selected;
    const CheckOptions *checks = &selected->checks;
    PythonCode *code = selected->task->data;
    PythonProblem *problem = code->problem;
    PythonAttempt attempt = {
        code,
        problem,
        request->attempt,
        clock_now_ms(),
        settings_timeout_ms(request->settings, selected->task),
        g_strjoin(" ", selected->platform->name, request->handles[0]->device->model, NULL),
        request->settings->sandbox,
        done,
        data};
    const KeptTrials *kept = g_hash_table_lookup(problem->kept, attempt.model);
    int width = request->attempt->width;
    /* A context is then far cheaper, but a missing wait between streams would not show. */
    bool single_stream = !code->uses_streams && !problem->inputs && !checks_needs_quiet(checks);
    g_auto(GStrv) environment = handle_environment(request->handles, width, NULL, single_stream);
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
                          attempt.timeout_ms,
                          code};
    python_run_checker(&run, on_checked, g_memdup2(&attempt, sizeof attempt));
}
