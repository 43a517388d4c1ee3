#include "orchestrator/policy/attempts.h"

#include "orchestrator/policy/batches.h"
#include "orchestrator/policy/diagnosis.h"
#include "orchestrator/policy/order.h"

static void occupy_host(PolicyHost *host, PolicyAttempt *attempt, bool is_alone)
{
    g_assert(!host->is_exclusive && !(is_alone && host->running));
    if (host->lone)
        host->lone->had_company = true;
    attempt->had_company = host->running > 0;
    host->lone = host->running++ ? NULL : attempt;
    host->is_exclusive = is_alone;
    attempt->start_order = host->attempt_events++;
    attempt->end_order = INT64_MAX;
}

static void occupy_device(PolicyDevice *device, PolicyAttempt *attempt)
{
    g_assert(device->state == DEVICE_HEALTHY);
    device->doing = attempt->public.may_share ? DOING_SHARED : DOING_ATTEMPT;
    if (!attempt->public.may_share)
        return;
    if (device->lone_sharer)
        device->lone_sharer->public.was_shared = true;
    attempt->public.was_shared = device->sharers > 0;
    device->lone_sharer = device->sharers++ ? NULL : attempt;
}

PolicyAttempt *attempt_begin(Policy *policy, const AttemptPlan *plan, int64_t now_ms)
{
    PolicyTask *task = task_at(policy, plan->task);
    g_assert(task->prepared == PREPARED_YES && !task->in_flight);
    int width = task->facts.width;
    PolicyAttempt *attempt = g_new(PolicyAttempt, 1);
    *attempt =
        (PolicyAttempt){.public = {.task = plan->task,
                                   .width = width,
                                   .devices = g_memdup2(plan->devices, sizeof(int) * (size_t)width),
                                   .purpose = plan->purpose,
                                   .may_share = plan->may_share,
                                   .is_alone = plan->is_alone},
                        .id = (int)policy->attempts->len,
                        .started_ms = now_ms};
    if (task->facts.claims && !task->attempts->len)
        attempt->public.followers = batches_claim(policy, plan->task, now_ms);
    g_ptr_array_add(policy->attempts, attempt);
    g_array_append_val(task->attempts, attempt->id);
    g_queue_push_head(&policy->running, attempt);
    state_dequeue(task);
    task->in_flight = true;
    policy->diagnoses_are_stale = true;
    occupy_host(policy->host, attempt, plan->is_alone);
    order_hold_locks(policy, task, true);
    for (int i = 0; i < width; i++)
        occupy_device(device_at(policy, plan->devices[i]), attempt);
    return attempt;
}

void attempt_vacate(Policy *policy, PolicyAttempt *attempt)
{
    PolicyHost *host = policy->host;
    g_queue_remove(&policy->running, attempt);
    host->running--;
    host->lone = NULL;
    host->is_exclusive = false;
    attempt->end_order = host->attempt_events++;
    order_hold_locks(policy, task_at(policy, attempt->public.task), false);
    for (int i = 0; i < attempt->public.width; i++) {
        PolicyDevice *device = device_at(policy, attempt->public.devices[i]);
        device->sharers -= attempt->public.may_share;
        device->lone_sharer = NULL;
        device->doing = device->sharers ? DOING_SHARED : DOING_NOTHING;
    }
}

void attempt_cancel(Policy *policy, PolicyAttempt *attempt)
{
    g_assert(attempt->id == (int)policy->attempts->len - 1);
    PolicyTask *task = task_at(policy, attempt->public.task);
    attempt_vacate(policy, attempt);
    for (int i = 0; i < device_count(policy); i++)
        if (device_at(policy, i)->diagnosis.running == attempt->id)
            device_at(policy, i)->diagnosis.running = -1;
    task->in_flight = false;
    g_array_set_size(task->attempts, task->attempts->len - 1);
    g_ptr_array_set_size(policy->attempts, attempt->id);
}

void attempt_finish(Policy *policy, const PolicyAttempt *attempt)
{
    task_at(policy, attempt->public.task)->in_flight = false;
    state_mark_dirty(policy, attempt->public.task);
    for (int i = 0; attempt_stands(attempt) && i < attempt->public.width; i++)
        if (device_is_usable(device_at(policy, attempt->public.devices[i])))
            diagnosis_open(device_at(policy, attempt->public.devices[i]), attempt->id);
    for (int i = 0; attempt->public.purpose == PURPOSE_DEVICE && i < device_count(policy); i++) {
        Diagnosis *diagnosis = &device_at(policy, i)->diagnosis;
        if (diagnosis->running == attempt->id) {
            diagnosis->running = -1;
            diagnosis->spent_runs++;
            diagnosis->spent_ms += attempt->duration_ms;
        }
    }
    policy->diagnoses_are_stale = true;
}

void attempt_excuse(Policy *policy, PolicyAttempt *attempt, int device)
{
    if (attempt->excused || attempt->ending == ENDING_TURNED_AWAY)
        return;
    attempt->excused = true;
    state_emit(policy, (Action){.kind = ACTION_EXCUSE, .attempt = attempt->id, .device = device});
    state_mark_dirty(policy, attempt->public.task);
}
