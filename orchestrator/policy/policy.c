/* The policy's lifetime, and what it starts next. results.c takes what comes back. */
#include "orchestrator/policy/state.h"

enum { LEASE_POLL_MS = 20 };

static void task_clear(void *data)
{
    PolicyTask *task = data;
    g_array_unref(task->attempts);
    g_clear_pointer(&task->followers, g_array_unref);
    g_clear_pointer(&task->locks, g_array_unref);
}

static void device_clear(void *device)
{
    g_array_unref(((PolicyDevice *)device)->history);
}

static void attempt_free(void *attempt)
{
    g_free(((Attempt *)attempt)->devices);
    g_free(attempt);
}

Policy *policy_new(const PolicyConfig *config)
{
    Policy *policy = g_new(Policy, 1);
    *policy = (Policy){.config = *config,
                       .tasks = g_array_new(FALSE, FALSE, sizeof(PolicyTask)),
                       .devices = g_array_new(FALSE, FALSE, sizeof(PolicyDevice)),
                       .attempts = g_ptr_array_new_with_free_func(attempt_free),
                       .held_locks = config->held_locks ? g_hash_table_ref(config->held_locks)
                                                        : g_hash_table_new(NULL, NULL),
                       .kept = g_array_new(FALSE, FALSE, sizeof(int))};
    g_array_set_clear_func(policy->tasks, task_clear);
    g_array_set_clear_func(policy->devices, device_clear);
    return policy;
}

void policy_free(Policy *policy)
{
    g_array_unref(policy->tasks);
    g_array_unref(policy->devices);
    g_ptr_array_unref(policy->attempts);
    g_array_unref(policy->kept);
    g_hash_table_unref(policy->held_locks);
    g_queue_clear_full(&policy->actions, g_free);
    g_queue_clear(&policy->dirty);
    g_queue_clear(&policy->waiting);
    g_queue_clear(&policy->ready);
    for (int model = 0; model < POLICY_MAX_MODELS; model++)
        g_clear_pointer(&policy->controls[model], g_array_unref);
    g_free(policy);
}

int policy_add_device(Policy *policy, int model)
{
    PolicyDevice device = {.model = model,
                           .failed_attempt = -1,
                           .history = g_array_new(FALSE, FALSE, sizeof(int)),
                           .last_pass = -1,
                           .last_used = -1,
                           .busy_since_ms = -1,
                           .deferred_since_ms = -1,
                           .inquiry.running = -1};
    g_array_append_val(policy->devices, device);
    return device_count(policy) - 1;
}

int policy_add_task(Policy *policy, const TaskFacts *facts)
{
    PolicyTask task = {.facts = *facts,
                       .attempts = g_array_new(FALSE, FALSE, sizeof(int)),
                       .wants_run = true,
                       .announced.attempt = -1};
    g_array_append_val(policy->tasks, task);
    policy->undecided++;
    policy_mark_dirty(policy, (int)policy->tasks->len - 1);
    return (int)policy->tasks->len - 1;
}

const Attempt *policy_attempt(const Policy *policy, int attempt)
{
    return policy->attempts->pdata[attempt];
}

int policy_backlog(const Policy *policy)
{
    return (int)(policy->waiting.length + policy->ready.length) + policy->preparing;
}

void policy_emit(Policy *policy, Action action)
{
    g_queue_push_tail(&policy->actions, g_memdup2(&action, sizeof action));
}

void policy_mark_dirty(Policy *policy, int task)
{
    if (!task_at(policy, task)->is_dirty)
        g_queue_push_tail(&policy->dirty, GINT_TO_POINTER(task));
    task_at(policy, task)->is_dirty = true;
}

void policy_dequeue(PolicyTask *task)
{
    if (task->queue)
        g_queue_delete_link(g_steal_pointer(&task->queue), task->link);
}

static Action start_preparing(Policy *policy, int index)
{
    PolicyTask *task = task_at(policy, index);
    policy_dequeue(task);
    task->prepared = PREPARED_UNDERWAY;
    policy->preparing++;
    policy->window_tasks++;
    policy->window_bytes += task->facts.bytes;
    return (Action){.kind = ACTION_PREPARE, .task = index};
}

static Action start_check(Policy *policy, int index)
{
    PolicyDevice *device = device_at(policy, index);
    device->doing = DOING_CHECK;
    return (Action){.kind = ACTION_CHECK, .device = index, .attempt = device->failed_attempt};
}

