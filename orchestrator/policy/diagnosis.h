/* Device diagnosis finds the device that passes its probe and still spoils tasks.
 *
 * Each failure opens a diagnosis of its device. That ends in a conviction when the evidence is
 * strong enough, or closes when the device has passed enough attempts in a row. Ordinary work
 * supplies most of this for free. Cross-checks supply the rest: a peer run repeats a failed task on
 * another device of the same model, and a control runs a task that is known to pass on the suspect.
 */
#pragma once

#include "orchestrator/policy/state.h"

void diagnosis_open(PolicyDevice *device, int attempt);
void diagnosis_close(Policy *policy, PolicyDevice *device);

/* Whether an open diagnosis of one of the attempt's devices may yet excuse it. */
bool diagnosis_bears_on(const Policy *policy, const PolicyAttempt *attempt);

/* What the open diagnosis of the device should do next. */
Step diagnosis_review(const Policy *policy, int device);

/* Considers the task of a passed attempt as a control. */
void diagnosis_note_pass(Policy *policy, const PolicyAttempt *pass);
