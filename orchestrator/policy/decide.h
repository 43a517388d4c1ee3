/* A task's verdict is a function of its attempts and of what is now known of their devices. So
 * when a device is quarantined late, the task is simply decided again, and nothing is undone. */
#pragma once

#include "orchestrator/policy/state.h"

/* VERDICT_NONE means that the task wants another attempt. Sets the task's `retry_model`. */
Decision decide_task(const Policy *policy, int index);
