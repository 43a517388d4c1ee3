/* Several runs as one: the shards of a selection, their later tries, and runs of different tasks.
 */
#pragma once

#include "orchestrator/journal/journal.h"

/* Says that the run is this shard of a split (project/shard.h), which is borrowed. With
 * `is_narrowed` the run may leave out tasks of its share. Shard 0 is a submission, whose shards
 * are the runs in its directory `jobs`. */
void merge_mark_shard(Journal *journal, const json_t *split, int shard, bool is_narrowed,
                      const char *jobs);

/* How the versions of the project differ that two splits are of (dependency/origin.h), or NULL. */
char *merge_compare_origins(const json_t *one, const json_t *other);

/* Whether running the task again could add nothing. */
static inline bool merge_is_settled(const TaskRecord *task)
{
    return task->verdict != VERDICT_NOT_RUN && !task->is_unfinished;
}

/* A concluded record of the runs in these directories, in which the tasks of a missing shard are
 * `not_run`. Runs that have a task in common are refused unless they are tries of one shard. */
Record *merge_read(char *const *directories, GError **error);
