#include "orchestrator/policy/batches.h"

enum {
    /* A split sets up a file's fixtures once more, so a batch with less work left stays whole. */
    LEAST_SPLIT_US = 250 * 1000,
    /* What a task is taken to need until one has been timed. */
    GUESSED_US = 10 * 1000,
    /* One more worker is worth its start, and its share of the device, for this much work. */
    WORK_PER_SHARER_US = 2000 * 1000,
};

static void release(Policy *policy, int index, int device)
{
    PolicyTask *task = task_at(policy, index);
    task->is_held = false;
    task->preferred_device = device;
    policy->held--;
    state_mark_dirty(policy, index);
}

static bool is_held(const Policy *policy, int index)
{
    return index < (int)policy->tasks->len && task_at(policy, index)->is_held;
}

void batches_release_next(Policy *policy, int task, int device)
{
    if (is_held(policy, task + 1))
        release(policy, task + 1, device);
}

static int64_t mean_us(const Policy *policy)
{
    return policy->timed_attempts ? policy->timed_us / policy->timed_attempts : GUESSED_US;
}

void batches_note_attempt(Policy *policy, const PolicyAttempt *attempt)
{
    if (attempt->public.purpose != PURPOSE_OWN)
        return;
    batches_release_next(policy, attempt->public.task, attempt->public.devices[0]);
    if (!attempt->public.facts.own_us)
        return;
    policy->timed_attempts++;
    policy->timed_us += attempt->public.facts.own_us;
    int64_t wanted =
        mean_us(policy) * state_backlog(policy) / device_count(policy) / WORK_PER_SHARER_US;
    if (wanted > policy->config.per_device)
        policy->config.per_device =
            (int)MAX(policy->config.per_device, MIN(wanted, policy->config.most_per_device));
}

/* Recorded durations miss whatever is slower today, such as an empty JIT cache. */
static int64_t expected_us(const Policy *policy, int index)
{
    return MAX(task_at(policy, index)->facts.recorded_us, mean_us(policy));
}

void batches_split(Policy *policy)
{
    int longest = -1;
    int64_t longest_us = LEAST_SPLIT_US;
    /* Every batch that is left has a task that is running, for nothing is queued. */
    for (const GList *link = policy->running.head; link; link = link->next) {
        int first = ((const PolicyAttempt *)link->data)->public.task + 1;
        int64_t left_us = 0;
        for (int i = first; is_held(policy, i); i++)
            left_us += expected_us(policy, i);
        if (left_us >= longest_us) {
            longest = first;
            longest_us = left_us;
        }
    }
    if (longest < 0)
        return;
    for (int64_t kept_us = 0; (kept_us += expected_us(policy, longest)) <= longest_us / 2;)
        longest++;
    release(policy, longest, -1);
}
