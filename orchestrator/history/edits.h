/* Finds out, for --resume, whether files that a task may have read have changed since its attempts
 * were made. It compares the files' change times, which no tool can set back, with the times in the
 * journal, so a run that is never resumed pays nothing. Where it cannot know what a task reads, it
 * errs towards running the task again. docs/runs.md lists what counts. For reuse.c alone. */
#pragma once

#include "orchestrator/history/cache.h"

/* The times of the project's files, read once for all tasks. */
typedef struct Edits Edits;

Edits *edits_new(const HistoryCache *cache);
void edits_free(Edits *edits);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Edits, edits_free)

/* Whether an edit may bear on the attempts that the journal has of the task. */
bool edits_concern(Edits *edits, const Task *task, const TaskRecord *known);
