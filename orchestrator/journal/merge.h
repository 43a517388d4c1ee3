/* Merges several runs into one Record, for `cordon report` and `cordon submit`. The runs may be the
 * shards of one selection, repeated tries of a shard, or runs that have no task in common. */
#pragma once

#include "orchestrator/journal/journal.h"

/* Writes the `shard` event, which says that the run is this shard of `split` (project/shard.h).
 * `split` is borrowed. `is_narrowed` means that the run may leave out some tasks of its shard, as
 * with --failed. Shard 0 is a Slurm submission, whose shards are the runs in its subdirectory
 * `jobs`. */
void merge_mark_shard(Journal *journal, const json_t *split, int shard, bool is_narrowed,
                      const char *jobs);

/* Says how the project's commit or sources (dependency/origin.h) differ between two splits. Returns
 * NULL if they do not. */
char *merge_compare_origins(const json_t *one, const json_t *other);

/* Whether the task has a final verdict, so that a later try need not run it. */
static inline bool merge_is_settled(const TaskRecord *task)
{
    return task->verdict != VERDICT_NOT_RUN && !task->is_unfinished;
}

/* Reads and merges the runs in these directories. The tasks of a missing shard become `not_run`.
 * Runs that have a task in common are refused, unless they are tries of one shard. */
Record *merge_read(char *const *directories, GError **error);
