/* The scheduler: it chooses what the run loop should start next. Checks come first, then ordinary
 * attempts and preparations. Work that needs the host to itself, and most cross-checks, wait until
 * those have run out. */
#include "orchestrator/policy/attempts.h"
#include "orchestrator/policy/batches.h"
#include "orchestrator/policy/collision.h"
#include "orchestrator/policy/devices.h"
#include "orchestrator/policy/order.h"
#include "orchestrator/policy/placement.h"
#include "orchestrator/policy/results.h"

enum {
    /* How often to look again at a lease that another run holds, or at another platform's work. */
    POLL_MS = 20,
    /* How long a doubted device waits for a second opinion from one that another run has leased. */
    SECOND_OPINION_PATIENCE_MS = 10000,
};

/* One call of policy_next. The functions that take it return true once they have set `action`. */
typedef struct {
    Policy *policy;
    int64_t now_ms;
    Action action;
} Turn;

static bool start_preparing(Turn *turn, int index)
{
    Policy *policy = turn->policy;
    PolicyTask *task = task_at(policy, index);
    state_dequeue(task);
    task->prepared = PREPARED_UNDERWAY;
    policy->preparing++;
    policy->window_tasks++;
    policy->window_bytes += task->facts.bytes;
    turn->action = (Action){.kind = ACTION_PREPARE, .task = index};
    return true;
}

/* The attempt that is told what a check finds, or -1. Of several, a fault will have left the Xid.
 */
static int choose_checked_attempt(const Policy *policy, const GArray *awaiting)
{
    for (guint i = 0; i < awaiting->len; i++)
        if (attempt_in(policy, awaiting, i)->public.facts.outcome == OUTCOME_FAULT)
            return g_array_index(awaiting, int, i);
    return awaiting->len ? g_array_index(awaiting, int, 0) : -1;
}

static bool start_check(Turn *turn, int index)
{
    PolicyDevice *device = device_at(turn->policy, index);
    device->doing = DOING_CHECK;
    device->check_order = turn->policy->check_events++;
    turn->action =
        (Action){.kind = ACTION_CHECK,
                 .device = index,
                 .needs_new_process = state_count_doubted(turn->policy) > 0,
                 .attempt = choose_checked_attempt(turn->policy, device->awaiting_check)};
    return true;
}

static int find_unverified_device(const Policy *policy, const AttemptPlan *plan)
{
    return plan->purpose == PURPOSE_OWN ? -1 : state_unverified_device(policy, plan->task);
}

/* Does whatever must come before the attempt: the task's preparation, or a device's check. */
static bool make_ready(Turn *turn, const AttemptPlan *plan)
{
    Policy *policy = turn->policy;
    int task = plan->task, unverified = find_unverified_device(policy, plan);
    const int *devices = plan->devices;
    if (unverified >= 0 && placement_is_free(device_at(policy, unverified), turn->now_ms))
        return start_check(turn, unverified);
    if (task_at(policy, task)->prepared == PREPARED_NO) {
        g_array_append_val(policy->kept, task);
        return start_preparing(turn, task);
    }
    for (int i = 0; i < task_at(policy, task)->facts.width; i++) {
        const PolicyDevice *device = device_at(policy, devices[i]);
        /* A death must not be put down to a task unless the device was well just before. */
        bool is_stale = first_copy(policy, task)->nearby_deaths &&
                        device->checked_history < device->history->len;
        if (placement_is_free(device, turn->now_ms) &&
            (device->state == DEVICE_UNCHECKED || is_stale))
            return start_check(turn, devices[i]);
    }
    return false;
}

static bool can_begin(const Policy *policy, const AttemptPlan *plan, int64_t now_ms)
{
    const PolicyTask *task = task_at(policy, plan->task);
    for (int i = 0; i < task->facts.width; i++) {
        const PolicyDevice *device = device_at(policy, plan->devices[i]);
        if (device->state != DEVICE_HEALTHY ||
            !(placement_is_free(device, now_ms) ||
              (plan->may_share && placement_has_room(policy, device, now_ms))))
            return false;
    }
    return task->prepared == PREPARED_YES && !task->preparation_failure && !task->in_flight &&
           order_locks_are_free(policy, task) && !policy->host->is_exclusive &&
           !(plan->is_alone && policy->host->running) && find_unverified_device(policy, plan) < 0;
}

/* Starts the attempt, or what must come before it. */
static bool try_start(Turn *turn, const AttemptPlan *plan)
{
    if (make_ready(turn, plan))
        return true;
    if (!can_begin(turn->policy, plan, turn->now_ms))
        return false;
    int id = attempt_begin(turn->policy, plan, turn->now_ms)->id;
    turn->action = (Action){.kind = ACTION_ATTEMPT, .task = plan->task, .attempt = id};
    return true;
}

