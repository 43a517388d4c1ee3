/* What follows from each result: charges, excuses, quarantines and verdicts. */
#include "orchestrator/policy/state.h"

enum {
    MIN_BACKOFF_MS = 100,
    MAX_BACKOFF_MS = 5000,
    MAX_BUSY_MS = 30000,
    MAX_CONTAINED_ERRORS = 2,
};

static Attempt *attempt_at(const Policy *policy, int attempt)
{
    return policy->attempts->pdata[attempt];
}

static void excuse(Policy *policy, int id, int device)
{
    Attempt *attempt = attempt_at(policy, id);
    if (attempt->excused || attempt->outcome == OUTCOME_BUSY)
        return;
    attempt->excused = true;
    policy_emit(policy, (Action){.kind = ACTION_EXCUSE, .attempt = id, .device = device});
    policy_mark_dirty(policy, attempt->task);
}

static void finish_attempt(Policy *policy, int id)
{
    const Attempt *attempt = attempt_at(policy, id);
    task_at(policy, attempt->task)->in_flight = false;
    policy_mark_dirty(policy, attempt->task);
    for (int i = 0; i < attempt->width; i++)
        if (attempt_stands(attempt) && device_is_usable(device_at(policy, attempt->devices[i])))
            inquiry_open(device_at(policy, attempt->devices[i]), id);
    for (int i = 0; attempt->is_cross_check && i < device_count(policy); i++) {
        Inquiry *inquiry = &device_at(policy, i)->inquiry;
        if (inquiry->running == id) {
            inquiry->running = -1;
            inquiry->spent_runs++;
            inquiry->spent_ms += attempt->duration_ms;
        }
    }
    policy->inquiries_are_stale = true;
}

/* The device has had the check that its last failure called for, or never will. */
static void settle_check(Policy *policy, int index, bool excuses)
{
    PolicyDevice *device = device_at(policy, index);
    int id = device->failed_attempt;
    if (id < 0)
        return;
    device->failed_attempt = -1;
    if (excuses)
        excuse(policy, id, index);
    if (--attempt_at(policy, id)->checks_due == 0)
        finish_attempt(policy, id);
}

static void close_inquiry(Policy *policy, PolicyDevice *device)
{
    Inquiry *inquiry = &device->inquiry;
    for (guint i = (guint)inquiry->onsets[0]; inquiry->is_open && i < device->history->len; i++) {
        Attempt *attempt = attempt_in(policy, device->history, i);
        attempt->confirmed = !policy->is_stopped;
        if (attempt_stands(attempt))
            policy_mark_dirty(policy, attempt->task);
    }
    inquiry->is_open = false;
}

static void remove_device(Policy *policy, int index, DeviceState state)
{
    PolicyDevice *device = device_at(policy, index);
    device->state = state;
    settle_check(policy, index, true);
    for (guint i = 0; state == DEVICE_QUARANTINED && i < device->history->len; i++)
        if (outcome_is_ambiguous(attempt_in(policy, device->history, i)->outcome))
            excuse(policy, g_array_index(device->history, int, i), index);
    close_inquiry(policy, device);
    /* It may have been the last device that some task could use. */
    for (guint i = 0; i < policy->tasks->len; i++)
        if (task_at(policy, (int)i)->wants_run)
            policy_mark_dirty(policy, (int)i);
    policy->inquiries_are_stale = true;
}

static void retire(Policy *policy, Action action)
{
    policy_emit(policy, action);
    remove_device(policy, action.device,
                  action.kind == ACTION_QUARANTINE ? DEVICE_QUARANTINED : DEVICE_SET_ASIDE);
}

void policy_condemn(Policy *policy, int device)
{
    if (!policy->is_stopped && device_at(policy, device)->state != DEVICE_QUARANTINED)
        remove_device(policy, device, DEVICE_QUARANTINED);
}

/* A device that will not open is at fault if another one opens. If none does, the host is. */
static void resolve_doubts(Policy *policy)
{
    bool may_open = false;
    for (int i = 0; i < device_count(policy); i++)
        may_open |= device_at(policy, i)->state == DEVICE_UNCHECKED;
    if (may_open && !policy->any_device_opened)
        return;
    ActionKind kind = policy->any_device_opened ? ACTION_QUARANTINE : ACTION_SET_ASIDE;
    for (int i = 0; i < device_count(policy); i++)
        if (device_at(policy, i)->state == DEVICE_DOUBTED)
            retire(policy, (Action){.kind = kind, .device = i, .cause = CAUSE_CHECK});
}

