/* Fetches a dependency or a submodule from its remote into its clone. This is the only part of
 * cordon-git that uses the network or handles credentials. */
#pragma once

#include "orchestrator/git/clone.h"

/* Brings these revisions up to date in the clone; the list ends with NULL. Commit ids that the
 * clone already has need no network, and names that have not moved need only one listing of the
 * remote's refs. It is not an error if the remote lacks a revision. */
bool fetch_revisions(const Clone *clone, const char *const *revisions, GError **error);