/* A failure is checked at once, and so is any device that can settle a doubt. Otherwise devices are
 * checked while the first tasks are being built, but no more of them than there are tasks. */
static bool next_check(Turn *turn)
{
    const Policy *policy = turn->policy;
    bool needs_opinion = devices_need_second_opinion(policy);
    int in_use = 0, spare = -1;
    for (int i = 0; i < device_count(policy); i++) {
        const PolicyDevice *device = device_at(policy, i);
        bool is_free = placement_is_free(device, turn->now_ms);
        if (is_free && (device->awaiting_check->len || device->has_second_look || needs_opinion))
            return start_check(turn, i);
        if (device->state != DEVICE_UNCHECKED || device->doing == DOING_CHECK)
            in_use += device_is_usable(device);
        else if (is_free && spare < 0)
            spare = i;
    }
    return spare >= 0 && policy->undecided &&
           (policy->config.check_all || in_use < policy->undecided) && start_check(turn, spare);
}

static bool any_free(const Policy *policy, int64_t now_ms)
{
    for (int i = 0; i < device_count(policy); i++)
        if (placement_is_free(device_at(policy, i), now_ms) ||
            placement_has_room(policy, device_at(policy, i), now_ms))
            return true;
    return false;
}

/* A task that must wait for devices reserves them against the tasks behind it, so one that needs
 * several is not starved by those that need one. A task that waits for a lock lets the others by.
 */
static bool next_attempt(Turn *turn)
{
    Policy *policy = turn->policy;
    int *chosen = g_newa(int, device_count(policy) + 1);
    bool found = false;
    for (GList *link = policy->ready.head; link && any_free(policy, turn->now_ms);
         link = link->next) {
        int index = GPOINTER_TO_INT(link->data);
        const PolicyTask *task = task_at(policy, index);
        if (!order_locks_are_free(policy, task) ||
            !placement_choose(policy, index, turn->now_ms, chosen))
            continue;
        if ((found = try_start(
                 turn, &(AttemptPlan){index, chosen, PURPOSE_OWN, placement_shares(policy, task)})))
            break;
        for (int i = 0; i < task->facts.width; i++)
            device_at(policy, chosen[i])->is_reserved = true;
    }
    for (int i = 0; i < device_count(policy); i++)
        device_at(policy, i)->is_reserved = false;
    return found;
}

static bool next_preparation(Turn *turn)
{
    const Policy *policy = turn->policy;
    if (!policy->waiting.length)
        return false;
    int index = GPOINTER_TO_INT(policy->waiting.head->data);
    /* Tasks that will not run until the end must not hold the window shut. */
    int active = policy->window_tasks - (int)(policy->deferred.length + policy->kept->len);
    bool fits =
        active < policy->config.window_tasks &&
        policy->window_bytes + task_at(policy, index)->facts.bytes <= policy->config.window_bytes;
    return (fits || active <= 0) && start_preparing(turn, index);
}

/* A batch that has begun goes on before another one can take its worker. */
static bool continue_batch(Turn *turn)
{
    const GList *first = turn->policy->waiting.head;
    return first && task_at(turn->policy, GPOINTER_TO_INT(first->data))->facts.follows_previous &&
           start_preparing(turn, GPOINTER_TO_INT(first->data));
}

static const Step *find_step(const Policy *policy, int device, bool is_alone)
{
    const Diagnosis *diagnosis = &device_at(policy, device)->diagnosis;
    return diagnosis->is_open && diagnosis->step.kind == STEP_RUN &&
                   diagnosis->step.is_alone == is_alone
               ? &diagnosis->step
               : NULL;
}

static bool start_cross_check(Turn *turn, int suspect, const Step *step)
{
    Policy *policy = turn->policy;
    const PolicyTask *task = task_at(policy, step->task);
    int *chosen = g_newa(int, device_count(policy) + 1);
    bool is_alone =
        step->is_alone || task->facts.runs_alone || first_copy(policy, step->task)->collides;
    if (!placement_choose_around(policy, task, step->device, suspect, chosen) ||
        !try_start(turn, &(AttemptPlan){step->task, chosen, PURPOSE_DEVICE, false, is_alone}))
        return false;
    if (turn->action.kind == ACTION_ATTEMPT)
        device_at(policy, suspect)->diagnosis.running = turn->action.attempt;
    return true;
}

static bool next_cross_check(Turn *turn)
{
    for (int i = 0; i < device_count(turn->policy); i++) {
        const Step *step = find_step(turn->policy, i, false);
        if (step && start_cross_check(turn, i, step))
            return true;
    }
    return false;
}

/* The device whose diagnosis should have the host next, or -1. A peer run comes before any control,
 * because it counts only if it follows the failure at once. */
