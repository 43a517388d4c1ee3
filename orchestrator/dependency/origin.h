/* Which version of the project a run is of, so that parts of two never pass as one run. */
#pragma once

#include "base/json.h"
#include "orchestrator/project/task.h"

/* Whether any of the task's files that `sources` covers was modified after this time. */
bool origin_is_newer(const Task *task, const char *root, int64_t since_us);

/* Adds to a split (project/shard.h):
 *
 *   sources  a digest of the Tasks' manifests, kernels, goldens and scripts, and of the project's
 *            headers that those include
 *   commit   the HEAD of the git repository that holds `root`, if there is one
 *
 * A split that has them already is refused unless they are the same, and so is `earlier`, which may
 * be NULL. */
bool origin_stamp(json_t *split, const json_t *earlier, const char *root, const GPtrArray *tasks,
                  GError **error);
