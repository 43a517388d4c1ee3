/* Recognises a command that uses a GPU which it has not leased, as one does that sets its own mask.
 * A run gives it the processes that the management library sees on the host's GPUs. */
#pragma once

#include "orchestrator/device/monitor.h"

/* If the process belongs to a command that this cordon started, and that has not leased the GPU,
 * returns a sentence that names the task and the remedy. Otherwise returns NULL. */
char *unleased_describe(const GpuProcessReport *process);
