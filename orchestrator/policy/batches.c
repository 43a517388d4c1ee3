#include "orchestrator/policy/batches.h"

enum {
    /* A split sets up a file's fixtures once more, so a batch with less work left stays whole. */
    LEAST_SPLIT_US = 250 * 1000,
    /* What a task is taken to need until one has been timed. */
    GUESSED_US = 10 * 1000,
    GUESSED_COMPILING_US = 500 * 1000,
    /* One more worker is worth its start, and its share of the device, for this much work. */
    WORK_PER_SHARER_US = 2000 * 1000,
    /* A worker's early tests are its slowest, so work is expected up to this multiple of what has
     * been timed. */
    MOST_EXTRAPOLATION = 8,
    /* The driver takes about this long for each context. Workers that start together are all ready
     * only when the last is. */
    SHARER_INTERVAL_MS = 150,
    /* A claim starts a process, which may open a GPU, so it takes at least this much work. */
    LEAST_CLAIM_US = 500 * 1000,
    /* After a failure a worker's earlier tasks may run again, so a claim takes at most this. */
    MOST_CLAIM_US = 60 * 1000 * 1000,
    /* The most that starting such a process is taken to have added to a recorded duration. */
    MOST_START_US = 2000 * 1000,
    /* So many claims, or one for each device, may run at once before any task has been timed. */
    UNTIMED_CLAIMS = 4,
    /* A claim with less work left than this is never revoked. */
    LEAST_REVOKED_US = 2000 * 1000,
    /* A running attempt counts as slow after this long. The first of a claim also opens the GPU. */
    SLOW_MS = 1000,
    SLOW_FIRST_MS = 5000,
    SLOW_POLL_MS = 250,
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
    return policy->timed_attempts ? policy->timed_us / policy->timed_attempts
                                  : MAX(policy->guessed_us, GUESSED_US);
}

static void want_sharers(Policy *policy)
{
    int64_t left_us = mean_us(policy) * state_backlog(policy);
    if (policy->timed_attempts)
        left_us = MIN(left_us, policy->timed_us * MOST_EXTRAPOLATION);
    int64_t wanted = left_us / device_count(policy) / WORK_PER_SHARER_US;
    policy->wanted_per_device =
        MAX(policy->wanted_per_device, (int)MIN(wanted, policy->config.most_per_device));
}

static bool lacks_sharers(const Policy *policy)
{
    return policy->config.per_device < policy->wanted_per_device && policy->running.length &&
           state_backlog(policy);
}

static void add_sharer(Policy *policy, int64_t now_ms)
{
    if (!lacks_sharers(policy) || now_ms < policy->next_sharer_ms)
        return;
    policy->config.per_device++;
    policy->next_sharer_ms = now_ms + SHARER_INTERVAL_MS;
}

void batches_note_task(Policy *policy, const TaskFacts *facts)
{
    if (!facts->fills_jit_cache)
        return;
    policy->guessed_us = GUESSED_COMPILING_US;
    policy->wanted_per_device = policy->config.most_per_device;
}

/* A first test that autotunes can take a minute, and is not timed even then. */
static void guess_from_running(Policy *policy, int64_t now_ms)
{
    if (policy->timed_attempts || !policy->held || !policy->running.tail)
        return;
    const PolicyAttempt *oldest = policy->running.tail->data;
    int64_t running_ms = now_ms - oldest->started_ms;
    if (running_ms < SLOW_FIRST_MS || task_at(policy, oldest->public.task)->facts.claims)
        return;
    policy->guessed_us = MAX(policy->guessed_us, running_ms * 1000 - MOST_START_US);
    want_sharers(policy);
}

void batches_note_time(Policy *policy, int64_t now_ms)
{
    guess_from_running(policy, now_ms);
    add_sharer(policy, now_ms);
}

