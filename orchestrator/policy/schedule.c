/* Which devices a task should have. */
#include "orchestrator/policy/state.h"

enum {
    /* How long a retry waits for another run to let go of a fresh device. */
    PATIENCE_MS = 10000,
    /* How long a task that needs several devices looks elsewhere after one was refused. */
    REFUSAL_MEMORY_MS = 1000,
};

/* Each is worse than all that follow it together. */
enum {
    COST_LONG_LEASED = 128,
    COST_FAILED_THERE = 32,
    COST_REFUSED = 16,
    COST_OCCUPIED = 8,
    COST_SHARED = 4,
    COST_UNCHECKED = 2,
    COST_BEING_CHECKED = 1,
};

static bool fits(const Policy *policy, const PolicyTask *task, int index)
{
    const PolicyDevice *device = device_at(policy, index);
    const PolicyDevice *required =
        task->facts.only_device < 0 ? device : device_at(policy, task->facts.only_device);
    return device_is_usable(device) && task->facts.models >> device->model & 1 &&
           (device == required || (task->facts.width > 1 && device_is_usable(required) &&
                                   required->model == device->model)) &&
           (task->retry_model < 0 || task->retry_model == device->model);
}

bool schedule_is_possible(const Policy *policy, const PolicyTask *task)
{
    int fitting[POLICY_MAX_MODELS] = {0};
    for (int i = 0; i < device_count(policy); i++)
        if (fits(policy, task, i) && ++fitting[device_at(policy, i)->model] == task->facts.width)
            return true;
    return false;
}

bool schedule_is_free(const PolicyDevice *device, int64_t now_ms)
{
    return device_is_usable(device) && device->doing == DOING_NOTHING && !device->is_reserved &&
           device->not_before_ms <= now_ms;
}

bool schedule_shares(const Policy *policy, const PolicyTask *task)
{
    return policy->config.per_device > 1 && task->facts.width == 1 && !task->facts.is_serial &&
           !task->facts.needs_quiet && !task->attempts->len;
}

bool schedule_has_room(const Policy *policy, const PolicyDevice *device, int64_t now_ms)
{
    return device->doing == DOING_SHARED && device->sharers < policy->config.per_device &&
           device->state == DEVICE_HEALTHY && !device->is_reserved &&
           device->not_before_ms <= now_ms;
}

/* A retry avoids the devices that failed it, and most those that did so most often. But a failure
 * in company is confirmed where it happened, or a bad device would never be blamed. */
static int reasons_to_avoid(const Policy *policy, const PolicyTask *task, int device)
{
    if (task->attempts->len == 1 && attempt_in(policy, task->attempts, 0)->is_shared)
        return !attempt_used(attempt_in(policy, task->attempts, 0), device);
    int failures = 0;
    for (guint i = 0; i < task->attempts->len; i++) {
        const Attempt *attempt = attempt_in(policy, task->attempts, i);
        failures += attempt->outcome != OUTCOME_PASS && attempt_used(attempt, device);
    }
    return MIN(failures, COST_LONG_LEASED / COST_FAILED_THERE - 1);
}

/* Lower is better. Among equals the device that has rested longest wins, which spreads the work;
 * a task that needs several takes the lowest numbers, so that its choice holds still. */
static int64_t cost(const Policy *policy, const PolicyTask *task, int index, int64_t now_ms)
{
    const PolicyDevice *device = device_at(policy, index);
    bool is_leased = device->deferred_since_ms >= 0, is_wide = task->facts.width > 1;
    int64_t total = reasons_to_avoid(policy, task, index) * COST_FAILED_THERE;
    if (is_leased && device->not_before_ms > now_ms &&
        now_ms - device->deferred_since_ms > PATIENCE_MS)
        total += COST_LONG_LEASED;
    if (is_leased && is_wide && now_ms - device->deferred_at_ms < REFUSAL_MEMORY_MS)
        total += COST_REFUSED;
    if (device->doing == DOING_CHECK && !device->is_reserved && device->failed_attempt < 0)
        total += COST_BEING_CHECKED;
    else if (schedule_shares(policy, task) && schedule_has_room(policy, device, now_ms))
        total += COST_SHARED;
    else if (!schedule_is_free(device, now_ms))
        total += COST_OCCUPIED;
    else if (device->state == DEVICE_UNCHECKED)
        total += COST_UNCHECKED;
    if (is_wide && index == task->facts.only_device)
        return -1;
    return total << 32 | (is_wide ? index : device->last_used + 1);
}

/* Keeps the cheapest `width` devices of a model in order. Returns the cost of the dearest. */
static int64_t choose_in_model(const Policy *policy, const PolicyTask *task, int model,
                               int64_t now_ms, int *chosen)
{
    int width = task->facts.width, count = 0;
    int64_t *costs = g_newa0(int64_t, width);
    for (int i = 0; i < device_count(policy); i++) {
        if (device_at(policy, i)->model != model || !fits(policy, task, i))
            continue;
        int64_t price = cost(policy, task, i, now_ms);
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

bool schedule_choose(const Policy *policy, const PolicyTask *task, int64_t now_ms, int *chosen)
{
    int *candidates = g_newa0(int, task->facts.width);
    int64_t best = INT64_MAX;
    for (uint64_t models = task->facts.models; models; models &= models - 1) {
        int64_t price = choose_in_model(policy, task, __builtin_ctzll(models), now_ms, candidates);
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

bool schedule_choose_company(const Policy *policy, const PolicyTask *task, int device, int suspect,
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
