/* The kernels that a job runs: its own, or the baseline's. */
#pragma once

#include "runner/kernel_test/remote.h"

typedef struct {
    const Job *job;
    const GPtrArray *plans, *images;
    const DeviceOps *device; /* when they run in this process */
    Remote *remote;          /* when they run in one of their own */
} Implementation;

/* Good until it is called for another implementation. */
static inline const DeviceOps *implementation_device(const Implementation *implementation)
{
    return implementation->device ? implementation->device : remote_device(implementation->remote);
}

static inline const Plan *implementation_plan(const Implementation *implementation, guint index)
{
    return implementation->plans->pdata[index];
}