static Action start_attempt(Policy *policy, int index, const int *devices, bool is_cross_check,
                            int64_t now_ms)
{
    PolicyTask *task = task_at(policy, index);
    int id = (int)policy->attempts->len, width = task->facts.width;
    Attempt attempt = {.task = index,
                       .width = width,
                       .devices = g_memdup2(devices, sizeof *devices * (size_t)width),
                       .is_cross_check = is_cross_check,
                       .is_shared = schedule_shares(policy, task),
                       .started_ms = now_ms};
    g_ptr_array_add(policy->attempts, g_memdup2(&attempt, sizeof attempt));
    g_array_append_val(task->attempts, id);
    policy_dequeue(task);
    task->in_flight = true;
    policy->inquiries_are_stale = true;
    order_note_running(policy, task, true);
    for (int i = 0; i < width; i++) {
        device_at(policy, devices[i])->doing = attempt.is_shared ? DOING_SHARED : DOING_ATTEMPT;
        device_at(policy, devices[i])->sharers += attempt.is_shared;
    }
    return (Action){.kind = ACTION_ATTEMPT, .task = index, .attempt = id};
}

void policy_vacate(Policy *policy, const Attempt *attempt)
{
    order_note_running(policy, task_at(policy, attempt->task), false);
    for (int i = 0; i < attempt->width; i++) {
        PolicyDevice *device = device_at(policy, attempt->devices[i]);
        device->sharers -= attempt->is_shared;
        device->doing = device->sharers ? DOING_SHARED : DOING_NOTHING;
    }
}

void policy_defer(Policy *policy, const Action *action, int device, int64_t now_ms)
{
    PolicyDevice *leased = device_at(policy, device);
    leased->not_before_ms = now_ms + LEASE_POLL_MS;
    leased->deferred_at_ms = now_ms;
    if (leased->deferred_since_ms < 0)
        leased->deferred_since_ms = now_ms;
    policy->inquiries_are_stale = true;
    if (action->kind != ACTION_ATTEMPT) {
        leased->doing = DOING_NOTHING;
        return;
    }
    const Attempt *attempt = policy_attempt(policy, action->attempt);
    PolicyTask *task = task_at(policy, attempt->task);
    policy_vacate(policy, attempt);
    for (int i = 0; i < device_count(policy); i++)
        if (device_at(policy, i)->inquiry.running == action->attempt)
            device_at(policy, i)->inquiry.running = -1;
    task->in_flight = false;
    if (task->wants_run) {
        g_queue_push_head(task->queue = &policy->ready, GINT_TO_POINTER(attempt->task));
        task->link = policy->ready.head;
    }
    g_array_set_size(task->attempts, task->attempts->len - 1);
    g_ptr_array_set_size(policy->attempts, action->attempt);
}

/* A failure is checked at once. Otherwise devices are checked while the first tasks are being
 * built, but no more of them than there are tasks. */
static bool next_check(Policy *policy, int64_t now_ms, Action *action)
{
    int in_use = 0, spare = -1;
    for (int i = 0; i < device_count(policy); i++) {
        const PolicyDevice *device = device_at(policy, i);
        if (device->state != DEVICE_UNCHECKED || device->doing == DOING_CHECK) {
            in_use += device_is_usable(device);
        } else if (schedule_is_free(device, now_ms) && device->failed_attempt >= 0) {
            *action = start_check(policy, i);
            return true;
        } else if (schedule_is_free(device, now_ms) && spare < 0) {
            spare = i;
        }
    }
    if (spare < 0 || !policy->undecided ||
        (!policy->config.check_all && in_use >= policy->undecided))
        return false;
    *action = start_check(policy, spare);
    return true;
}

/* Starts the task on its devices, or the check of one of them. */
static bool try_start(Policy *policy, int task, const int *devices, bool is_cross_check,
                      int64_t now_ms, Action *action)
{
    bool all_free = order_allows(policy, task_at(policy, task));
    bool shares = schedule_shares(policy, task_at(policy, task));
    for (int i = 0; i < task_at(policy, task)->facts.width; i++) {
        const PolicyDevice *device = device_at(policy, devices[i]);
        all_free &= schedule_is_free(device, now_ms) ||
                    (shares && schedule_has_room(policy, device, now_ms));
        if (schedule_is_free(device, now_ms) && device->state == DEVICE_UNCHECKED) {
            *action = start_check(policy, devices[i]);
            return true;
        }
    }
    if (all_free)
        *action = start_attempt(policy, task, devices, is_cross_check, now_ms);
    return all_free;
}

