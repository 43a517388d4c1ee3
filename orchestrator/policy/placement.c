#include "orchestrator/policy/placement.h"

enum {
    /* How long a retry waits for another run to let go of a fresh device. */
    PATIENCE_MS = 10000,
    /* How long a task that needs several devices looks elsewhere after one was refused. */
    REFUSAL_MEMORY_MS = 1000,
};

/* What counts against a device. Each cost is worse than all that follow it together. */
enum {
    COST_LONG_LEASED = 128,
    COST_FAILED_THERE = 32,
    COST_REFUSED = 16,
    COST_OTHER_WORKER = 16, /* a task never has both this cost and the one before */
    COST_OCCUPIED = 8,
    COST_SHARED = 4,
    COST_UNCHECKED = 2,
    COST_BEING_CHECKED = 1,
};

static bool is_in_run(const PolicyDevice *device)
{
    return device_is_usable(device) || device->state == DEVICE_DOUBTED;
}

static bool fits(const Policy *policy, const PolicyTask *task, int index)
{
    const PolicyDevice *device = device_at(policy, index);
    const PolicyDevice *required =
        task->facts.only_device < 0 ? device : device_at(policy, task->facts.only_device);
    return is_in_run(device) && task->facts.models >> device->model & 1 &&
           (device == required ||
            (task->facts.width > 1 && is_in_run(required) && required->model == device->model)) &&
           (task->retry_model < 0 || task->retry_model == device->model);
}

bool placement_is_possible(const Policy *policy, const PolicyTask *task)
{
    int fitting[POLICY_MAX_MODELS] = {0};
    for (int i = 0; i < device_count(policy); i++)
        if (fits(policy, task, i) && ++fitting[device_at(policy, i)->model] == task->facts.width)
            return true;
    return false;
}

bool placement_is_free(const PolicyDevice *device, int64_t now_ms)
{
    return device_is_usable(device) && device->doing == DOING_NOTHING && !device->is_reserved &&
           device->not_before_ms <= now_ms;
}

bool placement_shares(const Policy *policy, const PolicyTask *task)
{
    for (guint i = 0; i < task->attempts->len; i++)
        if (!attempt_in(policy, task->attempts, i)->public.facts.is_own_failure)
            return false;
    return policy->config.per_device > 1 && task->facts.width == 1 && !task->facts.needs_quiet &&
           task->queue != &policy->deferred;
}

bool placement_has_room(const Policy *policy, const PolicyDevice *device, int64_t now_ms)
{
    return device->doing == DOING_SHARED && device->sharers < policy->config.per_device &&
           device->state == DEVICE_HEALTHY && !device->is_reserved &&
           device->not_before_ms <= now_ms;
}

/* A retry avoids the devices that failed it, and most of all those that did so most often. */
static int count_failures_on(const Policy *policy, const PolicyTask *task, int device)
{
    int failures = 0;
    for (guint i = 0; i < task->attempts->len; i++) {
        const PolicyAttempt *attempt = attempt_in(policy, task->attempts, i);
        failures += attempt->ending != ENDING_PASS && !attempt_is_in_replay(attempt) &&
                    attempt_used(attempt, device);
    }
    return MIN(failures, COST_LONG_LEASED / COST_FAILED_THERE - 1);
}

/* Decides between devices that are otherwise equal; lower is better. */
static int break_tie(const Policy *policy, int task, int index)
{
    const PolicyDevice *device = device_at(policy, index);
    /* The device that has worked longest is the least likely to die by chance under a task that is
     * suspected of killing devices. */
    if (first_copy(policy, task)->nearby_deaths)
        return INT_MAX - (int)device->history->len;
    /* A task that needs several devices takes the lowest numbers, so that its choice holds still.
     * Any other takes the device that has rested longest, which spreads the work. */
    return task_at(policy, task)->facts.width > 1 ? index : device->last_used + 1;
}

static int cost_of_waiting(const Policy *policy, const PolicyTask *task, const PolicyDevice *device,
                           int64_t now_ms)
{
    if (device->doing == DOING_CHECK && !device->is_reserved && !device->awaiting_check->len)
        return COST_BEING_CHECKED;
    if (placement_shares(policy, task) && placement_has_room(policy, device, now_ms))
        return COST_SHARED;
    if (!placement_is_free(device, now_ms))
        return COST_OCCUPIED;
    return device->state == DEVICE_UNCHECKED ? COST_UNCHECKED : 0;
}

