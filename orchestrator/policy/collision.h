/* A collision is a failure that another test causes, by taking a port, a file or memory. It has to
 * be shown: the task must keep passing with nothing else running, and keep failing in replays
 * beside the tasks that it first failed beside. */
#pragma once

#include "orchestrator/policy/state.h"

typedef enum {
    COLLISION_NONE,         /* there is none, or it cannot be shown */
    COLLISION_WANTS_ALONE,  /* the next cross-check runs the task with nothing else */
    COLLISION_WANTS_REPLAY, /* the next one is a replay */
    COLLISION_SHOWN,
} CollisionStatus;

/* Whether the attempt is a failure that another test could have caused. */
bool collision_may_explain(const Policy *policy, const PolicyAttempt *attempt);

/* Whether the task's next retry should wait until it can run with nothing else. */
bool collision_wants_retry_alone(const Policy *policy, const PolicyTask *task);

/* `evidence` may be NULL. */
CollisionStatus collision_assess(const Policy *policy, int index, Collision *evidence);

/* The failure that the task's cross-checks are about; they use the same devices. */
const PolicyAttempt *collision_first_failure(const Policy *policy, const PolicyTask *task);

/* Charges an attempt that has just ended to the budgets for finding collisions. */
void collision_note_end(Policy *policy, const PolicyAttempt *attempt);

/* Sets up the host's replay. Returns false if none of the task's companions can run again. */
bool collision_plan_replay(Policy *policy, int index);

/* Clears the host's replay if it is this policy's and all its members have ended. */
void collision_finish_replay(Policy *policy);