void batches_note_attempt(Policy *policy, const PolicyAttempt *attempt)
{
    if (attempt->public.purpose != PURPOSE_OWN)
        return;
    int index = attempt->public.task;
    int64_t own_us = attempt->public.facts.own_us, pace_us = task_at(policy, index)->pace_us;
    if (is_held(policy, index + 1) && task_at(policy, index)->facts.claims)
        task_at(policy, index + 1)->pace_us = own_us ? (pace_us + own_us) / 2 : pace_us;
    if (attempt->public.followers)
        task_at(policy, index + 1)->preferred_device = attempt->public.devices[0];
    batches_release_next(policy, index, attempt->public.devices[0]);
    if (!own_us)
        return;
    policy->timed_attempts++;
    policy->timed_us += own_us;
    want_sharers(policy);
}

static int64_t recorded_at(const Policy *policy, int index)
{
    return index >= 0 && index < (int)policy->tasks->len ? task_at(policy, index)->facts.recorded_us
                                                         : 0;
}

/* The first task of each claim has paid for a process, and stands out from its neighbours. If that
 * counted, each run would make more claims than the one before. */
static int64_t recorded_without_start(const Policy *policy, int index)
{
    int64_t own_us = recorded_at(policy, index),
            beside_us = MAX(recorded_at(policy, index - 1), recorded_at(policy, index + 1));
    return task_at(policy, index)->facts.claims && beside_us && own_us > beside_us
               ? MAX(beside_us, own_us - MOST_START_US)
               : own_us;
}

/* Recorded durations miss whatever is slower today, such as an empty JIT cache. */
static int64_t expected_us(const Policy *policy, int index, int64_t pace_us)
{
    int64_t recorded_us = recorded_without_start(policy, index);
    return MAX(recorded_us ? recorded_us : pace_us, mean_us(policy));
}

/* Tasks that run alone are not held, but wait in order in the queue of deferred tasks. */
static bool may_claim(const Policy *policy, int index)
{
    if (index == (int)policy->tasks->len)
        return false;
    const PolicyTask *task = task_at(policy, index);
    return task->facts.follows_previous && !task->facts.earlier_copies && !task->claim_end &&
           task->facts.runs_alone == task_at(policy, index - 1)->facts.runs_alone &&
           (task->is_held || (task->queue == &policy->deferred && !task->attempts->len));
}

/* A claim takes half of one worker's share of the work that is left, so claims shrink towards the
 * end of a run and the workers finish together. */
static int choose_claim_end(const Policy *policy, int index)
{
    const PolicyTask *task = task_at(policy, index);
    int workers =
        device_count(policy) * MAX(MAX(policy->config.per_device, policy->wanted_per_device), 1);
    /* A guess is no reason to keep a few tasks, which may be slow, from idle devices. */
    int untimed = MIN(workers, MAX(device_count(policy), UNTIMED_CLAIMS));
    bool is_guessed = !task->facts.recorded_us && !policy->timed_attempts &&
                      (int)policy->running.length < untimed;
    int end = index + 1;
    int64_t left_us = expected_us(policy, index, task->pace_us), claimed_us = left_us;
    while (may_claim(policy, end))
        left_us += expected_us(policy, end++, task->pace_us);
    int64_t share_us = MAX(left_us, mean_us(policy) * state_backlog(policy)) /
                       (is_guessed ? untimed : workers) / 2;
    if (task->facts.claims == CLAIMS_ALL || workers == 1)
        share_us = MOST_CLAIM_US;
    share_us = CLAMP(share_us, is_guessed ? 0 : LEAST_CLAIM_US, MOST_CLAIM_US);
    int last = index + 1;
    while (last < end && (claimed_us += expected_us(policy, last, task->pace_us)) <= share_us)
        last++;
    return last;
}

int batches_claim(Policy *policy, int task, int64_t now_ms)
{
    if (!task_at(policy, task)->claim_end) {
        int end = choose_claim_end(policy, task);
        for (int i = task; i < end; i++) {
            task_at(policy, i)->claim_end = end;
            task_at(policy, i)->claimed_ms = now_ms;
        }
        policy->has_claims |= task_at(policy, task)->facts.claims == CLAIMS_SHARE;
    }
    return task_at(policy, task)->claim_end - task - 1;
}

