#pragma once

#include "orchestrator/git/clone.h"

/* Brings the clone up to date as far as these revisions go; the list ends with NULL. Commit ids
 * that it has cost nothing, and names that have not moved cost one look at the remote's refs. A
 * revision that the remote lacks is no error. */
bool fetch_revisions(const Clone *clone, const char *const *revisions, GError **error);
