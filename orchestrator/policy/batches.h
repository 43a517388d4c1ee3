/* A batch is a row of tasks, such as the tests of one pytest file, that are quickest when one
 * worker runs them in order. Only the first of a batch is queued. Each of the others is held until
 * the one before it has had an attempt, and then goes to the same device. When a device has room
 * and nothing is queued, the longest batch is split in two.
 *
 * Some workers must be told all their tasks as they start. The attempt that starts one claims a row
 * of its followers, which no split divides. If those prove far slower than was expected while other
 * workers are idle, the claim is revoked, although its worker's effort is then wasted. */
#pragma once

#include "orchestrator/policy/state.h"

/* Lets the task that follows this one go, preferably to `device` unless that is -1. */
void batches_release_next(Policy *policy, int task, int device);

/* Asks for as many as may share a device, if the task is known to be slow and to need a CPU. */
void batches_note_task(Policy *policy, const TaskFacts *facts);

/* Lets more tasks share a device, one at a time, until as many do as the work calls for. Tasks that
 * are slow call for more even before any has ended. */
void batches_note_time(Policy *policy, int64_t now_ms);

/* Learns from an attempt how long tasks take, and so how many should share a device. */
void batches_note_attempt(Policy *policy, const PolicyAttempt *attempt);

/* Lets the second half of the longest batch go, if that is long enough to repay a split. */
void batches_split(Policy *policy, int64_t now_ms);

/* For a task's first attempt: returns how many followers its worker has, and claims them unless the
 * task is in a claim already. */
int batches_claim(Policy *policy, int task, int64_t now_ms);

/* When to call batches_note_time and batches_split again, or INT64_MAX. */
int64_t batches_wake_ms(const Policy *policy, int64_t now_ms);
