/* What a run does about the tasks that history knows to collide or to kill devices, and how it adds
 * to that knowledge. */
#pragma once

#include "orchestrator/run/session.h"

/* Whether the row must run alone because it collided in an earlier run. If so, it is journalled. */
bool hazards_keep_apart(const Session *session, const Row *row);

/* Why the row must not run, if it killed devices in an earlier run; or NULL. */
char *hazards_refusal(const Session *session, const Row *row);

/* Journals a hazard that this run has found. `note` may be NULL. */
void hazards_journal(const Session *session, const Row *row, Hazard kind, const char *note);

/* Stores what the run found of the row, within the history's transaction. */
bool hazards_remember(const Session *session, const Row *row, GError **error);