static bool any_free(const Policy *policy, int64_t now_ms)
{
    for (int i = 0; i < device_count(policy); i++)
        if (schedule_is_free(device_at(policy, i), now_ms) ||
            schedule_has_room(policy, device_at(policy, i), now_ms))
            return true;
    return false;
}

/* A task that must wait reserves its devices against the tasks behind it, so one that needs
 * several is not starved by those that need one. */
static bool next_attempt(Policy *policy, int64_t now_ms, Action *action)
{
    int *chosen = g_newa(int, device_count(policy) + 1);
    bool found = false;
    for (GList *link = policy->ready.head; link && any_free(policy, now_ms); link = link->next) {
        int index = GPOINTER_TO_INT(link->data);
        const PolicyTask *task = task_at(policy, index);
        /* A serial task holds up those behind it; one that waits for a lock lets them by. */
        if ((!task->facts.is_serial && !order_allows(policy, task)) ||
            !schedule_choose(policy, task, now_ms, chosen))
            continue;
        found = try_start(policy, index, chosen, false, now_ms, action);
        if (found || task->facts.is_serial)
            break;
        for (int i = 0; i < task->facts.width; i++)
            device_at(policy, chosen[i])->is_reserved = true;
    }
    for (int i = 0; i < device_count(policy); i++)
        device_at(policy, i)->is_reserved = false;
    return found;
}

static bool next_preparation(Policy *policy, Action *action)
{
    if (!policy->waiting.length)
        return false;
    int index = GPOINTER_TO_INT(policy->waiting.head->data);
    bool fits =
        policy->window_tasks < policy->config.window_tasks &&
        policy->window_bytes + task_at(policy, index)->facts.bytes <= policy->config.window_bytes;
    /* Tasks kept for cross-checks must not hold the window shut. */
    if (!fits && policy->window_tasks > (int)policy->kept->len)
        return false;
    *action = start_preparing(policy, index);
    return true;
}

static bool next_cross_check(Policy *policy, int64_t now_ms, Action *action)
{
    int *chosen = g_newa(int, device_count(policy) + 1);
    for (int i = 0; i < device_count(policy); i++) {
        Inquiry *inquiry = &device_at(policy, i)->inquiry;
        Step step = inquiry->step;
        if (!inquiry->is_open || step.kind != STEP_RUN)
            continue;
        const PolicyTask *task = task_at(policy, step.task);
        if (task->prepared == PREPARED_NO) {
            g_array_append_val(policy->kept, step.task);
            *action = start_preparing(policy, step.task);
            return true;
        }
        if (task->prepared == PREPARED_YES && !task->in_flight &&
            schedule_choose_company(policy, task, step.device, i, chosen) &&
            try_start(policy, step.task, chosen, true, now_ms, action)) {
            inquiry->running = action->kind == ACTION_ATTEMPT ? action->attempt : -1;
            return true;
        }
    }
    return false;
}

static Action wait_or_finish(const Policy *policy, int64_t now_ms)
{
    bool is_done = !policy->undecided && !policy->preparing;
    int64_t wake_ms = INT64_MAX;
    for (int i = 0; i < device_count(policy); i++) {
        const PolicyDevice *device = device_at(policy, i);
        is_done &= device->doing == DOING_NOTHING && !device->inquiry.is_open &&
                   device->failed_attempt < 0;
        if (device_is_usable(device) && device->not_before_ms > now_ms)
            wake_ms = MIN(wake_ms, device->not_before_ms);
    }
    return (Action){.kind = is_done ? ACTION_DONE : ACTION_WAIT, .wake_ms = wake_ms};
}

Action policy_next(Policy *policy, int64_t now_ms)
{
    results_digest(policy);
    if (policy->actions.length) {
        g_autofree Action *decided = g_queue_pop_head(&policy->actions);
        return *decided;
    }
    Action action = {.kind = ACTION_DONE};
    if (policy->is_stopped || next_check(policy, now_ms, &action) ||
        next_attempt(policy, now_ms, &action) || next_preparation(policy, &action) ||
        next_cross_check(policy, now_ms, &action))
        return action;
    return wait_or_finish(policy, now_ms);
}
