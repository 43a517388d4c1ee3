/* The host's memory of when each pinned task was first seen to be so. */
#pragma once

#include "orchestrator/dependency/upstream.h"
#include "orchestrator/project/selection.h"

/* That time in ISO 8601; it is now, if the host knows of none. */
char *since_recall(const char *state_directory, const Upstreams *upstreams,
                   const SelectedTask *selected);

/* For a task that passes again. */
void since_forget(const char *state_directory, const Upstreams *upstreams,
                  const SelectedTask *selected);