/* Each wait is as long as all before it. */
static void back_off(PolicyDevice *device, int64_t now_ms)
{
    if (device->busy_since_ms < 0)
        device->busy_since_ms = now_ms;
    device->not_before_ms =
        now_ms + CLAMP(now_ms - device->busy_since_ms, MIN_BACKOFF_MS, MAX_BACKOFF_MS);
}

static void take_passed_check(Policy *policy, int index, bool is_contained, int64_t now_ms)
{
    PolicyDevice *device = device_at(policy, index);
    int id = device->failed_attempt;
    Outcome outcome = id < 0 ? OUTCOME_NONE : attempt_at(policy, id)->outcome;
    Action quarantine = {.kind = ACTION_QUARANTINE, .device = index, .attempt = id};
    if (is_contained && ++device->contained_errors > MAX_CONTAINED_ERRORS) {
        retire(policy, quarantine);
    } else if (outcome == OUTCOME_DEVICE_ERROR && !is_contained) {
        quarantine.cause = CAUSE_ATTEMPT;
        retire(policy, quarantine);
    } else {
        device->state = DEVICE_HEALTHY;
        if (outcome == OUTCOME_BUSY)
            back_off(device, now_ms);
        settle_check(policy, index, is_contained);
    }
}

void policy_checked(Policy *policy, int device, CheckResult result, int64_t now_ms)
{
    PolicyDevice *checked = device_at(policy, device);
    checked->doing = DOING_NOTHING;
    checked->deferred_since_ms = -1;
    policy->inquiries_are_stale = true;
    if (policy->is_stopped || !device_is_usable(checked))
        return;
    switch (result) {
    case CHECK_HEALTHY:
    case CHECK_CONTAINED:
        policy->any_device_opened = true;
        take_passed_check(policy, device, result == CHECK_CONTAINED, now_ms);
        break;
    case CHECK_BUSY:
        settle_check(policy, device, true);
        back_off(checked, now_ms);
        if (now_ms - checked->busy_since_ms > MAX_BUSY_MS)
            retire(policy,
                   (Action){.kind = ACTION_SET_ASIDE, .device = device, .cause = CAUSE_BUSY});
        break;
    case CHECK_UNOPENED:
        remove_device(policy, device, DEVICE_DOUBTED);
        break;
    case CHECK_ENVIRONMENT:
        retire(policy, (Action){.kind = ACTION_SET_ASIDE, .device = device});
        break;
    case CHECK_FAILED:
        policy->any_device_opened = true;
        retire(policy, (Action){.kind = ACTION_QUARANTINE, .device = device});
        break;
    }
    resolve_doubts(policy);
}

void policy_narrow(Policy *policy, int attempt, int position)
{
    Attempt *narrowed = attempt_at(policy, attempt);
    for (int i = 0; i < narrowed->width; i++)
        if (i != position)
            device_at(policy, narrowed->devices[i])->doing = DOING_NOTHING;
    narrowed->devices[0] = narrowed->devices[position];
    narrowed->width = 1;
}

void policy_qualify(Policy *policy, int attempt, bool was_repeated, bool is_hearsay)
{
    attempt_at(policy, attempt)->was_repeated = was_repeated;
    attempt_at(policy, attempt)->is_hearsay = is_hearsay;
}

void policy_doubt(Policy *policy, int attempt)
{
    attempt_at(policy, attempt)->is_doubted = true;
}

void policy_attempted(Policy *policy, int attempt, Outcome outcome, int64_t now_ms)
{
    if (policy->is_stopped)
        return;
    Attempt *ended = attempt_at(policy, attempt);
    ended->outcome = outcome;
    ended->duration_ms = now_ms - ended->started_ms;
    bool needs_check = outcome_is_ambiguous(outcome) || outcome == OUTCOME_DEVICE_ERROR ||
                       outcome == OUTCOME_BUSY || ended->is_doubted;
    policy_vacate(policy, ended);
    for (int i = 0; i < ended->width; i++) {
        PolicyDevice *device = device_at(policy, ended->devices[i]);
        g_array_append_val(device->history, attempt);
        device->deferred_since_ms = -1;
        device->last_used = attempt;
        device->last_pass = outcome == OUTCOME_PASS ? attempt : device->last_pass;
        device->busy_since_ms = outcome == OUTCOME_BUSY ? device->busy_since_ms : -1;
        if (needs_check && device_is_usable(device))
            device->state = DEVICE_UNCHECKED;
        /* A hardware error needs no confirming, but one at a time is enough for the check. */
        bool is_charged =
            !ended->is_shared || (outcome == OUTCOME_DEVICE_ERROR && device->failed_attempt < 0);
        if (needs_check && is_charged && device_is_usable(device)) {
            device->failed_attempt = attempt;
            ended->checks_due++;
        } else if (needs_check) {
            excuse(policy, attempt, ended->devices[i]);
        }
    }
    if (outcome == OUTCOME_PASS)
        inquiry_note_pass(policy, attempt);
    if (!ended->checks_due)
        finish_attempt(policy, attempt);
}

