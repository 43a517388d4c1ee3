/* What follows from the results that the run loop reports: charges, excuses and verdicts. */
#pragma once

#include "orchestrator/policy/state.h"

/* Decides the tasks, and reviews the diagnoses, that results have touched since the last call. */
void results_digest(Policy *policy);

/* Puts a task that wants an attempt into the queue that suits it. */
void results_enqueue(Policy *policy, int index, bool at_front);
