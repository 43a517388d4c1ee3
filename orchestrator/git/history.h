/* Lists the commits of a dependency that `--bisect` has to search, for cordon-git's main.c. */
#pragma once

#include "orchestrator/git/clone.h"

/* Lists the first-parent history of the request's "bad" commit, back to where it meets the history
 * of its "good" one.
 *
 * "builds" describes the task's build at those two commits, each as {sources, includes} with paths
 * relative to "root". Without it, the task is assumed to read every file.
 *
 * Returns {base, commits, digest}. `base` is the commit before the first, which is "good" unless
 * the histories have diverged. `commits` are those that change a file that the builds read, oldest
 * first. `digest` covers the content of every such file, and is null if those are not known. */
json_t *history_list(const Clone *clone, const json_t *request, GError **error);
