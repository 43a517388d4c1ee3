/* Does one attempt at a Python candidate (runner/format/python_job.h). The checker runs no Python
 * and never opens the device. It passes inputs from the reference's processes to the candidate's,
 * compares what both give back, and keeps the time. The candidate gets no descriptor of a wanted
 * output, no seed of an input and no channel to cordon. */
#include "runner/benchmark.h"
#include "runner/modes.h"
#include "runner/python_test/dry_run.h"
#include "runner/python_test/problem_check.h"
#include "runner/python_test/reference.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sys/prctl.h>

/* Two right implementations can differ by this many times the rounding error of one. */
static const double ROUNDING_FACTOR = 4;

typedef struct {
    const PythonJob *job;
    Channel *cordon;
    Fd source;
    Reference reference;
    Team candidate;
    json_t *described;   /* the outputs of the candidate's latest run */
    GPtrArray *accepted; /* the latest outputs that a GPU MODE problem's check has passed */
    int set;             /* the number of the reference's latest trial */
    bool has_imported;   /* the candidate's code has begun to run */
    bool has_loaded;     /* its import has ended well */
    bool has_inputs;     /* it has been given the reference's latest trial */
    bool has_tried_f64;
    PythonFindings findings;
    Result result;
} Checker;

/* Cordon stops the candidate's clock meanwhile, and blames the reference for a timeout. */
static bool turn_to_reference(Checker *checker, bool is_reference)
{
    if (checker->findings.in_reference != is_reference)
        channel_send(checker->cordon, json_pack("{sb}", "reference", is_reference), NULL, 0);
    checker->findings.in_reference = is_reference;
    return true;
}

static bool make_trial(Checker *checker, int set)
{
    checker->set = set;
    checker->has_inputs = false;
    return turn_to_reference(checker, true) && reference_make_trial(&checker->reference, set);
}

static bool give_inputs(Checker *checker)
{
    checker->has_inputs = true;
    return turn_to_reference(checker, false) &&
           team_give(&checker->candidate, "load", checker->reference.trial.inputs);
}

static bool load(int set, void *data)
{
    Checker *checker = data;
    if (!make_trial(checker, set))
        return false;
    if (set < checks_trials(&checker->job->checks))
        return give_inputs(checker);
    checker->has_inputs = true;
    return turn_to_reference(checker, false) &&
           team_load_partly(&checker->candidate, checker->reference.trial.inputs);
}

/* Errors build up in a deep model, until right implementations differ by more than the default
 * tolerances allow. So a candidate may be about as far off as the reference is from itself in f64.
 */
static bool check_values(Checker *checker, const GPtrArray *got)
{
    const PythonJob *job = checker->job;
    Reference *reference = &checker->reference;
    Rounding *rounding = &checker->findings.rounding;
    double error = outputs_find_worst_error(job, &reference->trial, got);
    if (error == 0)
        return true;
    if (job->atol < 0 && job->rtol < 0 && isfinite(error) && !rounding->is_known &&
        !checker->has_tried_f64) {
        checker->has_tried_f64 = turn_to_reference(checker, true);
        *rounding = reference_measure_rounding(reference);
        if (!reference_confirm(reference))
            return false;
        turn_to_reference(checker, false);
    }
    bool is_rounding = error <= ROUNDING_FACTOR * rounding->error;
    if (is_rounding && rounding->is_gross)
        return result_set(&checker->result, OUTCOME_TASK_ERROR,
                          "%s: its own rounding errors reach %.2g, so it cannot judge a candidate "
                          "that is off by %.2g; choose other inputs, or give --atol",
                          job->reference_name, rounding->error, error);
    return (is_rounding && outputs_are_close(job, &reference->trial, got)) ||
           outputs_check_values(job, &reference->trial, got, &checker->result);
}

/* An output can make the problem's check fail or hang, so that runs in the candidate's turn. */
static bool check_by_problem(Checker *checker)
{
    Reference *reference = &checker->reference;
    g_clear_pointer(&checker->accepted, g_ptr_array_unref);
    return turn_to_reference(checker, true) && problem_check_prepare(reference) &&
           turn_to_reference(checker, false) &&
           (checker->accepted =
                problem_check_outputs(reference, &checker->candidate, checker->described));
}

static bool check(void *data)
{
    Checker *checker = data;
    if (checker->job->submission)
        return check_by_problem(checker);
    const Trial *trial = &checker->reference.trial;
    if (!outputs_check_form(checker->job, trial, checker->described, &checker->result))
        return false;
    g_autoptr(json_t) layout = outputs_describe(trial);
    g_autoptr(GPtrArray) got = team_fetch(&checker->candidate, "fetch_outputs", layout);
    return got && check_values(checker, got) &&
           outputs_check_inputs(checker->job, trial, got, &checker->result);
}

static bool run_trial(Checker *checker)
{
    json_decref(checker->described);
    checker->described = team_ask(&checker->candidate, json_pack("{ss}", "do", "run"), -1);
    return checker->described &&
           (checker->job->is_dry ? dry_run_save(&checker->candidate, checker->described)
                                 : check(checker));
}

