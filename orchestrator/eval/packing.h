/* Finds the files of a local problem or candidate, and packs them for a request to `cordon serve`.
 */
#pragma once

#include "base/json.h"
#include "orchestrator/project/project.h"
#include "orchestrator/project/settings.h"

/* Returns the request's `problem`, for the first of the settings' `paths`. `inputs` may be NULL,
 * and
 * `*sent_inputs` becomes its spelling for the request. */
json_t *packing_pack_problem(const Project *project, const Task *task, const Settings *settings,
                             const char *inputs, char **sent_inputs, GError **error);

/* Returns the request's `candidate`: the file or directory, and the headers that it may read.
 * `task` is NULL if only the server has the problem. */
json_t *packing_pack_candidate(const Project *project, const Task *task, const Settings *settings,
                               const char *path, GError **error);
