/* Submits the Slurm jobs of a submission and reads their files. Only submission.c uses this.
 *
 *   RUN_DIR/NAME/I.TRY/      the run of shard I
 *   RUN_DIR/NAME/I.TRY.log   what its job printed
 *   RUN_DIR/NAME/I.TRY.json  the split that it was given; the first tries share 1-N.1.json
 *   RUN_DIR/NAME/cluster     the cluster that took the jobs, if it is not the local one
 *
 * NAME is the jobs' name. It is new each time, so a job of an earlier submission into the same
 * directory is never taken for one of this. */
#pragma once

#include "orchestrator/slurm/client.h"
#include "orchestrator/slurm/submission.h"

typedef struct {
    const SubmitRequest *request;
    Slurm slurm;
    char *name, *directory, *log;
    json_t *split;
    int count; /* of shards */
    bool is_resumed;
} Jobs;

/* Uses the jobs that the request's journal names if this is a resume, and otherwise makes a new
 * name and directory. Call jobs_clear even if this fails. */
bool jobs_init(Jobs *jobs, const SubmitRequest *request, Loop *loop, GError **error);
void jobs_clear(Jobs *jobs);

/* These submit every shard, or one shard again, and return the number of the job array, or 0. The
 * keys of `left` are the names of the tasks to run. `excluded` lists nodes to avoid, and may be
 * empty. */
guint64 jobs_send_all(Jobs *jobs, GError **error);
guint64 jobs_send_again(Jobs *jobs, int shard, int try, json_t *left, const char *excluded,
                        GError **error);

/* How many times the shard has been submitted. */
int jobs_count_tries(const Jobs *jobs, int shard);

/* Reads the run of one try. Returns NULL if the job has not written a journal yet. */
Record *jobs_read_run(const Jobs *jobs, int shard, int try);

/* The last thing that the job printed, or NULL. */
char *jobs_last_words(const Jobs *jobs, int shard, int try);
