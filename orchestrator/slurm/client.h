/* Runs sbatch, squeue and scancel for a submission. Each call returns when its program has ended,
 * and runs the main loop meanwhile. Jobs are identified by their name, so a job can be cancelled
 * even if sbatch never reported its number. */
#pragma once

#include "orchestrator/process/loop.h"

typedef struct {
    Loop *loop;
    const char *name; /* the name of all our jobs, which no other job has */
    const char *log;  /* where the programs' output is kept until it is read */
    char *cluster;    /* the cluster that has the jobs, or NULL if local; the caller frees it */
} Slurm;

/* One job of an array. */
typedef struct {
    guint64 array;
    int index;
    char *state;    /* such as RUNNING or NODE_FAIL */
    char *node;     /* empty until it has one */
    char *excluded; /* the nodes that it may not run on */
    char *reason;   /* why it waits */
} SlurmJob;

/* Submits a job array, and returns its number, or 0. cordon's own options come after `options`, and
 * so override them. `script` is the script's path followed by its arguments. */
guint64 slurm_submit(Slurm *slurm, char *const *options, char *const *script, GError **error);

/* Returns our jobs, as SlurmJob. Slurm stops listing a job some minutes after it has ended. */
GArray *slurm_list(const Slurm *slurm, GError **error);

bool slurm_cancel(const Slurm *slurm, GError **error);

/* Whether a job in this state has ended. An unknown state counts as still running, because a shard
 * must not be resubmitted while its earlier job may be alive. */
bool slurm_has_ended(const char *state);