static int find_isolated_diagnosis(const Policy *policy)
{
    int best = -1;
    for (int i = 0; i < device_count(policy); i++) {
        const Step *step = find_step(policy, i, true);
        const PolicyDevice *device = device_at(policy, i);
        if (step && device_at(policy, step->device)->deferred_since_ms < 0 &&
            (best < 0 || device->last_used > device_at(policy, best)->last_used))
            best = i;
    }
    return best;
}

static bool next_replay_member(Turn *turn)
{
    Replay *replay = &turn->policy->host->replay;
    ReplayMember *members = (ReplayMember *)(void *)replay->members->data;
    bool all_ready = true;
    for (ReplayMember *member = members; member < members + replay->members->len; member++) {
        const Attempt *original = &member->original->public;
        for (int i = 0; i < original->width; i++) {
            const PolicyDevice *device = device_at(member->policy, original->devices[i]);
            member->is_dropped |= !device_is_usable(device) || device->busy_since_ms >= 0;
        }
        member->is_dropped |= !state_may_cross_check(member->policy, original->task);
        if (member->attempt || member->is_dropped)
            continue;
        AttemptPlan plan = {original->task, original->devices,
                            member == members ? PURPOSE_REPLAY : PURPOSE_COMPANION,
                            original->may_share};
        if (member->policy == turn->policy && make_ready(turn, &plan))
            return true;
        bool is_ready = can_begin(member->policy, &plan, turn->now_ms);
        all_ready &= is_ready;
        bool is_due = replay->began_ms >= 0 && turn->now_ms >= replay->began_ms + member->offset_ms;
        bool is_over = members->is_dropped || (members->attempt && members->attempt->ending);
        if (member->policy == turn->policy && is_ready && is_due && !is_over &&
            try_start(turn, &plan)) {
            member->attempt = attempt_at(turn->policy, turn->action.attempt);
            return true;
        }
    }
    if (all_ready && replay->began_ms < 0)
        replay->began_ms = turn->now_ms;
    return false;
}

static bool next_collision_check(Turn *turn)
{
    Policy *policy = turn->policy;
    int index = GPOINTER_TO_INT(policy->collisions.head->data);
    PolicyTask *task = task_at(policy, index);
    if (task->in_flight)
        return false;
    CollisionStatus status = collision_assess(policy, index, NULL);
    if (status == COLLISION_WANTS_ALONE) {
        const int *devices = collision_first_failure(policy, task)->public.devices;
        return try_start(turn, &(AttemptPlan){index, devices, PURPOSE_ALONE, false, true});
    }
    if (status == COLLISION_WANTS_REPLAY && collision_plan_replay(policy, index))
        return next_replay_member(turn);
    task->search.is_abandoned = true;
    state_mark_dirty(policy, index);
    return false;
}

static bool next_deferred(Turn *turn)
{
    Policy *policy = turn->policy;
    int *chosen = g_newa(int, device_count(policy) + 1);
    const GList *first = policy->deferred.head;
    if (first->next && task_at(policy, GPOINTER_TO_INT(first->data))->facts.runs_last)
        first = first->next;
    int index = GPOINTER_TO_INT(first->data);
    /* The budget for retries that run alone may have run out since it was queued. */
    results_enqueue(policy, index, false);
    if (task_at(policy, index)->queue != &policy->deferred) {
        for (const GList *link = policy->deferred.head; link; link = link->next)
            state_mark_dirty(policy, GPOINTER_TO_INT(link->data));
        state_mark_dirty(policy, index);
        return false;
    }
    return placement_choose(policy, index, turn->now_ms, chosen) &&
           try_start(turn, &(AttemptPlan){index, chosen, PURPOSE_OWN, false, true});
}

/* Whether a failure's check or a doubt is still open, whose answer may change what should run. */
static bool awaits_checks(const Policy *policy)
{
    for (int i = 0; i < device_count(policy); i++) {
        const PolicyDevice *device = device_at(policy, i);
        if (device->awaiting_check->len || device->state == DEVICE_DOUBTED ||
            (device->has_second_look && device_is_usable(device)))
            return true;
    }
    return false;
}

static bool next_work(Turn *turn)
{
    Policy *policy = turn->policy;
    PolicyHost *host = policy->host;
    if (host->replay.members->len)
        return next_replay_member(turn);
    batches_note_time(policy, turn->now_ms);
    if (host->draining && host->draining != policy)
        return next_preparation(turn);
    int suspect = find_isolated_diagnosis(policy);
    const Step *step = suspect < 0 ? NULL : find_step(policy, suspect, true);
    host->draining = step && step->is_urgent ? policy : NULL;
    if (!host->draining && (continue_batch(turn) || next_attempt(turn) || next_preparation(turn)))
        return true;
    if (policy->held && !policy->ready.length && !policy->waiting.length &&
        any_free(policy, turn->now_ms))
        batches_split(policy, turn->now_ms);
    if (!step && !policy->collisions.length && !policy->deferred.length)
        return next_cross_check(turn);
    if (host->running || awaits_checks(policy) || (!host->draining && state_backlog(policy)))
        return false;
    return step                        ? start_cross_check(turn, suspect, step)
           : policy->collisions.length ? next_collision_check(turn)
                                       : next_deferred(turn);
}

