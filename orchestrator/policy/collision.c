#include "orchestrator/policy/collision.h"

#include "orchestrator/policy/order.h"

/* A collision is shown when a task that fails at random would have had all its failures beside
 * others with at most this chance. Four failures beside others and four passes alone reach it. */
static const double MOST_CHANCE = 1. / 50;

enum {
    /* The first pass alone is the retry, on another device. The second is on the device that
     * failed, and so rules out that device. */
    PASSES_BEFORE_REPLAY = 2,
    MAX_QUIET_REPLAYS = 3,
    MAX_REPLAYS = 12,
    MAX_COMPANIONS = 16,

    /* The budget for cross-checks over a whole run, and how many a collision usually takes. */
    BUDGET_MS = 10 * 60 * 1000,
    USUAL_CROSS_CHECKS = 6,

    /* Retries that run alone cannot overlap. Once they have failed for this long with no pass
     * among them, the tasks are taken to be broken, and the other retries run side by side. */
    FAILED_ALONE_BUDGET_MS = 60 * 1000,
};

static bool can_collide(const PolicyTask *task)
{
    return task->facts.has_side_effects && !task->facts.is_untrusted;
}

bool collision_may_explain(const Policy *policy, const PolicyAttempt *attempt)
{
    return attempt_stands(attempt) && attempt->had_company &&
           attempt->public.purpose == PURPOSE_OWN &&
           can_collide(task_at(policy, attempt->public.task)) &&
           !failure_is_telling(policy, attempt);
}

const PolicyAttempt *collision_first_failure(const Policy *policy, const PolicyTask *task)
{
    for (guint i = 0; i < task->attempts->len; i++)
        if (collision_may_explain(policy, attempt_in(policy, task->attempts, i)))
            return attempt_in(policy, task->attempts, i);
    return NULL;
}

static bool has_failed_alone(const Policy *policy, const PolicyTask *task)
{
    for (guint i = 0; i < task->attempts->len; i++) {
        const PolicyAttempt *attempt = attempt_in(policy, task->attempts, i);
        if (attempt_stands(attempt) && !attempt->had_company)
            return true;
    }
    return false;
}

bool collision_wants_retry_alone(const Policy *policy, const PolicyTask *task)
{
    return policy->host->failed_alone_ms < FAILED_ALONE_BUDGET_MS &&
           collision_first_failure(policy, task) && !has_failed_alone(policy, task);
}

/* Fisher's exact test: the chance that failures which strike at random all fall beside others. */
static double chance_of(const Collision *counts)
{
    double chance = 1;
    for (int i = 0; i < counts->failures_beside; i++)
        chance *=
            (double)(counts->runs_beside - i) / (counts->runs_beside + counts->passes_alone - i);
    return chance;
}

static bool overlap(const PolicyAttempt *a, const PolicyAttempt *b)
{
    return a != b && a->start_order < b->end_order && b->start_order < a->end_order;
}

/* Of the tasks that ran beside the failure, the one that passed and began first is the likeliest
 * to have held what the failed task wanted. */
static int find_likeliest_companion(const Policy *policy, const PolicyAttempt *failure)
{
    const PolicyAttempt *best = NULL;
    for (guint i = 0; i < policy->attempts->len; i++) {
        const PolicyAttempt *other = attempt_at(policy, (int)i);
        if (overlap(other, failure) &&
            (!best || (best->ending != ENDING_PASS && other->ending == ENDING_PASS)))
            best = other;
    }
    return best ? best->public.task : -1;
}

static bool can_go_on(const Policy *policy, int index, const PolicyAttempt *failure,
                      int64_t needed_ms)
{
    const PolicyTask *task = task_at(policy, index);
    for (int i = 0; i < failure->public.width; i++)
        if (!device_is_usable(device_at(policy, failure->public.devices[i])))
            return false;
    return !policy->is_stopped && !task->search.is_abandoned && !task->released_followers &&
           state_may_cross_check(policy, index) && task->search.quiet_replays < MAX_QUIET_REPLAYS &&
           task->search.replays < MAX_REPLAYS &&
           policy->host->collision_ms + needed_ms <= BUDGET_MS;
}

