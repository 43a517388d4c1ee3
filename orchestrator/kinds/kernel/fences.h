/* Decides whether a task's tensors may have fences. CUDA's IPC handles and peer access do not work
 * on such memory, so a task that has `ranks`, or whose host code takes a handle, gets none. */
#pragma once

#include "orchestrator/project/selection.h"

bool fences_are_allowed(const SelectedTask *selected, const char *root);
