#include "orchestrator/policy/order.h"

void policy_order(Policy *policy, int first, int then, bool must_pass)
{
    PolicyTask *earlier = task_at(policy, first);
    if (!earlier->followers)
        earlier->followers = g_array_new(FALSE, FALSE, sizeof(Follower));
    Follower follower = {then, must_pass};
    g_array_append_val(earlier->followers, follower);
    policy->blocked += task_at(policy, then)->blockers++ == 0;
}

void policy_lock(Policy *policy, int task, int lock)
{
    PolicyTask *locking = task_at(policy, task);
    if (!locking->locks)
        locking->locks = g_array_new(FALSE, FALSE, sizeof(int));
    g_array_append_val(locking->locks, lock);
}

void policy_lack_setup(Policy *policy, int task)
{
    task_at(policy, task)->lacks_setup = true;
}

void order_release_followers(Policy *policy, PolicyTask *task)
{
    Verdict verdict = task->announced.verdict;
    if (!task->followers || task->released_followers || !task->announced.settled)
        return;
    task->released_followers = true;
    for (guint i = 0; i < task->followers->len; i++) {
        Follower follower = g_array_index(task->followers, Follower, i);
        PolicyTask *later = task_at(policy, follower.task);
        later->lacks_setup |= follower.must_pass && verdict >= VERDICT_NOT_RUN;
        policy->blocked -= --later->blockers == 0;
        state_mark_dirty(policy, follower.task);
    }
}

bool order_allows_rerun(const Policy *policy, const PolicyTask *task)
{
    for (guint i = 0; task->released_followers && i < task->followers->len; i++) {
        Follower follower = g_array_index(task->followers, Follower, i);
        if (follower.must_pass || !task_at(policy, follower.task)->blockers)
            return false;
    }
    return true;
}

bool order_locks_are_free(const Policy *policy, const PolicyTask *task)
{
    for (guint i = 0; task->locks && i < task->locks->len; i++)
        if (g_hash_table_contains(policy->host->held_locks,
                                  GINT_TO_POINTER(g_array_index(task->locks, int, i))))
            return false;
    return true;
}

void order_hold_locks(Policy *policy, const PolicyTask *task, bool is_held)
{
    for (guint i = 0; task->locks && i < task->locks->len; i++) {
        void *lock = GINT_TO_POINTER(g_array_index(task->locks, int, i));
        if (is_held)
            g_hash_table_add(policy->host->held_locks, lock);
        else
            g_hash_table_remove(policy->host->held_locks, lock);
    }
}
