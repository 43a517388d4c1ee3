/* What a run does about the tasks that history knows to collide or to kill devices, and how it adds
 * to that knowledge. */
#pragma once

#include "orchestrator/history/cache.h"

/* Whether the task must run alone because it collided in an earlier run. If so, it is journalled.
 */
bool hazards_keep_apart(const HistoryCache *cache, const SelectedTask *selected);

/* Why the task must not run, if it killed devices in an earlier run; or NULL. */
char *hazards_refusal(const HistoryCache *cache, const SelectedTask *selected);

/* Journals a hazard that this run has found. `note` may be NULL. */
void hazards_journal(const HistoryCache *cache, const SelectedTask *selected, Hazard kind,
                     const char *note);

/* Stores what the run found of the task, within the history's transaction. */
bool hazards_remember(const HistoryCache *cache, const SelectedTask *selected, GError **error);
