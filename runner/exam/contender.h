/* The kernels that a job runs: its own, or the baseline's. */
#pragma once

#include "runner/exam/remote.h"

typedef struct {
    const Job *job;
    const GPtrArray *plans, *images;
    const DeviceOps *device; /* when they run in this process */
    Remote *remote;          /* when they run in one of their own */
} Contender;

/* Good until it is called for another contender. */
static inline const DeviceOps *contender_device(const Contender *contender)
{
    return contender->device ? contender->device : remote_device(contender->remote);
}

static inline const Plan *contender_plan(const Contender *contender, guint index)
{
    return contender->plans->pdata[index];
}
