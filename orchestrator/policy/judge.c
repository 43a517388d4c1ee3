/* A task's verdict is a function of its attempts and of what is now known of their devices, so
 * judging it again after a quarantine needs no undoing. */
#include "orchestrator/policy/state.h"

enum { MAX_REQUEUES = 8 };

/* Attempts by number, or -1. */
typedef struct {
    int pass, final, wrong_answer, first_failure, last_failure, last_requeue;
    int failures, requeues;
    bool is_reproduced, is_settled;
} Tally;

/* A wrong answer is `fail` whatever follows, so a second one ends the matter. A crash or timeout
 * that comes back does too, unless the user asked for more retries than usual. */
static bool reproduces(const PolicyTask *task, Outcome earlier, Outcome later)
{
    if (outcome_is_wrong_answer(earlier) || outcome_is_wrong_answer(later))
        return true;
    return earlier == later && task->facts.retries <= POLICY_DEFAULT_RETRIES;
}

static int count_peers(const Policy *policy, int device)
{
    int peers = 0;
    for (int k = 0; k < device_count(policy); k++)
        peers += k != device && device_is_usable(device_at(policy, k)) &&
                 device_at(policy, k)->model == device_at(policy, device)->model;
    return peers;
}

/* Two attempts on several devices may have one in common that the task could do without. */
static bool share_a_suspect(const Policy *policy, const PolicyTask *task, const Attempt *a,
                            const Attempt *b)
{
    for (int i = 0; task->facts.width > 1 && i < a->width; i++) {
        if (attempt_used(b, a->devices[i]))
            return count_peers(policy, a->devices[i]) >= task->facts.width;
    }
    return false;
}

static void count_failure(const Policy *policy, const PolicyTask *task, int id, Tally *tally)
{
    const Attempt *attempt = policy_attempt(policy, id);
    tally->is_settled &= !inquiry_bears_on(policy, id);
    if (outcome_is_wrong_answer(attempt->outcome) && tally->wrong_answer < 0)
        tally->wrong_answer = id;
    /* With no other device to try, a third run would show nothing new. */
    tally->is_reproduced |= attempt->was_repeated && !count_peers(policy, attempt->devices[0]);
    if (tally->failures++) {
        const Attempt *last = policy_attempt(policy, tally->last_failure);
        tally->is_reproduced |= reproduces(task, last->outcome, attempt->outcome) &&
                                !share_a_suspect(policy, task, last, attempt);
    } else {
        tally->first_failure = id;
    }
    tally->last_failure = id;
}

static Tally count_attempts(const Policy *policy, const PolicyTask *task)
{
    Tally tally = {-1, -1, -1, -1, -1, -1, .is_settled = true};
    for (guint i = 0; i < task->attempts->len; i++) {
        int id = g_array_index(task->attempts, int, i);
        const Attempt *attempt = policy_attempt(policy, id);
        Outcome outcome = attempt->outcome;
        if (attempt->is_cross_check) {
            if (attempt->confirmed && attempt_stands(attempt) && failure_is_telling(task, attempt))
                count_failure(policy, task, id, &tally);
        } else if (attempt_stands(attempt)) {
            count_failure(policy, task, id, &tally);
        } else if (outcome == OUTCOME_PASS) {
            tally.pass = id;
        } else if (outcome == OUTCOME_BUSY) {
            tally.requeues++;
            tally.last_requeue = id;
        } else if (outcome == OUTCOME_SKIP || outcome == OUTCOME_TASK_ERROR ||
                   outcome == OUTCOME_BUILD_ERROR ||
                   (outcome == OUTCOME_ENVIRONMENT_ERROR && !attempt->excused)) {
            tally.final = id;
        }
    }
    return tally;
}

static Judgement judge_failed(const Policy *policy, const PolicyTask *task, const Tally *tally)
{
    int deciding = tally->wrong_answer >= 0 ? tally->wrong_answer : tally->last_failure;
    if (tally->pass >= 0)
        return tally->wrong_answer >= 0
                   ? (Judgement){VERDICT_FAIL, GROUND_RACE, deciding, tally->is_settled}
                   : (Judgement){VERDICT_FLAKY, GROUND_ATTEMPT, deciding, tally->is_settled};
    bool may_retry = !tally->is_reproduced && tally->failures <= task->facts.retries &&
                     tally->final < 0 && tally->requeues < MAX_REQUEUES &&
                     !task->preparation_failure && !task->is_history && !policy->is_stopped &&
                     schedule_is_possible(policy, task);
    return may_retry ? (Judgement){.attempt = -1}
                     : (Judgement){VERDICT_FAIL, GROUND_ATTEMPT, deciding, tally->is_settled};
}

Judgement judge_task(const Policy *policy, PolicyTask *task)
{
    Tally tally = count_attempts(policy, task);
    task->retry_model =
        tally.failures ? attempt_model(policy, policy_attempt(policy, tally.first_failure)) : -1;
    if (tally.failures)
        return judge_failed(policy, task, &tally);
    if (tally.pass >= 0)
        return (Judgement){VERDICT_PASS, GROUND_ATTEMPT, tally.pass, true};
    if (tally.final >= 0)
        return (Judgement){verdict_of_final(policy_attempt(policy, tally.final)->outcome),
                           GROUND_ATTEMPT, tally.final, true};
    if (task->preparation_failure)
        return (Judgement){verdict_of_final(task->preparation_failure), GROUND_PREPARATION, -1,
                           true};
    if (policy->is_stopped)
        return (Judgement){VERDICT_NOT_RUN, GROUND_STOPPED, -1, true};
    if (task->blockers)
        return (Judgement){.attempt = -1};
    if (task->lacks_setup || task->is_history)
        return (Judgement){VERDICT_NOT_RUN, task->lacks_setup ? GROUND_NO_SETUP : GROUND_TOO_LATE,
                           -1, true};
    if (tally.requeues >= MAX_REQUEUES)
        return (Judgement){VERDICT_NOT_RUN, GROUND_REQUEUED, tally.last_requeue, true};
    if (!schedule_is_possible(policy, task))
        return (Judgement){VERDICT_NOT_RUN, GROUND_NO_DEVICE, -1, true};
    return (Judgement){.attempt = -1};
}