CollisionStatus collision_assess(const Policy *policy, int index, Collision *evidence)
{
    const PolicyTask *task = task_at(policy, index);
    const PolicyAttempt *failure = collision_first_failure(policy, task);
    if (!failure || task->wants_run || has_failed_alone(policy, task))
        return COLLISION_NONE;
    Collision counts = {0};
    int64_t duration_ms = 0;
    int cross_checks = 0, replayed_failures = 0;
    for (guint i = 0; i < task->attempts->len; i++) {
        const PolicyAttempt *attempt = attempt_in(policy, task->attempts, i);
        Purpose purpose = attempt->public.purpose;
        bool passed = attempt->ending == ENDING_PASS;
        bool failed = attempt_failed(attempt) && !attempt->excused;
        cross_checks += purpose == PURPOSE_ALONE || purpose == PURPOSE_REPLAY;
        if (passed && !attempt->had_company) {
            counts.passes_alone++;
            duration_ms = attempt->duration_ms;
        } else if ((passed || failed) && (purpose == PURPOSE_OWN || purpose == PURPOSE_REPLAY)) {
            counts.runs_beside++;
            counts.failures_beside += failed;
            replayed_failures += failed && purpose == PURPOSE_REPLAY;
        }
    }
    if (replayed_failures && chance_of(&counts) <= MOST_CHANCE) {
        counts.companion = evidence ? find_likeliest_companion(policy, failure) : -1;
        if (evidence)
            *evidence = counts;
        return COLLISION_SHOWN;
    }
    int64_t needed_ms = duration_ms * MAX(USUAL_CROSS_CHECKS - cross_checks, 1);
    if (!counts.passes_alone || cross_checks >= 2 * MAX_REPLAYS ||
        !can_go_on(policy, index, failure, needed_ms))
        return COLLISION_NONE;
    bool wants_alone = counts.passes_alone < PASSES_BEFORE_REPLAY ||
                       (replayed_failures && counts.passes_alone < counts.runs_beside);
    return wants_alone ? COLLISION_WANTS_ALONE : COLLISION_WANTS_REPLAY;
}

void collision_note_end(Policy *policy, const PolicyAttempt *attempt)
{
    PolicyHost *host = policy->host;
    if (attempt->public.purpose == PURPOSE_ALONE)
        host->collision_ms += attempt->duration_ms;
    if (attempt->public.purpose == PURPOSE_OWN && !attempt->had_company &&
        collision_first_failure(policy, task_at(policy, attempt->public.task)))
        host->failed_alone_ms =
            attempt->ending == ENDING_PASS ? 0 : host->failed_alone_ms + attempt->duration_ms;
}

static ReplayMember *member_at(const Replay *replay, guint position)
{
    return &g_array_index(replay->members, ReplayMember, position);
}

static bool can_be_companion(const Policy *policy, const PolicyAttempt *attempt)
{
    const Replay *replay = &policy->host->replay;
    for (guint i = 0; i < replay->members->len; i++)
        if (member_at(replay, i)->policy == policy &&
            member_at(replay, i)->original->public.task == attempt->public.task)
            return false;
    const PolicyTask *task = task_at(policy, attempt->public.task);
    return (attempt->ending == ENDING_PASS || attempt_failed(attempt)) &&
           attempt->public.facts.outcome != OUTCOME_TIMEOUT &&
           attempt->public.width == task->facts.width && !task->facts.is_untrusted &&
           !task->preparation_failure && !first_copy(policy, attempt->public.task)->nearby_deaths &&
           order_allows_rerun(policy, task) &&
           policy->host->collision_ms + attempt->duration_ms * USUAL_CROSS_CHECKS / 2 <= BUDGET_MS;
}

