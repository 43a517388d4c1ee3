/* Decides whether an old result may stand for a run of its task, for --changed and --resume alike.
 * The rule is that nothing that the result rests on may have changed. That has two parts:
 *
 * - The conditions: cordon itself, the host's drivers and variables, the options and the cases.
 *   They are listed here, once.
 * - The task's files. --changed compares what was built from them (fingerprint.h). --resume must
 *   also judge commands, whose inputs cordon never sees, so it looks for edits (edits.h).
 */
#pragma once

#include "orchestrator/history/cache.h"

/* A digest of everything but files that the selected task's result rests on. */
char *reuse_conditions(const Settings *settings, const SelectedTask *selected);

/* The same for the journal, or NULL in a run that cannot be resumed. */
char *reuse_digest_conditions(const HistoryCache *cache, const SelectedTask *selected);

/* In a resumed run, withdraws each verdict and attempt that no longer stands, whether it passed or
 * failed, so that its task runs afresh. */
void reuse_withdraw_stale(const HistoryCache *cache, bool was_killed);