/* When a replay needs this policy again, or INT64_MAX. */
static int64_t next_replay_ms(const Policy *policy, int64_t now_ms)
{
    const Replay *replay = &policy->host->replay;
    int64_t wake_ms = INT64_MAX;
    for (guint i = 0; i < replay->members->len; i++) {
        const ReplayMember *member = &g_array_index(replay->members, ReplayMember, i);
        int64_t due_ms = replay->began_ms + member->offset_ms;
        if (member->policy != policy || (i == 0 && member->is_dropped))
            wake_ms = MIN(wake_ms, now_ms + POLL_MS);
        if (!member->attempt && !member->is_dropped && replay->began_ms >= 0 &&
            (due_ms > now_ms || replay->began_ms == now_ms))
            wake_ms = MIN(wake_ms, MAX(due_ms, now_ms + 1));
    }
    return wake_ms;
}

static Action wait_or_finish(const Policy *policy, int64_t now_ms)
{
    bool is_done = !policy->undecided && !policy->preparing && !policy->collisions.length &&
                   !policy->host->replay.members->len && !awaits_checks(policy);
    int64_t wake_ms = MIN(next_replay_ms(policy, now_ms), batches_wake_ms(policy, now_ms));
    if (policy->host->draining && policy->host->draining != policy)
        wake_ms = MIN(wake_ms, now_ms + POLL_MS);
    for (int i = 0; i < device_count(policy); i++) {
        const PolicyDevice *device = device_at(policy, i);
        is_done &= device->doing == DOING_NOTHING && !device->diagnosis.is_open;
        if (device_is_usable(device) && device->not_before_ms > now_ms)
            wake_ms = MIN(wake_ms, device->not_before_ms);
    }
    return (Action){.kind = is_done ? ACTION_DONE : ACTION_WAIT, .wake_ms = wake_ms};
}

Action policy_next(Policy *policy, int64_t now_ms)
{
    Turn turn = {policy, now_ms, {.kind = ACTION_DONE}};
    do {
        results_digest(policy);
        if (policy->actions.length) {
            g_autofree Action *decided = g_queue_pop_head(&policy->actions);
            return *decided;
        }
        if (policy->is_stopped || next_check(&turn) || next_work(&turn))
            return turn.action;
    } while (policy->dirty.length);
    return wait_or_finish(policy, now_ms);
}

/* Whether every device that could give a second opinion has long been leased by another run. */
static bool all_are_long_leased(const Policy *policy, int64_t now_ms)
{
    for (int i = 0; i < device_count(policy); i++) {
        const PolicyDevice *device = device_at(policy, i);
        if (device_is_usable(device) &&
            (device->deferred_since_ms < 0 ||
             now_ms - device->deferred_since_ms < SECOND_OPINION_PATIENCE_MS))
            return false;
    }
    return true;
}

static void cancel_deferred_attempt(Policy *policy, PolicyAttempt *attempt, bool is_long_wait)
{
    int index = attempt->public.task;
    PolicyTask *task = task_at(policy, index);
    const GArray *members = policy->host->replay.members;
    for (guint i = 0; i < members->len; i++) {
        ReplayMember *member = &g_array_index(members, ReplayMember, i);
        if (member->attempt == attempt)
            *member = (ReplayMember){member->policy, member->original, .is_dropped = true};
    }
    Purpose purpose = attempt->public.purpose;
    task->search.is_abandoned |=
        is_long_wait && (purpose == PURPOSE_ALONE || purpose == PURPOSE_REPLAY);
    attempt_cancel(policy, attempt);
    state_mark_dirty(policy, index);
    if (task->wants_run && !task->blockers)
        results_enqueue(policy, index, true);
}

void policy_defer(Policy *policy, const Action *action, int device, int64_t now_ms)
{
    PolicyDevice *leased = device_at(policy, device);
    leased->not_before_ms = now_ms + POLL_MS;
    leased->deferred_at_ms = now_ms;
    if (leased->deferred_since_ms < 0)
        leased->deferred_since_ms = now_ms;
    policy->diagnoses_are_stale = true;
    if (action->kind == ACTION_ATTEMPT)
        cancel_deferred_attempt(policy, attempt_at(policy, action->attempt),
                                now_ms - leased->deferred_since_ms > SECOND_OPINION_PATIENCE_MS);
    else
        leased->doing = DOING_NOTHING;
    if (all_are_long_leased(policy, now_ms))
        devices_settle_doubts(policy, true);
}
