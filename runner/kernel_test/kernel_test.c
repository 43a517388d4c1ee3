#include "runner/kernel_test/kernel_test.h"

#include "runner/kernel_test/stage.h"

static const char SHORTAGE[] = "(?i)memory|alloc";

static bool run_trials(KernelTest *test, Result *result)
{
    const Job *job = test->own.job;
    int sets = job->kind == JOB_REFERENCE ? checks_sets(&job->checks) : checks_trials(&job->checks);
    for (int set = 0; set < sets; set++) {
        test->set = set;
        for (guint i = (guint)job->rank; i < job->plans->len; i += (guint)job->ranks) {
            kernel_test_begin_case(test, i);
            if (kernel_test_try_schedules(test, result)) {
                test->has_run = true;
                continue;
            }
            if (set && outcome_is_ambiguous(result->outcome))
                result_set(result, result->outcome, "%s (in trial %d)", result->message, set + 1);
            return false;
        }
    }
    return true;
}

/* Checks the baseline on the current case, starting its device worker if it needs one. It runs on
 * every set of inputs that the candidate has had, ending with the current one. In a timed job it
 * runs at least twice, because global variables can make a kernel wrong from its second run on. A
 * baseline that cannot run here is dropped. */
static bool check_baseline(KernelTest *test, Result *result)
{
    int last = test->set;
    Implementation *baseline = &test->baseline;
    if (!baseline->plans)
        return true;
    kernel_test_turn_to(test, baseline);
    bool ok = baseline->device || baseline->remote ||
              (baseline->remote =
                   remote_start(test->platform_name, baseline->job, REMOTE_BASELINE, result));
    for (int i = test->own.job->checks.is_timed && !last ? -1 : 0; ok && i <= last; i++) {
        test->set = MAX(i, 0);
        ok = kernel_test_try(test, baseline, result);
    }
    if (ok)
        return true;
    if (outcome_culprit(result->outcome) != CULPRIT_CANDIDATE)
        return false;
    result_clear(result);
    baseline->plans = NULL;
    return true;
}

/* With empty tensors there may be no work, and the time of none means nothing. */
static bool is_worth_timing(const KernelTest *test, guint index)
{
    const Plan *plan = implementation_plan(&test->own, index);
    bool has_work =
        !plan_is_empty(plan) &&
        !(test->baseline.plans && plan_is_empty(implementation_plan(&test->baseline, index)));
    return test->own.job->ranks > 1 || (has_work && case_compares_anything(&plan->data));
}

/* Checks the current case, and times it if the task asks for that. */
static bool run_case(KernelTest *test, Result *result)
{
    const Job *job = test->own.job;
    test->set = 0;
    if (!kernel_test_try_schedules(test, result) ||
        (job->checks.is_stressed && !kernel_test_stress(test, result)))
        return false;
    if (job->checks.is_timed && job->kind == JOB_ATTEMPT && is_worth_timing(test, test->plan) &&
        !(result->metrics = timing_measure(test, result)))
        return false;
    result->outcome = OUTCOME_PASS;
    return true;
}

/* Runs the wanted cases of a task, and reports each. A wrong answer leaves the process sound, so
 * the other cases go on in it. Any other failure ends the job, as does any failure of one rank
 * among several, whose peers may be waiting for it. */
static bool run_cases(KernelTest *test, Result *result)
{
    const Job *shared = test->own.job;
    Job job = *shared;
    test->own.job = &job;
    guint first_wrong = 0;
    bool is_sound = true;
    for (guint i = (guint)job.rank; is_sound && i < job.plans->len; i += (guint)job.ranks) {
        if (job.wanted_cases[i / (guint)job.ranks] == '0')
            continue;
        kernel_test_begin_case(test, i);
        g_auto(Result) own = {0};
        bool passed = run_case(test, &own);
        is_sound = passed || (own.outcome == OUTCOME_MISMATCH && job.ranks == 1);
        if (is_sound)
            channel_send(test->channel, json_pack("{so}", "case_end", json_from_result(&own)), NULL,
                         0);
        if (!passed && (!is_sound || !result->outcome)) {
            result_copy(result, &own);
            first_wrong = i;
            /* The tensors of the first wrong case are the ones that are saved. */
            job.dump = NULL;
        }
    }
    /* Cordon attributes the job's result to the case that was announced last. */
    if (result->outcome && is_sound)
        kernel_test_begin_case(test, first_wrong);
    test->own.job = shared;
    return !result->outcome;
}

/* On a leaderboard, this comes before any of a candidate's host code can have run. */
static bool time_baseline_alone(KernelTest *test, Result *result)
{
    const Job *job = test->own.job;
    if (!job->checks.unseen || !test->own.remote)
        return true;
    test->alone_us = g_new0(double, job->plans->len);
    for (guint i = (guint)job->rank; i < job->plans->len; i += (guint)job->ranks) {
        if (!test->baseline.plans || !is_worth_timing(test, i))
            continue;
        kernel_test_begin_case(test, i);
        if (!check_baseline(test, result) ||
            (test->baseline.plans &&
             (test->alone_us[i] = timing_measure_baseline(test, result)) == 0))
            return false;
    }
    kernel_test_turn_to(test, &test->own);
    return true;
}

static bool time_cases(KernelTest *test, Result *result)
{
    const Job *job = test->own.job;
    g_autoptr(json_t) cases = json_array();
    for (guint i = (guint)job->rank; i < job->plans->len; i += (guint)job->ranks) {
        if (!is_worth_timing(test, i))
            continue;
        kernel_test_begin_case(test, i);
        test->set = 0;
        if (!check_baseline(test, result) ||
            json_array_append_new(cases, timing_measure(test, result)) != 0)
            return false;
    }
    result->metrics = json_pack("{sO}", "cases", cases);
    return true;
}

