#pragma once

#include "orchestrator/git/clone.h"

/* The commit's files and its submodules', read-only, in a directory that is made once. Sets `path`
 * and returns the descriptor that keeps it (see shelf_take), or -1. */
Fd checkout_take(const Clone *clone, git_commit *commit, char **path, GError **error);
