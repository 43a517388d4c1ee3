/* An implementation is one set of kernels for a task, and the place where they run. A kernel test
 * has the job's own, and for a candidate also the baseline. */
#pragma once

#include "runner/golden/kind.h"
#include "runner/kernel_test/placement.h"
#include "runner/kernel_test/remote.h"

/* A run with fences that has ended in an illegal access. */
typedef struct {
    char *message; /* of its result; NULL if there has been no such run */
    guint plan;
    int set;
    Placement placement;
} FaultedRun;

typedef struct {
    const Job *job;
    const GPtrArray *plans, *images;
    const DeviceOps *device; /* if they run in this process */
    Remote *remote;          /* if they run in a device worker */
    Golden *golden;          /* for its `check` function, if it has one */
    FaultedRun *faulted;     /* where such a run is recorded, or NULL */
} Implementation;

/* The result is valid until this is called for another implementation. */
static inline const DeviceOps *implementation_device(const Implementation *implementation)
{
    return implementation->device ? implementation->device : remote_device(implementation->remote);
}

static inline const Plan *implementation_plan(const Implementation *implementation, guint index)
{
    return implementation->plans->pdata[index];
}