static void release(Policy *policy, int task)
{
    PolicyTask *released = task_at(policy, task);
    released->prepared = PREPARED_NO;
    policy->window_tasks--;
    policy->window_bytes -= released->facts.bytes;
    policy_emit(policy, (Action){.kind = ACTION_RELEASE, .task = task});
}

void policy_prepared(Policy *policy, int task, Outcome outcome)
{
    if (policy->is_stopped)
        return;
    task_at(policy, task)->prepared = PREPARED_YES;
    task_at(policy, task)->preparation_failure = outcome == OUTCOME_PASS ? OUTCOME_NONE : outcome;
    policy->preparing--;
    policy->inquiries_are_stale = true;
    policy_mark_dirty(policy, task);
}

void policy_stop(Policy *policy)
{
    results_digest(policy);
    policy->is_stopped = true;
    for (int i = 0; i < device_count(policy); i++)
        close_inquiry(policy, device_at(policy, i));
    for (guint i = 0; i < policy->tasks->len; i++)
        if (task_at(policy, (int)i)->wants_run)
            policy_mark_dirty(policy, (int)i);
}

static bool is_kept(const Policy *policy, int task)
{
    for (guint i = 0; i < policy->kept->len; i++)
        if (g_array_index(policy->kept, int, i) == task)
            return true;
    return false;
}

/* A task that has had an attempt goes to the front, so that its tensors are let go soon. */
static void enqueue(Policy *policy, int index)
{
    PolicyTask *task = task_at(policy, index);
    if (task->queue || task->prepared == PREPARED_UNDERWAY)
        return;
    task->queue = task->prepared == PREPARED_YES ? &policy->ready : &policy->waiting;
    task->link = g_list_prepend(NULL, GINT_TO_POINTER(index));
    (task->attempts->len ? g_queue_push_head_link : g_queue_push_tail_link)(task->queue,
                                                                            task->link);
}

static void judge(Policy *policy, int index)
{
    PolicyTask *task = task_at(policy, index);
    task->is_dirty = false;
    if (task->in_flight && !policy->is_stopped)
        return;
    Judgement judgement = judge_task(policy, task), *old = &task->announced;
    if (judgement.verdict != old->verdict || judgement.ground != old->ground ||
        judgement.attempt != old->attempt || judgement.settled != old->settled)
        policy_emit(policy,
                    (Action){.kind = ACTION_VERDICT, .task = index, .judgement = judgement});
    *old = judgement;
    bool wants_run = judgement.verdict == VERDICT_NONE;
    policy->undecided += wants_run - task->wants_run;
    task->wants_run = wants_run;
    if (wants_run) {
        if (!task->blockers)
            enqueue(policy, index);
        return;
    }
    order_release_followers(policy, task);
    policy_dequeue(task);
    if (task->prepared == PREPARED_YES && !task->in_flight && !is_kept(policy, index))
        release(policy, index);
}

static void review_inquiries(Policy *policy)
{
    policy->inquiries_are_stale = false;
    bool any_open = false;
    for (int i = 0; i < device_count(policy); i++) {
        PolicyDevice *device = device_at(policy, i);
        if (!device->inquiry.is_open)
            continue;
        Step step = device->inquiry.step = inquiry_review(policy, i);
        if (step.kind == STEP_CLOSE)
            close_inquiry(policy, device);
        if (step.kind == STEP_CONVICT) {
            retire(policy, (Action){.kind = ACTION_QUARANTINE,
                                    .device = i,
                                    .cause = CAUSE_CROSS_CHECKS,
                                    .failures = step.failures,
                                    .runs = step.runs,
                                    .tasks = step.tasks});
            return;
        }
        any_open |= device->inquiry.is_open;
    }
    for (guint i = 0; !any_open && i < policy->kept->len; i++)
        policy_mark_dirty(policy, g_array_index(policy->kept, int, i));
    if (!any_open)
        g_array_set_size(policy->kept, 0);
}

void results_digest(Policy *policy)
{
    while (policy->dirty.length || policy->inquiries_are_stale) {
        while (policy->dirty.length)
            judge(policy, GPOINTER_TO_INT(g_queue_pop_head(&policy->dirty)));
        if (policy->inquiries_are_stale)
            review_inquiries(policy);
    }
}
