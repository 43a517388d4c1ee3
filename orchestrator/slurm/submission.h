/* A run spread over a Slurm cluster: a job array with a shard in each job, watched to its end. */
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

/* With the journal of an earlier submission, it keeps that one's split, watches the jobs that still
 * live, and sends again what the others left undone. Afterwards merge_read() of the journal's
 * directory gives the result. An error means that no job was submitted. */
bool submission_run(const SubmitRequest *request, GError **error);