/* The held tasks that follow a running attempt. */
typedef struct {
    int first, end;
    int claim_end; /* of those that are claimed, which come first */
    int64_t pace_us, left_us;
} Rest;

/* Returns a Rest with no `left_us` unless it may be split. */
static Rest find_rest(const Policy *policy, const PolicyAttempt *attempt, int64_t now_ms)
{
    const PolicyTask *task = task_at(policy, attempt->public.task);
    int first = attempt->public.task + 1;
    Rest rest = {first, first, first, task->pace_us};
    if (task->facts.claims == CLAIMS_ALL || !is_held(policy, first))
        return rest;
    rest.claim_end = MAX(first, task_at(policy, first)->claim_end);
    int64_t running_ms = now_ms - attempt->started_ms;
    if (task->facts.claims &&
        running_ms >= (attempt->started_ms == task->claimed_ms ? SLOW_FIRST_MS : SLOW_MS))
        rest.pace_us = MAX(rest.pace_us, running_ms * 1000);
    while (is_held(policy, rest.end))
        rest.left_us += expected_us(policy, rest.end++, rest.pace_us);
    /* What the worker has run may have to run again, so twice that must be left. */
    int64_t spent_us = (attempt->started_ms - task->claimed_ms) * 1000 + rest.pace_us;
    int64_t least_us = !task->facts.claims         ? LEAST_SPLIT_US
                       : rest.claim_end < rest.end ? 0
                                                   : MAX(LEAST_REVOKED_US, 2 * spent_us);
    if (rest.left_us < least_us || (rest.claim_end == rest.end && rest.end == first + 1))
        rest.left_us = 0;
    return rest;
}

/* The task that would have been next stays with its worker's device, so that its attempt can deal
 * with what that worker leaves behind. */
static void revoke_claim(Policy *policy, Rest *rest)
{
    rest->claim_end = rest->first + 1;
    for (int i = rest->first; i < rest->end; i++)
        task_at(policy, i)->claim_end = i == rest->first ? rest->claim_end : 0;
}

static int find_middle(const Policy *policy, const Rest *rest)
{
    int middle = rest->first;
    for (int64_t kept_us = 0; (kept_us += expected_us(policy, middle, 0)) <= rest->left_us / 2;)
        middle++;
    return middle;
}

void batches_split(Policy *policy, int64_t now_ms)
{
    Rest longest = {0};
    /* Every batch that is left has a task that is running, for nothing is queued. */
    for (const GList *link = policy->running.head; link; link = link->next) {
        Rest rest = find_rest(policy, link->data, now_ms);
        bool keeps_claim = rest.claim_end < rest.end, kept_claim = longest.claim_end < longest.end;
        if (rest.left_us &&
            (keeps_claim == kept_claim ? rest.left_us >= longest.left_us : keeps_claim))
            longest = rest;
    }
    if (!longest.end)
        return;
    if (longest.claim_end == longest.end)
        revoke_claim(policy, &longest);
    /* What is not claimed needs a new worker anyway, which will claim its own share. */
    int cut = task_at(policy, longest.first)->facts.claims ? longest.claim_end
                                                           : find_middle(policy, &longest);
    task_at(policy, cut)->pace_us = longest.pace_us;
    release(policy, cut, -1);
}

int64_t batches_wake_ms(const Policy *policy, int64_t now_ms)
{
    if (lacks_sharers(policy) && policy->next_sharer_ms > now_ms)
        return policy->next_sharer_ms;
    bool awaits_timing = !policy->timed_attempts && policy->running.length;
    return policy->held && (policy->has_claims || awaits_timing) ? now_ms + SLOW_POLL_MS
                                                                 : INT64_MAX;
}
