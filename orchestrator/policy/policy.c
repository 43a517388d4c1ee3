/* The lifetime of a policy and of its devices and tasks. */
#include "orchestrator/policy/batches.h"

static GArray *int_array_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(int));
}

static void task_clear(void *data)
{
    PolicyTask *task = data;
    g_array_unref(task->attempts);
    g_clear_pointer(&task->followers, g_array_unref);
    g_clear_pointer(&task->locks, g_array_unref);
}

static void device_clear(void *data)
{
    PolicyDevice *device = data;
    g_array_unref(device->history);
    g_array_unref(device->awaiting_check);
    g_array_unref(device->fatal_attempts);
}

static void attempt_free(void *attempt)
{
    g_free(((PolicyAttempt *)attempt)->public.devices);
    g_free(attempt);
}

PolicyHost *policy_host_new(void)
{
    PolicyHost *host = g_new(PolicyHost, 1);
    *host = (PolicyHost){.policies = g_ptr_array_new(),
                         .held_locks = g_hash_table_new(NULL, NULL),
                         .replay.members = g_array_new(FALSE, FALSE, sizeof(ReplayMember))};
    return host;
}

void policy_host_free(PolicyHost *host)
{
    g_assert(!host->policies->len);
    g_ptr_array_unref(host->policies);
    g_hash_table_unref(host->held_locks);
    g_array_unref(host->replay.members);
    g_free(host);
}

Policy *policy_new(PolicyHost *host, const PolicyConfig *config)
{
    Policy *policy = g_new(Policy, 1);
    *policy = (Policy){.host = host,
                       .config = *config,
                       .tasks = g_array_new(FALSE, FALSE, sizeof(PolicyTask)),
                       .devices = g_array_new(FALSE, FALSE, sizeof(PolicyDevice)),
                       .attempts = g_ptr_array_new_with_free_func(attempt_free),
                       .kept = int_array_new()};
    g_array_set_clear_func(policy->tasks, task_clear);
    g_array_set_clear_func(policy->devices, device_clear);
    g_ptr_array_add(host->policies, policy);
    return policy;
}

void policy_free(Policy *policy)
{
    g_ptr_array_remove(policy->host->policies, policy);
    g_array_unref(policy->tasks);
    g_array_unref(policy->devices);
    g_ptr_array_unref(policy->attempts);
    g_array_unref(policy->kept);
    g_queue_clear_full(&policy->actions, g_free);
    g_queue_clear(&policy->running);
    g_queue_clear(&policy->dirty);
    g_queue_clear(&policy->waiting);
    g_queue_clear(&policy->ready);
    g_queue_clear(&policy->deferred);
    g_queue_clear(&policy->collisions);
    for (int model = 0; model < POLICY_MAX_MODELS; model++)
        g_clear_pointer(&policy->controls[model], g_array_unref);
    g_free(policy);
}

int policy_add_device(Policy *policy, int model)
{
    g_assert(!policy->tasks->len && model < POLICY_MAX_MODELS);
    PolicyDevice device = {.model = model,
                           .history = int_array_new(),
                           .awaiting_check = int_array_new(),
                           .fatal_attempts = int_array_new(),
                           .last_pass = -1,
                           .last_used = -1,
                           .busy_since_ms = -1,
                           .deferred_since_ms = -1,
                           .diagnosis.running = -1};
    g_array_append_val(policy->devices, device);
    return device_count(policy) - 1;
}

int policy_add_task(Policy *policy, const TaskFacts *facts)
{
    int index = (int)policy->tasks->len;
    g_assert(facts->width >= 1 && facts->earlier_copies <= index);
    PolicyTask task = {.facts = *facts,
                       .attempts = int_array_new(),
                       .wants_run = true,
                       .is_held = facts->follows_previous,
                       .preferred_device = -1,
                       .announced.attempt = -1};
    policy->held += task.is_held;
    batches_note_task(policy, facts);
    g_array_append_val(policy->tasks, task);
    policy->undecided++;
    state_mark_dirty(policy, index);
    return index;
}

int policy_backlog(const Policy *policy)
{
    return state_backlog(policy) + policy->blocked + (int)policy->deferred.length;
}

int policy_count_attempts(const Policy *policy, int task)
{
    return (int)task_at(policy, task)->attempts->len;
}

const Attempt *policy_attempt(const Policy *policy, int attempt)
{
    return &attempt_at(policy, attempt)->public;
}
