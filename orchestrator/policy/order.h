/* Order between tasks: those that must follow others, and those that hold locks. */
#pragma once

#include "orchestrator/policy/state.h"

/* Lets the task's followers go, once its verdict is settled. */
void order_release_followers(Policy *policy, PolicyTask *task);

/* Whether the task can run again without disturbing the tasks that follow it. */
bool order_allows_rerun(const Policy *policy, const PolicyTask *task);

bool order_locks_are_free(const Policy *policy, const PolicyTask *task);
void order_hold_locks(Policy *policy, const PolicyTask *task, bool is_held);
