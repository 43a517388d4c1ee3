/* The `launch` or `call` of a manifest. */
#pragma once

#include "orchestrator/project/document.h"
#include "runner/format/plan.h"

/* What the rest of the manifest decides about its launches. */
typedef struct {
    WorkKind kind; /* of a `launch` */
    bool is_hip;   /* the sources are HIP, so dtypes are spelled as HIP's types */
} LaunchStyle;

enum { LAUNCHES_MAX_WEIGHT = 128 * 1024 * 1024 };

/* Adds them to a plan that has its parameters and tensors, with each `for` unrolled. `loop_weight`
 * sums the size of that over all of a task's plans, up to LAUNCHES_MAX_WEIGHT. */
void launches_read(Document *document, LaunchStyle style, Plan *plan, size_t *loop_weight);
