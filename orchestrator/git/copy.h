/* A command task that builds gets a private copy of each dependency, at a path that never changes.
 * Build systems such as Make compare modification times and remember paths. Pointed at another
 * checkout they would rebuild nothing, and the old program would be tested as if it were the new
 * one. */
#pragma once

#include "orchestrator/git/clone.h"

/* Makes the copy for `owner` equal to `source`, writing only the files that differ. Sets `path`,
 * and returns the descriptor that keeps it from being trimmed (see cache_entry_take), or -1. */
Fd copy_take(const Clone *clone, const char *owner, const char *source, bool source_is_immutable,
             char **path, GError **error);
