#include "orchestrator/policy/results.h"

#include "orchestrator/policy/attempts.h"
#include "orchestrator/policy/batches.h"
#include "orchestrator/policy/collision.h"
#include "orchestrator/policy/decide.h"
#include "orchestrator/policy/devices.h"
#include "orchestrator/policy/diagnosis.h"
#include "orchestrator/policy/order.h"

static AttemptEnding classify(const AttemptFacts *facts)
{
    Outcome outcome = facts->outcome;
    if (attempt_was_turned_away(facts))
        return ENDING_TURNED_AWAY;
    /* A reference that fails is reported as the task's error, but the device may be the cause. */
    if (outcome_is_wrong_answer(outcome) ||
        (facts->in_trusted_code && outcome == OUTCOME_TASK_ERROR))
        return ENDING_WRONG;
    return outcome_is_ambiguous(outcome)     ? ENDING_FAILURE
           : outcome == OUTCOME_PASS         ? ENDING_PASS
           : outcome == OUTCOME_DEVICE_ERROR ? ENDING_HARDWARE
           : outcome == OUTCOME_INTERRUPTED  ? ENDING_NONE
                                             : ENDING_FINAL;
}

/* A check needs the device to itself, so all who share it must finish first. Failures that do not
 * point to the device can therefore wait a while, and then have one check together. */
static void close_for_check(const Policy *policy, PolicyDevice *device, int64_t now_ms)
{
    enum { MOST_WAIT_MS = 5000 };
    for (guint i = 0; device_is_usable(device) && i < device->awaiting_check->len; i++) {
        const PolicyAttempt *failed = attempt_in(policy, device->awaiting_check, i);
        if (!device->sharers || !failed->public.facts.is_own_failure ||
            now_ms - (failed->started_ms + failed->duration_ms) >= MOST_WAIT_MS)
            device->state = DEVICE_UNCHECKED;
    }
}

static void add_to_device(Policy *policy, PolicyAttempt *attempt, int index)
{
    PolicyDevice *device = device_at(policy, index);
    g_array_append_val(device->history, attempt->id);
    device->deferred_since_ms = -1;
    device->last_used = attempt->id;
    if (attempt->ending == ENDING_PASS)
        device->last_pass = attempt->id;
    if (attempt->ending != ENDING_TURNED_AWAY)
        device->busy_since_ms = -1;
    const AttemptFacts *facts = &attempt->public.facts;
    if (!attempt_failed(attempt) && attempt->ending != ENDING_HARDWARE &&
        attempt->ending != ENDING_TURNED_AWAY && !facts->doubts_device && !facts->is_stuck)
        return;
    if (!device_is_usable(device)) {
        attempt_excuse(policy, attempt, index);
        return;
    }
    g_array_append_val(device->awaiting_check, attempt->id);
    attempt->checks_due++;
}

/* The most usable devices of any one model that the task can run on. */
static int count_all_devices(const Policy *policy, const PolicyTask *task)
{
    int most = 1;
    for (int i = 0; i < device_count(policy); i++)
        if (device_is_usable(device_at(policy, i)) &&
            task->facts.models >> device_at(policy, i)->model & 1)
            most = MAX(most, 1 + state_count_peers(policy, i));
    return most;
}

/* Acts on what an attempt says of its task's needs, and of its task's earlier attempts. */
static void learn_from(Policy *policy, PolicyAttempt *attempt)
{
    PolicyTask *task = task_at(policy, attempt->public.task);
    const AttemptFacts *facts = &attempt->public.facts;
    if (attempt->public.purpose != PURPOSE_OWN)
        return;
    if (facts->lacked_devices && count_all_devices(policy, task) > attempt->public.width) {
        task->facts.takes_all_devices = task->facts.runs_alone = true;
        attempt->ending = ENDING_NONE;
    }
    /* The tasks that shared its device may have had the memory that it lacked. */
    task->facts.runs_alone |= facts->outcome == OUTCOME_BUSY && facts->in_used_process;
    for (guint i = 0; facts->excuses_failures && i < task->attempts->len; i++)
        if (attempt_failed(attempt_in(policy, task->attempts, i)))
            attempt_excuse(policy, attempt_in(policy, task->attempts, i), -1);
}

