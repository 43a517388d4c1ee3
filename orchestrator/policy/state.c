#include "orchestrator/policy/state.h"

bool state_is_peer(const Policy *policy, int device, int other)
{
    return other != device && device_is_usable(device_at(policy, other)) &&
           device_at(policy, other)->model == device_at(policy, device)->model;
}

int state_count_peers(const Policy *policy, int device)
{
    int peers = 0;
    for (int other = 0; other < device_count(policy); other++)
        peers += state_is_peer(policy, device, other);
    return peers;
}

int state_count_doubted(const Policy *policy)
{
    int count = 0;
    for (int i = 0; i < device_count(policy); i++)
        count += device_at(policy, i)->state == DEVICE_DOUBTED;
    return count;
}

int policy_fatal_attempt(const Policy *policy, int device, int task)
{
    const GArray *fatal = device_at(policy, device)->fatal_attempts;
    for (guint i = 0; device_at(policy, device)->state != DEVICE_DOUBTED && i < fatal->len; i++)
        if (first_copy(policy, attempt_in(policy, fatal, i)->public.task) ==
            first_copy(policy, task))
            return attempt_in(policy, fatal, i)->id;
    return -1;
}

int state_unverified_device(const Policy *policy, int task)
{
    const GArray *attempts = task_at(policy, task)->attempts;
    const PolicyAttempt *last = attempt_in(policy, attempts, attempts->len - 1);
    const PolicyDevice *device = device_at(policy, last->public.devices[0]);
    return !first_copy(policy, task)->is_harmless && last->ending == ENDING_PASS &&
                   device_is_usable(device) && device->deferred_since_ms < 0 &&
                   device->busy_since_ms < 0
               ? last->public.devices[0]
               : -1;
}

bool state_may_cross_check(const Policy *policy, int task)
{
    const PolicyTask *test = first_copy(policy, task);
    return !task_at(policy, task)->preparation_failure &&
           (!test->nearby_deaths ||
            test->nearby_deaths + test->facts.width <= POLICY_MAX_DEAD_DEVICES);
}

void state_emit(Policy *policy, Action action)
{
    g_queue_push_tail(&policy->actions, g_memdup2(&action, sizeof action));
}

void state_mark_dirty(Policy *policy, int task)
{
    if (!task_at(policy, task)->is_dirty)
        g_queue_push_tail(&policy->dirty, GINT_TO_POINTER(task));
    task_at(policy, task)->is_dirty = true;
}

void state_enqueue(Policy *policy, int task, GQueue *queue, bool at_front)
{
    PolicyTask *queued = task_at(policy, task);
    g_assert(!queued->queue && !queued->in_flight);
    queued->queue = queue;
    queued->link = g_list_prepend(NULL, GINT_TO_POINTER(task));
    (at_front ? g_queue_push_head_link : g_queue_push_tail_link)(queue, queued->link);
}

void state_dequeue(PolicyTask *task)
{
    if (task->queue)
        g_queue_delete_link(g_steal_pointer(&task->queue), task->link);
}
