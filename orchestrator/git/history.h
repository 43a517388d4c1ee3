#pragma once

#include "orchestrator/git/clone.h"

/* The first-parent history of "bad", back to where it meets the history of "good".
 *
 * "builds" is a list of {sources, includes}, whose paths start from "root": the task at both ends.
 * Without it, the task is taken to read every file.
 *
 * Returns {base, commits, digest}. `base` is the commit before the first, and so "good" unless the
 * histories have parted. `commits` are those that change what the builds read, oldest first.
 * `digest` stands for the content of all that the builds read, and is null if that is not known. */
json_t *history_list(const Clone *clone, const json_t *request, GError **error);
