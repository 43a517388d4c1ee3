#include "orchestrator/policy/devices.h"

#include "orchestrator/policy/attempts.h"
#include "orchestrator/policy/diagnosis.h"

enum {
    MIN_BACKOFF_MS = 100,
    MAX_BACKOFF_MS = 5000,
    MAX_BUSY_MS = 30000,
    MAX_CONTAINED_ERRORS = 2,
};

/* The device has had the check that its last failures called for, or never will. */
static void finish_awaiting(Policy *policy, int index, bool excuses)
{
    GArray *awaiting = device_at(policy, index)->awaiting_check;
    for (guint i = 0; i < awaiting->len; i++) {
        PolicyAttempt *attempt = attempt_in(policy, awaiting, i);
        if (excuses)
            attempt_excuse(policy, attempt, index);
        if (--attempt->checks_due == 0)
            attempt_finish(policy, attempt);
    }
    g_array_set_size(awaiting, 0);
}

static void set_state(Policy *policy, int index, DeviceStanding state)
{
    PolicyDevice *device = device_at(policy, index);
    device->state = state;
    finish_awaiting(policy, index, true);
    for (guint i = 0; state == DEVICE_QUARANTINED && i < device->history->len; i++)
        if (attempt_failed(attempt_in(policy, device->history, i)))
            attempt_excuse(policy, attempt_in(policy, device->history, i), index);
    if (state != DEVICE_DOUBTED)
        diagnosis_close(policy, device);
    /* It may have been the last device that some task could use. */
    for (guint i = 0; i < policy->tasks->len; i++)
        if (task_at(policy, (int)i)->wants_run || task_at(policy, (int)i)->search.is_pending)
            state_mark_dirty(policy, (int)i);
    for (guint i = 0; i < device->fatal_attempts->len; i++)
        state_mark_dirty(policy, attempt_in(policy, device->fatal_attempts, i)->public.task);
    policy->diagnoses_are_stale = true;
}

void devices_retire(Policy *policy, Action action)
{
    state_emit(policy, action);
    set_state(policy, action.device,
              action.kind == ACTION_QUARANTINE ? DEVICE_QUARANTINED : DEVICE_SET_ASIDE);
}

void policy_exclude(Policy *policy, int device)
{
    if (!policy->is_stopped && device_at(policy, device)->state != DEVICE_QUARANTINED)
        set_state(policy, device, DEVICE_QUARANTINED);
}

void devices_note_death(Policy *policy, int index, bool responds)
{
    PolicyDevice *device = device_at(policy, index);
    for (guint i = 0; i < device->awaiting_check->len; i++) {
        const PolicyAttempt *attempt = attempt_in(policy, device->awaiting_check, i);
        /* A device that still responds, and itself reports a hardware error, was not killed. */
        if (attempt->ending == ENDING_TURNED_AWAY || attempt->public.facts.was_drilled ||
            (attempt->ending == ENDING_HARDWARE && responds))
            continue;
        g_array_append_val(device->fatal_attempts, attempt->id);
        first_copy(policy, attempt->public.task)->nearby_deaths++;
    }
    /* A task can pass and still leave the device dead for the next one. */
    for (guint i = device->history->len; !responds && i-- > device->checked_history;) {
        const PolicyAttempt *attempt = attempt_in(policy, device->history, i);
        if (attempt->ending == ENDING_PASS) {
            first_copy(policy, attempt->public.task)->nearby_deaths++;
            break;
        }
    }
}

bool devices_need_second_opinion(const Policy *policy)
{
    int64_t doubt_order = -1, check_order = -1;
    for (int i = 0; i < device_count(policy); i++) {
        const PolicyDevice *device = device_at(policy, i);
        if (device->state == DEVICE_DOUBTED)
            doubt_order = MAX(doubt_order, device->doubt_order);
        else if (device->doing == DOING_CHECK)
            check_order = MAX(check_order, device->check_order);
    }
    return doubt_order > check_order;
}

void devices_settle_doubts(Policy *policy, bool is_final)
{
    int doubted = state_count_doubted(policy);
    for (int i = 0; doubted && !is_final && i < device_count(policy); i++)
        if (device_is_usable(device_at(policy, i)))
            return;
    for (int i = 0; doubted && i < device_count(policy); i++) {
        PolicyDevice *device = device_at(policy, i);
        if (device->state != DEVICE_DOUBTED)
            continue;
        if (doubted > 1)
            g_array_set_size(device->fatal_attempts, 0);
        bool is_to_blame = doubted == 1 && device->is_dead;
        devices_retire(policy, (Action){.kind = is_to_blame ? ACTION_QUARANTINE : ACTION_SET_ASIDE,
                                        .device = i,
                                        .cause = doubted > 1 ? CAUSE_HOST : CAUSE_CHECK});
    }
}