/* Lower is better. */
static int64_t cost(const Policy *policy, int task_index, int index, int64_t now_ms)
{
    const PolicyTask *task = task_at(policy, task_index);
    const PolicyDevice *device = device_at(policy, index);
    bool is_leased = device->deferred_since_ms >= 0, is_wide = task->facts.width > 1;
    int64_t total = count_failures_on(policy, task, index) * COST_FAILED_THERE;
    if (device->state == DEVICE_DOUBTED || (is_leased && device->not_before_ms > now_ms &&
                                            now_ms - device->deferred_since_ms > PATIENCE_MS))
        total += COST_LONG_LEASED;
    if (is_leased && is_wide && now_ms - device->deferred_at_ms < REFUSAL_MEMORY_MS)
        total += COST_REFUSED;
    if (!is_wide && task->preferred_device >= 0 && index != task->preferred_device &&
        !task->attempts->len && device_at(policy, task->preferred_device)->deferred_since_ms < 0 &&
        device_at(policy, task->preferred_device)->busy_since_ms < 0)
        total += COST_OTHER_WORKER;
    /* A task that may kill devices has its device checked first, and must not change its mind
     * during that. */
    if (!first_copy(policy, task_index)->nearby_deaths || is_leased)
        total += cost_of_waiting(policy, task, device, now_ms);
    if (is_wide && index == task->facts.only_device)
        return -1;
    return total << 32 | break_tie(policy, task_index, index);
}

/* Keeps the cheapest `width` devices of a model in order. Returns the cost of the dearest. */
static int64_t choose_in_model(const Policy *policy, int index, int model, int64_t now_ms,
                               int *chosen)
{
    const PolicyTask *task = task_at(policy, index);
    int width = task->facts.width, count = 0;
    int64_t *costs = g_newa0(int64_t, width);
    for (int i = 0; i < device_count(policy); i++) {
        if (device_at(policy, i)->model != model || !fits(policy, task, i))
            continue;
        int64_t price = cost(policy, index, i, now_ms);
        if (count == width && price >= costs[width - 1])
            continue;
        int at = count < width ? count++ : width - 1;
        for (; at > 0 && costs[at - 1] > price; at--) {
            costs[at] = costs[at - 1];
            chosen[at] = chosen[at - 1];
        }
        costs[at] = price;
        chosen[at] = i;
    }
    return count && count == width ? costs[width - 1] : INT64_MAX;
}

bool placement_choose(const Policy *policy, int index, int64_t now_ms, int *chosen)
{
    const PolicyTask *task = task_at(policy, index);
    int *candidates = g_newa0(int, task->facts.width);
    int64_t best = INT64_MAX;
    for (uint64_t models = task->facts.models; models; models &= models - 1) {
        int64_t price = choose_in_model(policy, index, __builtin_ctzll(models), now_ms, candidates);
        if (price < best) {
            best = price;
            memcpy(chosen, candidates, sizeof *chosen * (size_t)task->facts.width);
        }
    }
    return best < INT64_MAX;
}

static int latest_pass_first(const void *a, const void *b, void *policy)
{
    return device_at(policy, *(const int *)b)->last_pass -
           device_at(policy, *(const int *)a)->last_pass;
}

bool placement_choose_around(const Policy *policy, const PolicyTask *task, int device, int suspect,
                             int *chosen)
{
    int *others = g_newa0(int, device_count(policy)), count = 0;
    for (int i = 0; task->facts.width > 1 && i < device_count(policy); i++) {
        const PolicyDevice *other = device_at(policy, i);
        if (i != device && i != suspect && device_is_usable(other) &&
            other->deferred_since_ms < 0 && other->model == device_at(policy, device)->model)
            others[count++] = i;
    }
    g_qsort_with_data(others, count, sizeof *others, latest_pass_first, (void *)policy);
    for (int i = 0; chosen && i < MIN(task->facts.width, count + 1); i++)
        chosen[i] = i ? others[i - 1] : device;
    return count + 1 >= task->facts.width;
}