static bool run_timed(bool is_baseline, TimingSample *sample, void *data)
{
    Checker *checker = data;
    turn_to_reference(checker, is_baseline);
    json_decref(checker->described);
    checker->described =
        team_time(is_baseline ? &checker->reference.team : &checker->candidate,
                  checker->accepted ? checker->accepted : checker->reference.trial.wanted, sample);
    return checker->described;
}

static void dismiss(void *data)
{
    team_stop(&((Checker *)data)->candidate);
}

static bool measure(Checker *checker)
{
    const PythonJob *job = checker->job;
    g_autofree char *name = g_path_get_basename(job->reference_name);
    BenchmarkSubject subject = {.name = job->submission ? checker->reference.line : name,
                                .where = job->candidate_name,
                                .checks = &job->checks,
                                .has_baseline = !job->submission,
                                .is_end_to_end = job->checks.unseen,
                                .load = load,
                                .run = run_timed,
                                .check = check,
                                .dismiss = job->submission ? NULL : dismiss,
                                .data = checker};
    json_t *timed = benchmark_measure(&subject, &checker->result);
    if (timed && !checker->result.metrics)
        checker->result.metrics = json_pack("{s[]}", "cases");
    return json_array_append_new(json_object_get(checker->result.metrics, "cases"), timed) == 0;
}

static bool profile(Checker *checker)
{
    const PythonJob *job = checker->job;
    g_autoptr(GArray) files = files_descriptor_array_new();
    g_mkdir_with_parents(job->profile, 0777);
    for (int rank = 0; rank < job->ranks; rank++) {
        g_autofree char *path = g_strdup_printf("%s/rank%d.json", job->profile, rank);
        Fd file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
        if (file < 0)
            return result_set(&checker->result, OUTCOME_ENVIRONMENT_ERROR, "cannot write %s: %s",
                              path, g_strerror(errno));
        g_array_append_val(files, file);
    }
    g_autoptr(json_t) answers = team_ask_each(&checker->candidate, "profile", (Fd *)files->data);
    double all_us = 0, own_us = 0;
    for (size_t rank = 0; rank < json_array_size(answers); rank++) {
        all_us += json_get_real(json_array_get(answers, rank), "all_us");
        own_us += json_get_real(json_array_get(answers, rank), "own_us");
    }
    if (answers)
        checker->result.metrics =
            json_pack("{so so*}", "profile", json_text(job->profile), "own_share",
                      all_us > 0 ? json_real(CLAMP(own_us / all_us, 0, 1)) : NULL);
    return answers;
}

/* No code of the candidate's runs before it is imported, so its time starts there. */
static bool import_candidate(Checker *checker)
{
    Team *candidate = &checker->candidate;
    checker->has_imported =
        team_start(candidate, checker->cordon, reference_model_seed(&checker->reference));
    return checker->has_imported && turn_to_reference(checker, false) &&
           team_order(candidate,
                      json_pack("{ss ss ss?}", "do", "import_candidate", "name",
                                checker->job->candidate_name, "path", checker->job->submission),
                      checker->source);
}

static bool run_cases(Checker *checker)
{
    bool ok = checker->has_loaded =
        reference_open(&checker->reference) && import_candidate(checker);
    for (char **line = checker->job->cases; ok && *line; line++) {
        checker->reference.line = *line;
        ok = load(0, checker) && run_trial(checker) &&
             (!checker->job->checks.is_timed || measure(checker));
    }
    if (!ok)
        g_clear_pointer(&checker->result.metrics, json_decref);
    return ok;
}

static bool run_all(Checker *checker)
{
    const PythonJob *job = checker->job;
    turn_to_reference(checker, true);
    if (job->only_imports)
        return import_candidate(checker);
    if (job->submission)
        return run_cases(checker);
    checker->has_loaded =
        reference_open(&checker->reference) && make_trial(checker, 0) && import_candidate(checker);
    bool ok = checker->has_loaded &&
              team_give(&checker->candidate, "build", checker->reference.arguments) &&
              give_inputs(checker) && run_trial(checker);
    for (int set = 1; ok && set < checks_trials(&job->checks); set++)
        ok = load(set, checker) && run_trial(checker);
    return ok && (!job->checks.is_timed || measure(checker)) &&
           (!job->checks.is_profiled || profile(checker));
}

static void compare_weights(const json_t *wanted, const json_t *got, Result *result)
{
    const char *name;
    json_t *start;
    json_object_foreach ((json_t *)wanted, name, start) {
        if (json_object_get(got, name) && !json_equal(start, json_object_get(got, name))) {
            result_add_detail(result,
                              "its '%s' is not the reference's; both are built from one seed, so "
                              "create the same weights in the same order",
                              name);
            return;
        }
    }
}

static bool check_host(Checker *checker)
{
    const PythonJob *job = checker->job;
    Team *team = &checker->reference.team;
    return (!job->uses_triton && !job->uses_extensions) ||
           ((team->members || team_start(team, checker->cordon, 0)) &&
            team_order(team,
                       json_pack("{ss sb sb}", "do", "check_host", "triton", job->uses_triton,
                                 "extensions", job->uses_extensions),
                       -1));
}