/* A candidate can claim, or provoke, a simulator's skip. It is the candidate's own doing unless the
 * baseline cannot run here either. Ranks cannot try that one by one. */
static void confirm_skip(KernelTest *test, Result *result)
{
    if (test->own.remote)
        remote_end(test->own.remote);
    g_auto(Result) control = {0};
    if ((test->own.job->ranks > 1 || check_baseline(test, &control)) && test->baseline.plans)
        result->metrics = json_pack("{sb}", "own_skip", true);
    kernel_test_turn_to(test, &test->own);
}

/* Runs the baseline as the control for a candidate's failure, on the same device and inputs. If the
 * baseline fails too, its result is reported instead, unless the device was merely busy.
 *
 * A candidate's host code can claim any error that it likes. So a claim against the device or the
 * task that the control has not confirmed becomes the candidate's own `fault`. A claim against the
 * host does too, but only if the control has passed. */
static void confirm_failure(KernelTest *test, Proof *proof, Result *result)
{
    Implementation *own = &test->own;
    if (result->outcome == OUTCOME_SKIP)
        confirm_skip(test, result);
    if (result->outcome == OUTCOME_SKIP || result->outcome == OUTCOME_BUILD_ERROR ||
        result->outcome == OUTCOME_BUSY || (!own->remote && result->outcome != OUTCOME_MISMATCH))
        return;
    if (own->remote)
        remote_end(own->remote);
    g_auto(Result) control = {0};
    bool has_control = test->baseline.plans && own->job->ranks == 1;
    if (has_control && !check_baseline(test, &control) && control.outcome != OUTCOME_BUSY) {
        result_copy(result, &control);
        return;
    }
    kernel_test_turn_to(test, own);
    bool is_proven = has_control && test->baseline.plans && !control.outcome;
    if (!outcome_is_ambiguous(result->outcome) &&
        (is_proven || result->outcome != OUTCOME_ENVIRONMENT_ERROR))
        result->outcome = OUTCOME_FAULT;
    proof->is_own = is_proven && own->job->may_stay && !own->remote;
    if (proof->is_own && !kernel_test_try(test, own, &control))
        proof->is_own = proof->is_repeated = control.outcome == OUTCOME_MISMATCH;
}

/* Whether the current case's tensors fit on the device for both implementations, and the baseline
 * runs beside them, once nothing of the candidate's is left there. */
static bool has_room(KernelTest *test)
{
    Implementation *own = &test->own, spare = *own;
    const Job *job = own->job;
    g_auto(Result) control = {0};
    g_autoptr(Remote) fresh = NULL;
    g_clear_pointer(&test->baseline.remote, remote_free);
    if (own->remote) {
        remote_end(own->remote);
        spare.remote = fresh = remote_start(test->platform_name, job, REMOTE_CANDIDATE, &control);
        if (!fresh)
            return false;
    } else if (own->device->unload) {
        own->device->unload();
    }
    /* Ranks cannot run the baseline one by one. */
    if (job->ranks == 1 && !check_baseline(test, &control))
        return false;
    StageOptions options = {.is_timed = job->checks.is_timed};
    g_auto(Stage) first = {0}, second = {0};
    return stage_open(&first, &spare, NULL, test->plan, options, &control) &&
           (!options.is_timed || !test->baseline.remote ||
            stage_open(&second, &test->baseline, NULL, test->plan, options, &control));
}

/* A candidate can take the device's memory, or claim that it has none, to pass for the victim of
 * another user or of a small device. Returns whether the failure is such a shortage. If that goes
 * with the candidate, another user may still just have left, so it is a `busy` which cordon counts
 * (kinds/kernel/attempt.c). */
static bool confirm_shortage(KernelTest *test, Result *result)
{
    bool was_in_baseline = test->in_baseline;
    bool may_be_shortage =
        was_in_baseline ? test->own.job->ranks == 1 : result->outcome == OUTCOME_ENVIRONMENT_ERROR;
    if (!test->has_run ||
        (result->outcome != OUTCOME_BUSY &&
         !(may_be_shortage && g_regex_match_simple(SHORTAGE, result->message, G_REGEX_RAW, 0))))
        return false;
    bool had_room = has_room(test);
    kernel_test_turn_to(test, was_in_baseline && !had_room ? &test->baseline : &test->own);
    result->outcome = had_room ? OUTCOME_BUSY : result->outcome;
    result->metrics = json_pack("{sb}", "had_room", had_room);
    return true;
}

bool kernel_test_run(Channel *channel, const char *platform_name, const Implementation *own,
                     Proof *proof, Result *result)
{
    const Job *job = own->job;
    KernelTest test = {channel, platform_name, *own};
    FaultedRun faulted = {0};
    test.own.faulted = &faulted;
    if (job->baseline_plans->len)
        test.baseline = (Implementation){
            job, job->baseline_plans, job->baseline_images, own->device, NULL, own->golden};
    bool is_timed = job->checks.is_timed && job->kind == JOB_ATTEMPT;
    bool ok = job->wanted_cases
                  ? run_cases(&test, result)
                  : (!is_timed || time_baseline_alone(&test, result)) &&
                        run_trials(&test, result) && (!is_timed || time_cases(&test, result));
    if (!ok && job->checks.is_candidate && job->kind == JOB_ATTEMPT &&
        !confirm_shortage(&test, result) && !test.in_baseline)
        confirm_failure(&test, proof, result);
    g_clear_pointer(&test.baseline.remote, remote_free);
    if (!test.in_baseline)
        stray_access_explain(&test, result);
    g_free(faulted.message);
    g_free(test.alone_us);
    if (own->device && own->device->unload)
        own->device->unload();
    return ok;
}