void policy_attempted(Policy *policy, int id, const AttemptFacts *facts, int64_t now_ms)
{
    if (policy->is_stopped)
        return;
    PolicyAttempt *attempt = attempt_at(policy, id);
    g_assert(attempt->public.facts.outcome == OUTCOME_NONE && facts->outcome != OUTCOME_NONE);
    attempt->public.facts = *facts;
    attempt->public.was_shared &= !facts->is_own_failure;
    attempt->public.was_shared |= facts->in_used_process;
    if (facts->is_small)
        policy->config.per_device = MAX(policy->config.per_device, policy->config.most_per_device);
    attempt->ending = classify(facts);
    attempt->duration_ms = now_ms - attempt->started_ms;
    attempt_vacate(policy, attempt);
    learn_from(policy, attempt);
    batches_note_attempt(policy, attempt);
    if (facts->culprit >= 0) {
        attempt->public.devices[0] = attempt->public.devices[facts->culprit];
        attempt->public.width = 1;
    }
    for (int i = 0; i < attempt->public.width; i++) {
        add_to_device(policy, attempt, attempt->public.devices[i]);
        close_for_check(policy, device_at(policy, attempt->public.devices[i]), now_ms);
    }
    if (attempt->ending == ENDING_PASS)
        diagnosis_note_pass(policy, attempt);
    /* Code that is known to be good failed there too, so an earlier task had damaged the process.
     */
    if (facts->in_used_process && facts->in_trusted_code)
        attempt_excuse(policy, attempt, attempt->public.devices[0]);
    collision_note_end(policy, attempt);
    if (!attempt->checks_due)
        attempt_finish(policy, attempt);
    for (int i = 0; facts->is_stuck && i < attempt->public.width; i++) {
        int device = attempt->public.devices[i];
        if (!device_is_usable(device_at(policy, device)))
            continue;
        devices_note_death(policy, device, false);
        devices_retire(policy,
                       (Action){.kind = ACTION_QUARANTINE, .device = device, .cause = CAUSE_STUCK});
    }
}

void policy_prepared(Policy *policy, int task, Outcome outcome)
{
    if (policy->is_stopped)
        return;
    PolicyTask *prepared = task_at(policy, task);
    g_assert(prepared->prepared == PREPARED_UNDERWAY);
    prepared->prepared = PREPARED_YES;
    prepared->preparation_failure = outcome == OUTCOME_PASS ? OUTCOME_NONE : outcome;
    policy->preparing--;
    policy->diagnoses_are_stale = true;
    state_mark_dirty(policy, task);
}

void policy_stop(Policy *policy)
{
    results_digest(policy);
    devices_settle_doubts(policy, true);
    policy->is_stopped = true;
    g_array_set_size(policy->host->replay.members, 0);
    for (int i = 0; i < device_count(policy); i++)
        diagnosis_close(policy, device_at(policy, i));
    for (guint i = 0; i < policy->tasks->len; i++)
        if (task_at(policy, (int)i)->wants_run || task_at(policy, (int)i)->search.is_pending)
            state_mark_dirty(policy, (int)i);
}

/* A task that may have killed a device waits too, so that the others have finished by the time it
 * can kill a second one. */
static bool must_run_alone(const Policy *policy, int task)
{
    return task_at(policy, task)->facts.runs_alone || first_copy(policy, task)->collides ||
           first_copy(policy, task)->nearby_deaths ||
           collision_wants_retry_alone(policy, task_at(policy, task));
}

void results_enqueue(Policy *policy, int index, bool at_front)
{
    PolicyTask *task = task_at(policy, index);
    if (task->prepared == PREPARED_UNDERWAY)
        return;
    GQueue *queue = task->prepared == PREPARED_NO   ? &policy->waiting
                    : must_run_alone(policy, index) ? &policy->deferred
                                                    : &policy->ready;
    if (task->queue == queue)
        return;
    state_dequeue(task);
    state_enqueue(policy, index, queue, at_front && queue != &policy->deferred);
    if (queue == &policy->deferred)
        batches_release_next(policy, index, task->preferred_device);
}

static void release_unless_kept(Policy *policy, int index)
{
    PolicyTask *task = task_at(policy, index);
    if (task->prepared != PREPARED_YES || task->in_flight)
        return;
    for (guint i = 0; i < policy->kept->len; i++)
        if (g_array_index(policy->kept, int, i) == index)
            return;
    task->prepared = PREPARED_NO;
    policy->window_tasks--;
    policy->window_bytes -= task->facts.bytes;
    state_emit(policy, (Action){.kind = ACTION_RELEASE, .task = index});
}

