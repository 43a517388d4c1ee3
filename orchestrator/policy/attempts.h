/* The life of an attempt in the policy: it occupies devices and locks, ends, waits for the checks
 * of its devices if it failed, and may be excused. */
#pragma once

#include "orchestrator/policy/state.h"

typedef struct {
    int task;
    const int *devices; /* as many as the task needs */
    Purpose purpose;
    bool may_share; /* its device */
    bool is_alone;  /* nothing else may start on the host until it has ended */
} AttemptPlan;

PolicyAttempt *attempt_begin(Policy *policy, const AttemptPlan *plan, int64_t now_ms);

/* Takes back the attempt that has just begun, as though it never had. */
void attempt_cancel(Policy *policy, PolicyAttempt *attempt);

/* Frees its devices and locks. */
void attempt_vacate(Policy *policy, PolicyAttempt *attempt);

/* Its checks are over, so its task and its devices' diagnoses may act on it. */
void attempt_finish(Policy *policy, const PolicyAttempt *attempt);

/* Does not charge it to its task, on account of the device. */
void attempt_excuse(Policy *policy, PolicyAttempt *attempt, int device);