/* A wrong answer or an exception that comes twice needs no retry in a new process. After one rank's
 * exception, the others may be waiting for it. */
static bool fails_again(Checker *checker, const Result *failure)
{
    bool has_raised = failure->outcome == OUTCOME_CRASH && checker->job->ranks == 1 &&
                      checker->has_inputs && checker->candidate.members[0].pid;
    bool is_repeated = (has_raised || failure->outcome == OUTCOME_MISMATCH) &&
                       give_inputs(checker) && !run_trial(checker) &&
                       checker->result.outcome == failure->outcome &&
                       (!has_raised || g_str_equal(checker->result.message, failure->message));
    result_clear(&checker->result);
    return is_repeated;
}

static bool confirm_reference(Checker *checker)
{
    return (checker->job->submission ? problem_check_confirm
                                     : reference_confirm)(&checker->reference);
}

/* The candidate has failed. That stands unless, with the candidate gone, the reference fails on the
 * same device and inputs, or the host lacks what the candidate needs. */
static void run_control(Checker *checker)
{
    Result failure = checker->result;
    checker->result = (Result){0};
    bool is_mismatch = failure.outcome == OUTCOME_MISMATCH;
    bool was_repeated = fails_again(checker, &failure);
    g_autoptr(json_t) weights = json_incref(checker->candidate.weights);
    team_stop(&checker->candidate);
    turn_to_reference(checker, true);
    bool is_controlled = checker->has_loaded && !checker->job->is_dry;
    bool stands = !is_controlled || confirm_reference(checker);
    if (is_mismatch)
        compare_weights(checker->reference.team.weights, weights, &failure);
    if (!stands || (!is_mismatch && !check_host(checker))) {
        result_clear(&failure);
        return;
    }
    checker->result = failure;
    checker->findings.in_reference = false;
    checker->findings.was_repeated = was_repeated;
    checker->findings.was_controlled = is_controlled;
}

/* The reference has run out of memory while the candidate was alive, perhaps because the candidate
 * took it. If so, it works once that is gone. */
static void retry_reference(Checker *checker)
{
    Result failure = checker->result;
    checker->result = (Result){0};
    team_stop(&checker->candidate);
    team_stop(&checker->reference.team);
    if (reference_make_trial(&checker->reference, checker->set) && confirm_reference(checker)) {
        checker->findings.in_reference = false;
        result_set(&checker->result, OUTCOME_FAULT,
                   "%s: the reference fails beside it, and not without it: %s",
                   checker->job->candidate_name, failure.message);
    }
    result_clear(&failure);
}

static void assign_blame(Checker *checker)
{
    Outcome outcome = checker->result.outcome;
    if (!checker->findings.in_reference &&
        (outcome_is_ambiguous(outcome) || outcome == OUTCOME_BUILD_ERROR))
        run_control(checker);
    else if (checker->findings.in_reference && checker->has_imported &&
             g_regex_match_simple("(?i)memory|alloc|signal 9", checker->result.message, G_REGEX_RAW,
                                  0))
        retry_reference(checker);
}

void python_checker_main(Channel *channel, const char *unused)
{
    /* Now no other process of the same user can open the wanted outputs here. */
    prctl(PR_SET_DUMPABLE, 0);
    g_autoptr(json_t) message = channel_receive(channel);
    if (!message)
        return;
    PythonJob job = {0};
    fields_from_json(PYTHON_JOB_FIELDS, message, &job);
    Checker checker = {&job, channel, channel_take_fd(channel)};
    reference_init(&checker.reference, &job, channel, &checker.result);
    checker.findings.rounding = job.rounding;
    checker.candidate = (Team){&job, true, &checker.result};
    g_autoptr(GArray) kept = g_array_new(FALSE, FALSE, sizeof(Fd));
    if (run_all(&checker)) {
        checker.result.outcome = OUTCOME_PASS;
        /* Two implementations have agreed on these outputs, so no bad device has spoiled them. */
        checker.findings.kept = reference_describe_kept(&checker.reference, kept);
    } else {
        assign_blame(&checker);
        if (checker.reference.line)
            result_set(&checker.result, checker.result.outcome, "%s (case %s)",
                       checker.result.message, checker.reference.line);
    }
    checker.findings.is_reviewed = checker.reference.is_reviewed;
    checker.findings.is_small = checker.reference.is_small;
    checker.findings.warning = checker.reference.warning;
    json_t *answer = json_from_result(&checker.result);
    json_object_update_new(answer, fields_to_json(PYTHON_FINDINGS_FIELDS, &checker.findings));
    team_stop(&checker.candidate);
    team_stop(&checker.reference.team);
    channel_send(channel, answer, (const Fd *)kept->data, kept->len);
    reference_clear(&checker.reference);
    json_decref(checker.findings.kept);
    json_decref(checker.described);
    g_clear_pointer(&checker.accepted, g_ptr_array_unref);
    result_clear(&checker.result);
    files_close(&checker.source);
    fields_clear(PYTHON_JOB_FIELDS, &job);
}