/* The latest attempts come first, since a failure's cause is most often near its end. */
static void add_companions(Replay *replay, Policy *policy, const PolicyAttempt *failure)
{
    for (guint i = policy->attempts->len; i-- > 0 && replay->members->len <= MAX_COMPANIONS;) {
        const PolicyAttempt *attempt = attempt_at(policy, (int)i);
        if (overlap(attempt, failure) && can_be_companion(policy, attempt))
            g_array_append_vals(replay->members, &(ReplayMember){policy, attempt}, 1);
    }
}

/* The task that takes a port or a lock first keeps it. So the companions that passed start first,
 * and the tasks that failed start once those are under way. After a replay in which the task
 * passed, the next one is timed differently: as things first happened, or with a longer lead. */
static void choose_offsets(Replay *replay, int misses, int64_t own_duration_ms)
{
    enum { SHORT_LEAD, AS_IT_HAPPENED, LONG_LEAD, TIMINGS };
    int timing = misses % TIMINGS;
    int64_t first_ms = INT64_MAX, shortest_pass_ms = INT64_MAX;
    for (guint i = 0; i < replay->members->len; i++) {
        const PolicyAttempt *original = member_at(replay, i)->original;
        first_ms = MIN(first_ms, original->started_ms);
        if (original->ending == ENDING_PASS)
            shortest_pass_ms = MIN(shortest_pass_ms, original->duration_ms);
    }
    bool any_passed = shortest_pass_ms < INT64_MAX;
    int64_t lead_ms =
        (any_passed ? shortest_pass_ms : own_duration_ms) / (timing == SHORT_LEAD ? 8 : 3);
    for (guint i = 0; i < replay->members->len; i++) {
        ReplayMember *member = member_at(replay, i);
        bool goes_second = i == 0 || (any_passed && member->original->ending != ENDING_PASS);
        member->offset_ms = timing == AS_IT_HAPPENED
                                ? member->original->started_ms - first_ms + goes_second
                                : goes_second * (lead_ms + 1);
    }
}

bool collision_plan_replay(Policy *policy, int index)
{
    const PolicyTask *task = task_at(policy, index);
    const PolicyAttempt *failure = collision_first_failure(policy, task);
    Replay *replay = &policy->host->replay;
    g_assert(failure && !replay->members->len);
    g_array_append_vals(replay->members, &(ReplayMember){policy, failure}, 1);
    for (guint i = 0; i < policy->host->policies->len; i++)
        add_companions(replay, policy->host->policies->pdata[i], failure);
    if (replay->members->len == 1) {
        g_array_set_size(replay->members, 0);
        return false;
    }
    int misses = 0;
    int64_t duration_ms = 0;
    for (guint i = 0; i < task->attempts->len; i++) {
        const PolicyAttempt *attempt = attempt_in(policy, task->attempts, i);
        misses += attempt->ending == ENDING_PASS && attempt->public.purpose == PURPOSE_REPLAY;
        duration_ms = attempt->ending == ENDING_PASS ? attempt->duration_ms : duration_ms;
    }
    choose_offsets(replay, misses, duration_ms);
    replay->began_ms = -1;
    return true;
}

void collision_finish_replay(Policy *policy)
{
    Replay *replay = &policy->host->replay;
    if (!replay->members->len || member_at(replay, 0)->policy != policy || policy->host->running)
        return;
    const ReplayMember *own = member_at(replay, 0);
    if (!own->attempt && !own->is_dropped)
        return;
    bool is_quiet = true;
    int64_t longest_ms = 0;
    for (guint i = 0; i < replay->members->len; i++) {
        const PolicyAttempt *attempt = member_at(replay, i)->attempt;
        is_quiet &= !attempt || !attempt_failed(attempt);
        longest_ms = MAX(longest_ms, attempt ? attempt->duration_ms : 0);
    }
    CollisionSearch *search = &task_at(policy, own->original->public.task)->search;
    search->replays++;
    search->quiet_replays += is_quiet && own->attempt;
    policy->host->collision_ms += longest_ms;
    state_mark_dirty(policy, own->original->public.task);
    policy->diagnoses_are_stale = true;
    g_array_set_size(replay->members, 0);
}
