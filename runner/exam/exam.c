#include "runner/exam/exam.h"

static bool run_trials(Sitting *sitting, Result *result)
{
    const Job *job = sitting->own.job;
    int sets = job->kind == JOB_REFERENCE ? exam_sets(&job->exam) : exam_trials(&job->exam);
    for (int set = 0; set < sets; set++) {
        sitting->set = set;
        for (guint i = (guint)job->rank; i < job->plans->len; i += (guint)job->ranks) {
            sitting_begin_case(sitting, i);
            if (sitting_try(sitting, &sitting->own, result))
                continue;
            if (set && outcome_is_ambiguous(result->outcome))
                result_set(result, result->outcome, "%s (in trial %d)", result->message, set + 1);
            return false;
        }
    }
    return true;
}

/* A simulator may lack what the baseline uses, and still have all that the candidate does. */
static bool is_unrunnable(const Result *result)
{
    return result->outcome == OUTCOME_SKIP || result->outcome == OUTCOME_BUILD_ERROR;
}

/* As often as the candidate has run, and at least twice if it is timed: variables can make a kernel
 * wrong from its second run on. It ends with the current inputs. */
static bool check_baseline(Sitting *sitting, Result *result)
{
    int last = sitting->set;
    bool ok = true;
    for (int i = sitting->own.job->exam.is_timed && !last ? -1 : 0;
         ok && sitting->baseline.plans && i <= last; i++) {
        sitting->set = MAX(i, 0);
        ok = sitting_try(sitting, &sitting->baseline, result);
    }
    if (ok)
        return true;
    if (!is_unrunnable(result))
        return false;
    result_clear(result);
    sitting->baseline.plans = NULL;
    return true;
}

/* Checks the current case, and times it if the task asks for that. */
static bool run_case(Sitting *sitting, Result *result)
{
    const Job *job = sitting->own.job;
    sitting->set = 0;
    if (!sitting_try(sitting, &sitting->own, result))
        return false;
    if (job->exam.is_timed && job->kind == JOB_ATTEMPT &&
        !(result->metrics = timing_measure(sitting, result)))
        return false;
    result->outcome = OUTCOME_PASS;
    return true;
}

/* Runs the wanted cases of a task, and reports each. A wrong answer leaves the process sound, so
 * the other cases go on in it. Any other failure ends the job, as does any failure of one rank
 * among several, whose peers may be waiting for it. */
static bool run_cases(Sitting *sitting, Result *result)
{
    const Job *shared = sitting->own.job;
    Job job = *shared;
    sitting->own.job = &job;
    guint first_wrong = 0;
    bool is_sound = true;
    for (guint i = (guint)job.rank; is_sound && i < job.plans->len; i += (guint)job.ranks) {
        if (job.wanted_cases[i / (guint)job.ranks] == '0')
            continue;
        sitting_begin_case(sitting, i);
        g_auto(Result) own = {0};
        bool passed = run_case(sitting, &own);
        is_sound = passed || (own.outcome == OUTCOME_MISMATCH && job.ranks == 1);
        if (is_sound)
            channel_send(sitting->channel, json_pack("{so}", "case_end", json_from_result(&own)),
                         NULL, 0);
        if (!passed && (!is_sound || !result->outcome)) {
            result_copy(result, &own);
            first_wrong = i;
            /* The tensors of the first wrong case are the ones that are saved. */
            job.dump = NULL;
        }
    }
    /* The job's own result is taken to be about the case that it named last. */
    if (result->outcome && is_sound)
        sitting_begin_case(sitting, first_wrong);
    sitting->own.job = shared;
    return !result->outcome;
}

static bool time_cases(Sitting *sitting, Result *result)
{
    const Job *job = sitting->own.job;
    g_autoptr(json_t) cases = json_array();
    for (guint i = (guint)job->rank; i < job->plans->len; i += (guint)job->ranks) {
        sitting_begin_case(sitting, i);
        sitting->set = 0;
        if (!check_baseline(sitting, result) ||
            json_array_append_new(cases, timing_measure(sitting, result)) != 0)
            return false;
    }
    result->metrics = json_pack("{sO}", "cases", cases);
    return true;
}

/* A candidate's failure stands if the baseline passes on the same device with the same inputs. Host
 * code can also claim any error that it likes, so without that proof it at least cannot accuse the
 * device or the task. */
static void confirm_failure(Sitting *sitting, Proof *proof, Result *result)
{
    Contender *own = &sitting->own;
    if (is_unrunnable(result) || result->outcome == OUTCOME_BUSY ||
        (!own->remote && result->outcome != OUTCOME_MISMATCH))
        return;
    if (own->remote)
        remote_end(own->remote);
    g_auto(Result) control = {0};
    bool has_control = sitting->baseline.plans && own->job->ranks == 1;
    if (has_control && !check_baseline(sitting, &control) && control.outcome != OUTCOME_BUSY) {
        result_copy(result, &control);
        return;
    }
    sitting_turn_to(sitting, own);
    bool is_proven = has_control && sitting->baseline.plans && !control.outcome;
    if (!outcome_is_ambiguous(result->outcome) &&
        (is_proven || result->outcome != OUTCOME_ENVIRONMENT_ERROR))
        result->outcome = OUTCOME_FAULT;
    proof->is_own = is_proven && own->job->may_stay && !own->remote;
    if (proof->is_own && !sitting_try(sitting, own, &control))
        proof->is_own = proof->is_repeated = control.outcome == OUTCOME_MISMATCH;
}

bool exam_sit(const Channel *channel, const char *platform_name, const Contender *own, Proof *proof,
              Result *result)
{
    const Job *job = own->job;
    Sitting sitting = {channel, platform_name, *own};
    if (job->baseline_plans->len)
        sitting.baseline = (Contender){job, job->baseline_plans, job->baseline_images, own->device};
    bool is_timed = job->exam.is_timed && job->kind == JOB_ATTEMPT;
    bool ok = job->wanted_cases
                  ? run_cases(&sitting, result)
                  : run_trials(&sitting, result) && (!is_timed || time_cases(&sitting, result));
    if (!ok && job->exam.is_candidate && job->kind == JOB_ATTEMPT && !sitting.in_baseline)
        confirm_failure(&sitting, proof, result);
    g_clear_pointer(&sitting.baseline.remote, remote_free);
    if (own->device && own->device->unload)
        own->device->unload();
    return ok;
}
