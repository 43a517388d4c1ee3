/* The launches of one case, bound to an image and ready to start. They are bound before the case's
 * memory is allocated, since their tables (bind.h) need buffers too. */
#pragma once

#include "runner/format/bind.h"

typedef struct {
    const Plan *plan;
    GArray *bound;      /* BoundLaunch: one for each launch that is not empty */
    GArray *launches;   /* KernelLaunch: likewise */
    GPtrArray *storage; /* what those point to */
    guint first_table;  /* the position of their first table among the stage's buffers */
} Launches;

/* Appends a Buffer for each table. Clear `launches` even if this fails. */
bool launches_bind(Launches *launches, const Plan *plan, const Image *image, GArray *buffers,
                   Result *result);
void launches_clear(Launches *launches);

/* Fills in the addresses of the buffers, which begin with the tensors, and uploads the tables. This
 * comes before each run, since a kernel may have changed its tables. */
bool launches_relocate(const Launches *launches, const Buffer *buffers, const DeviceOps *device,
                       Result *result);
