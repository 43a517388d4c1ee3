/* sbatch, squeue and scancel. Each call returns when its program has ended, and turns the loop
 * meanwhile. Jobs are found by their name, so one whose number we never heard is cancelled too. */
#pragma once

#include "orchestrator/process/loop.h"

typedef struct {
    Loop *loop;
    const char *name; /* of every job, and of no one else's */
    const char *log;  /* where the programs' output is kept until it is read */
    char *cluster;    /* that took the jobs, if it is not the local one; the caller frees it */
} Slurm;

/* One job of an array. */
typedef struct {
    guint64 array;
    int index;
    char *state;    /* such as RUNNING or NODE_FAIL */
    char *node;     /* empty until it has one */
    char *excluded; /* the nodes that it may not have */
    char *reason;   /* why it waits */
} SlurmJob;

/* `options` come first, so ours win; `script` is followed by its arguments. Returns the array's
 * number, or 0. */
guint64 slurm_submit(Slurm *slurm, char *const *options, char *const *script, GError **error);

/* SlurmJobs. Slurm forgets a job some minutes after its end. */
GArray *slurm_list(const Slurm *slurm, GError **error);

bool slurm_cancel(const Slurm *slurm, GError **error);

/* A state that we do not know counts as alive, for a job must never run beside its next try. */
bool slurm_has_ended(const char *state);
