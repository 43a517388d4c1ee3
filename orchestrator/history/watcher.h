/* Finds edits for --watch. It polls the files' change times, since change notifications do not
 * cross the network file systems on which GPU hosts often keep a checkout.
 *
 * Tests write files too, and must not set themselves off for ever. So what changes during a run
 * counts as an edit only if it is source text. */
#pragma once

#include "orchestrator/project/settings.h"

typedef struct Watcher Watcher;

Watcher *watcher_new(const Settings *settings, const char *root);
void watcher_free(Watcher *watcher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Watcher, watcher_free)

/* Also watches what these Tasks are known to read outside the project. */
void watcher_add_inputs(Watcher *watcher, const GPtrArray *tasks);

/* Each of these returns a file that has been edited since the last call of either, or NULL.
 * `was_prompted` says that the run followed an edit which was made while cordon was idle. */
char *watcher_check_after_run(Watcher *watcher, bool was_prompted);
char *watcher_check(Watcher *watcher);

/* The paths of the files that are taken to be the last run's outputs, and so are not watched. */
GHashTable *watcher_outputs(const Watcher *watcher);
