/* A batch is a row of tasks, such as the tests of one pytest file, that are quickest when one
 * worker runs them in order. Only the first of a batch is queued. Each of the others is held until
 * the one before it has had an attempt, and then goes to the same device. When a device has room
 * and nothing is queued, the longest batch is split in two. */
#pragma once

#include "orchestrator/policy/state.h"

/* Lets the task that follows this one go, preferably to `device` unless that is -1. */
void batches_release_next(Policy *policy, int task, int device);

/* Learns from an attempt how long tasks take, and so how many should share a device. */
void batches_note_attempt(Policy *policy, const PolicyAttempt *attempt);

/* Lets the second half of the longest batch go, if that is long enough to repay a split. */
void batches_split(Policy *policy);
