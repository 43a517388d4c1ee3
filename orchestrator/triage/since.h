/* Remembers, in the state directory, when each task was first found to be `pinned`. Reports show
 * that time. */
#pragma once

#include "orchestrator/dependency/upstream.h"
#include "orchestrator/project/selection.h"

/* Returns that time in ISO 8601. If none is stored, it stores and returns the present time. */
char *since_recall(const char *state_directory, const Upstreams *upstreams,
                   const SelectedTask *selected);

/* Forgets the time of a task that passes again. */
void since_forget(const char *state_directory, const Upstreams *upstreams,
                  const SelectedTask *selected);