/* Excuses the failures that a collision explains, once it has been shown. Returns whether it has.
 */
static bool review_collision(Policy *policy, int index)
{
    PolicyTask *task = task_at(policy, index);
    Action action = {.kind = ACTION_COLLISION, .task = index};
    CollisionStatus status = collision_assess(policy, index, &action.collision);
    bool is_pending = status == COLLISION_WANTS_ALONE || status == COLLISION_WANTS_REPLAY;
    if (is_pending && !task->search.is_pending)
        g_queue_push_tail(&policy->collisions, GINT_TO_POINTER(index));
    else if (!is_pending && task->search.is_pending)
        g_queue_remove(&policy->collisions, GINT_TO_POINTER(index));
    policy->diagnoses_are_stale |= is_pending != task->search.is_pending;
    task->search.is_pending = is_pending;
    for (guint i = 0; status == COLLISION_SHOWN && i < task->attempts->len; i++) {
        PolicyAttempt *attempt = attempt_in(policy, task->attempts, i);
        if (collision_may_explain(policy, attempt)) {
            attempt->excused = first_copy(policy, index)->collides = true;
            action.attempt = attempt->id;
            state_emit(policy, action);
        }
    }
    return status == COLLISION_SHOWN;
}

static void review_task(Policy *policy, int index)
{
    PolicyTask *task = task_at(policy, index);
    task->is_dirty = false;
    if (task->in_flight && !policy->is_stopped)
        return;
    if (task->facts.takes_all_devices && task->announced.verdict == VERDICT_NONE)
        task->facts.width = count_all_devices(policy, task);
    Decision decision = decide_task(policy, index), *old = &task->announced;
    bool wants_run = decision.verdict == VERDICT_NONE;
    policy->undecided += wants_run - task->wants_run;
    task->wants_run = wants_run;
    if (review_collision(policy, index)) {
        state_mark_dirty(policy, index);
        return;
    }
    decision.settled &= !task->search.is_pending;
    if (decision.verdict != old->verdict || decision.reason != old->reason ||
        decision.attempt != old->attempt || decision.settled != old->settled)
        state_emit(policy, (Action){.kind = ACTION_VERDICT, .task = index, .decision = decision});
    *old = decision;
    if (wants_run) {
        /* A task that has had an attempt goes to the front, so that its tensors are freed soon. */
        if (!task->blockers && !task->is_held)
            results_enqueue(policy, index, task->attempts->len > 0 || task->facts.follows_previous);
        return;
    }
    if (!task->is_held)
        batches_release_next(policy, index, task->preferred_device);
    order_release_followers(policy, task);
    state_dequeue(task);
    release_unless_kept(policy, index);
}

static void review_diagnoses(Policy *policy)
{
    policy->diagnoses_are_stale = false;
    bool needs_cross_checks = policy->collisions.length || policy->host->replay.members->len;
    for (int i = 0; i < device_count(policy); i++) {
        PolicyDevice *device = device_at(policy, i);
        if (!device->diagnosis.is_open)
            continue;
        Step step = device->diagnosis.step =
            device_is_usable(device) ? diagnosis_review(policy, i) : (Step){.kind = STEP_HOLD};
        if (step.kind == STEP_CLOSE)
            diagnosis_close(policy, device);
        if (step.kind == STEP_CONVICT) {
            devices_retire(policy, (Action){.kind = ACTION_QUARANTINE,
                                            .device = i,
                                            .cause = CAUSE_CROSS_CHECKS,
                                            .failures = step.failures,
                                            .runs = step.runs,
                                            .tasks = step.tasks});
            return;
        }
        needs_cross_checks |= device->diagnosis.is_open;
    }
    if (needs_cross_checks)
        return;
    for (guint i = 0; i < policy->kept->len; i++)
        state_mark_dirty(policy, g_array_index(policy->kept, int, i));
    g_array_set_size(policy->kept, 0);
}

void results_digest(Policy *policy)
{
    collision_finish_replay(policy);
    devices_settle_doubts(policy, false);
    while (policy->dirty.length || policy->diagnoses_are_stale) {
        while (policy->dirty.length)
            review_task(policy, GPOINTER_TO_INT(g_queue_pop_head(&policy->dirty)));
        if (policy->diagnoses_are_stale)
            review_diagnoses(policy);
    }
}
