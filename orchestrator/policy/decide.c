#include "orchestrator/policy/decide.h"

#include "orchestrator/policy/diagnosis.h"
#include "orchestrator/policy/placement.h"

enum { MAX_REQUEUES = 8 };

static const Decision UNDECIDED = {.attempt = -1};

/* What a task's attempts add up to. */
typedef struct {
    int pass, final, wrong_answer, first_failure, last_failure, last_requeue; /* each may be -1 */
    int charged_failures; /* those that use up a retry */
    int requeues;
    bool is_reproduced, is_settled;
} Tally;

/* A wrong answer is `fail` whatever follows, so a second failure ends the matter. A crash or a
 * timeout that comes back does too, unless the user asked for more retries than usual. */
static bool reproduces(const PolicyTask *task, const PolicyAttempt *earlier,
                       const PolicyAttempt *later)
{
    if (earlier->ending == ENDING_WRONG || later->ending == ENDING_WRONG)
        return true;
    return earlier->public.facts.outcome == later->public.facts.outcome &&
           task->facts.retries <= POLICY_DEFAULT_RETRIES;
}

/* Two attempts on several devices may have one in common that the task could do without. */
static bool share_a_suspect(const Policy *policy, const PolicyTask *task, const PolicyAttempt *a,
                            const PolicyAttempt *b)
{
    for (int i = 0; task->facts.width > 1 && i < a->public.width; i++)
        if (attempt_used(b, a->public.devices[i]))
            return state_count_peers(policy, a->public.devices[i]) >= task->facts.width;
    return false;
}

/* A failure on a shared device or in a shared process may be another task's doing. It therefore
 * uses up no retry and does not prove a race, though it does make the task `flaky`. */
static void count_failure(const Policy *policy, const PolicyTask *task,
                          const PolicyAttempt *attempt, Tally *tally)
{
    tally->is_settled &= !diagnosis_bears_on(policy, attempt);
    tally->charged_failures += !attempt->public.was_shared;
    if (attempt->ending == ENDING_WRONG && !attempt->public.was_shared && tally->wrong_answer < 0)
        tally->wrong_answer = attempt->id;
    /* With no other device to try, a third run would show nothing new, unless its pass would count.
     */
    tally->is_reproduced |= attempt->public.facts.was_repeated && !attempt->public.was_shared &&
                            (attempt->ending == ENDING_WRONG || !task->facts.may_be_flaky) &&
                            !state_count_peers(policy, attempt->public.devices[0]);
    if (tally->last_failure >= 0) {
        const PolicyAttempt *last = attempt_at(policy, tally->last_failure);
        tally->is_reproduced |=
            reproduces(task, last, attempt) && !share_a_suspect(policy, task, last, attempt);
    } else {
        tally->first_failure = attempt->id;
    }
    tally->last_failure = attempt->id;
}

static Tally count_attempts(const Policy *policy, const PolicyTask *task)
{
    Tally tally = {-1, -1, -1, -1, -1, -1, .is_settled = true};
    for (guint i = 0; i < task->attempts->len; i++) {
        const PolicyAttempt *attempt = attempt_in(policy, task->attempts, i);
        if (attempt->public.purpose != PURPOSE_OWN) {
            /* A kernel's wrong answer on a device that was then cleared shows a race. */
            if (attempt->confirmed && attempt_stands(attempt) && attempt->ending == ENDING_WRONG &&
                failure_is_telling(policy, attempt))
                count_failure(policy, task, attempt, &tally);
        } else if (attempt_stands(attempt)) {
            count_failure(policy, task, attempt, &tally);
        } else if (attempt->ending == ENDING_PASS) {
            tally.pass = attempt->id;
        } else if (attempt->ending == ENDING_TURNED_AWAY) {
            tally.requeues++;
            tally.last_requeue = attempt->id;
        } else if (attempt->ending == ENDING_FINAL && !attempt->excused) {
            tally.final = attempt->id;
        }
    }
    return tally;
}

static Decision decide_failed(const Policy *policy, const PolicyTask *task, const Tally *tally)
{
    int deciding = tally->wrong_answer >= 0 ? tally->wrong_answer : tally->last_failure;
    if (tally->pass >= 0)
        return tally->wrong_answer >= 0
                   ? (Decision){VERDICT_FAIL, REASON_RACE, deciding, tally->is_settled}
                   : (Decision){VERDICT_FLAKY, REASON_ATTEMPT, deciding, tally->is_settled};
    bool may_retry = !tally->is_reproduced && tally->charged_failures <= task->facts.retries &&
                     tally->final < 0 && tally->requeues < MAX_REQUEUES &&
                     !task->preparation_failure && !task->released_followers &&
                     !policy->is_stopped && placement_is_possible(policy, task);
    return may_retry ? UNDECIDED
                     : (Decision){VERDICT_FAIL, REASON_ATTEMPT, deciding, tally->is_settled};
}

/* Decides a test under which too many devices have died, in any of its copies. If they died in one
 * attempt, something else that they share may have failed, but it is too risky to find out. */
static Decision decide_killer(const Policy *policy, int task)
{
    int dead = 0, first = INT_MAX, last = -1;
    for (int i = 0; first_copy(policy, task)->nearby_deaths && i < device_count(policy); i++) {
        int attempt = policy_fatal_attempt(policy, i, task);
        dead += attempt >= 0;
        first = attempt < 0 ? first : MIN(first, attempt);
        last = MAX(last, attempt);
    }
    if (dead < POLICY_MAX_DEAD_DEVICES)
        return UNDECIDED;
    return (Decision){first < last ? VERDICT_FAIL : VERDICT_NOT_RUN, REASON_KILLS_DEVICES, last,
                      true};
}

Decision decide_task(const Policy *policy, int index)
{
    PolicyTask *task = task_at(policy, index);
    Tally tally = count_attempts(policy, task);
    task->retry_model = tally.first_failure < 0
                            ? -1
                            : attempt_model(policy, attempt_at(policy, tally.first_failure));
    Decision killer = decide_killer(policy, index);
    if (killer.verdict != VERDICT_NONE && tally.pass < 0)
        return killer;
    if (tally.first_failure >= 0)
        return decide_failed(policy, task, &tally);
    if (tally.pass >= 0)
        return (Decision){attempt_at(policy, tally.pass)->public.facts.passed_on_rerun
                              ? VERDICT_FLAKY
                              : VERDICT_PASS,
                          REASON_ATTEMPT, tally.pass, true};
    if (tally.final >= 0)
        return (Decision){verdict_of_final(attempt_at(policy, tally.final)->public.facts.outcome),
                          REASON_ATTEMPT, tally.final, true};
    if (task->preparation_failure)
        return (Decision){verdict_of_final(task->preparation_failure), REASON_PREPARATION, -1,
                          true};
    if (policy->is_stopped)
        return (Decision){VERDICT_NOT_RUN, REASON_STOPPED, -1, true};
    if (task->blockers)
        return UNDECIDED;
    if (task->lacks_setup || task->released_followers)
        return (Decision){VERDICT_NOT_RUN, task->lacks_setup ? REASON_NO_SETUP : REASON_TOO_LATE,
                          -1, true};
    if (tally.requeues >= MAX_REQUEUES)
        return (Decision){VERDICT_NOT_RUN, REASON_REQUEUED, tally.last_requeue, true};
    if (!placement_is_possible(policy, task))
        return (Decision){VERDICT_NOT_RUN, REASON_NO_DEVICE, -1, true};
    return UNDECIDED;
}
