/* Read-only checkouts of a dependency's commits, which tasks compile against. cordon-git keeps them
 * in the cache, where runs share them. */
#pragma once

#include "orchestrator/git/clone.h"

/* Checks out a commit and its submodules, unless the cache already has that checkout. Sets `path`,
 * and returns the descriptor that keeps it from being trimmed (see cache_entry_take), or -1. */
Fd checkout_take(const Clone *clone, git_commit *commit, char **path, GError **error);
