/* The work of `cordon submit`: it submits a Slurm job array with one shard in each job, follows the
 * jobs until they end, and resubmits what a failed node left undone. */
#pragma once

#include "orchestrator/journal/journal.h"

typedef struct {
    Journal *journal;       /* the submission's own; the jobs' runs go below its directory */
    const json_t *split;    /* project/shard.h */
    char *const *arguments; /* for `cordon run` in every job */
    char *const *options;   /* for sbatch */
    char *const *typed;     /* the submission's own command line */
    const GPtrArray *warnings;
    bool is_strict;
    int64_t deadline_ms; /* or 0 */
    void (*say)(const char *format, ...) G_GNUC_PRINTF(1, 2);
} SubmitRequest;

/* Runs the submission to its end, after which merge_read() on the journal's directory gives the
 * result. Given the journal of an earlier submission, it keeps that split, follows the jobs that
 * are still alive, and resubmits what the others left undone. An error means that no job was
 * submitted. */
bool submission_run(const SubmitRequest *request, GError **error);