/* The host worked when this device's check began, which speaks against the devices that were in
 * doubt by then. One that merely would not open gets a second look, in case an outage has ended. */
static void take_second_opinion(Policy *policy, const PolicyDevice *answered)
{
    for (int i = 0; i < device_count(policy); i++) {
        PolicyDevice *device = device_at(policy, i);
        if (device->state != DEVICE_DOUBTED || device->doubt_order > answered->check_order)
            continue;
        if (device->is_dead) {
            devices_retire(policy, (Action){.kind = ACTION_QUARANTINE, .device = i});
        } else {
            device->state = DEVICE_UNCHECKED;
            device->has_second_look = true;
        }
    }
}

static void take_no_answer(Policy *policy, int index, bool is_dead)
{
    PolicyDevice *device = device_at(policy, index);
    if (device->has_second_look) {
        devices_retire(policy, (Action){.kind = ACTION_QUARANTINE, .device = index});
        return;
    }
    devices_note_death(policy, index, false);
    device->is_dead = is_dead;
    device->doubt_order = policy->check_events++;
    set_state(policy, index, DEVICE_DOUBTED);
}

/* Each wait is as long as all before it. */
static void back_off(PolicyDevice *device, int64_t now_ms)
{
    if (device->busy_since_ms < 0)
        device->busy_since_ms = now_ms;
    device->not_before_ms =
        now_ms + CLAMP(now_ms - device->busy_since_ms, MIN_BACKOFF_MS, MAX_BACKOFF_MS);
}

/* An attempt that awaits the device's check and ended in this way, or -1. */
static int find_awaiting(const Policy *policy, const PolicyDevice *device, AttemptEnding ending)
{
    for (guint i = 0; i < device->awaiting_check->len; i++)
        if (attempt_in(policy, device->awaiting_check, i)->ending == ending)
            return g_array_index(device->awaiting_check, int, i);
    return -1;
}

static void take_passed_check(Policy *policy, int index, bool is_contained, int64_t now_ms)
{
    PolicyDevice *device = device_at(policy, index);
    Action quarantine = {.kind = ACTION_QUARANTINE,
                         .device = index,
                         .attempt = find_awaiting(policy, device, ENDING_HARDWARE)};
    device->has_second_look = false;
    g_array_set_size(device->fatal_attempts, 0);
    if (is_contained && ++device->contained_errors > MAX_CONTAINED_ERRORS) {
        devices_retire(policy, quarantine);
    } else if (quarantine.attempt >= 0 && !is_contained) {
        quarantine.cause = CAUSE_ATTEMPT;
        devices_retire(policy, quarantine);
    } else {
        device->state = DEVICE_HEALTHY;
        for (; device->checked_history < device->history->len; device->checked_history++) {
            const PolicyAttempt *attempt =
                attempt_in(policy, device->history, device->checked_history);
            first_copy(policy, attempt->public.task)->is_harmless |= attempt->ending == ENDING_PASS;
        }
        if (find_awaiting(policy, device, ENDING_TURNED_AWAY) >= 0)
            back_off(device, now_ms);
        finish_awaiting(policy, index, is_contained);
    }
}

void policy_checked(Policy *policy, int device, CheckResult result, int64_t now_ms)
{
    PolicyDevice *checked = device_at(policy, device);
    g_assert(checked->doing == DOING_CHECK);
    checked->doing = DOING_NOTHING;
    checked->deferred_since_ms = -1;
    policy->diagnoses_are_stale = true;
    if (policy->is_stopped || !device_is_usable(checked))
        return;
    switch (result) {
    case CHECK_HEALTHY:
    case CHECK_CONTAINED:
        take_passed_check(policy, device, result == CHECK_CONTAINED, now_ms);
        take_second_opinion(policy, checked);
        break;
    case CHECK_FAILED:
        devices_note_death(policy, device, true);
        devices_retire(policy, (Action){.kind = ACTION_QUARANTINE, .device = device});
        take_second_opinion(policy, checked);
        break;
    case CHECK_BUSY:
        finish_awaiting(policy, device, true);
        back_off(checked, now_ms);
        if (now_ms - checked->busy_since_ms > MAX_BUSY_MS)
            devices_retire(
                policy, (Action){.kind = ACTION_SET_ASIDE, .device = device, .cause = CAUSE_BUSY});
        break;
    case CHECK_UNOPENED:
    case CHECK_DEAD:
        take_no_answer(policy, device, result == CHECK_DEAD);
        break;
    case CHECK_ENVIRONMENT:
        devices_retire(policy, (Action){.kind = ACTION_SET_ASIDE, .device = device});
        break;
    }
}
