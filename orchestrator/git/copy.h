/* A command that builds gets a copy of each dependency for itself, at a path that never changes.
 * Make and its kin go by modification times and remember paths: pointed at another checkout, they
 * would find nothing to do, and the old program would be tested in the new one's name. */
#pragma once

#include "orchestrator/git/clone.h"

/* Makes the copy for `owner` equal to `source`, writing only the files that differ. Sets `path` and
 * returns the descriptor that keeps it (see shelf_take), or -1. */
Fd copy_take(const Clone *clone, const char *owner, const char *source, bool source_is_immutable,
             char **path, GError **error);
