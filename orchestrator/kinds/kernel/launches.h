/* The `launch` or `call` of a manifest. */
#pragma once

#include "orchestrator/project/document.h"
#include "runner/format/plan.h"

/* What the rest of the manifest decides about its launches. */
typedef struct {
    WorkKind kind; /* of a `launch` */
    bool is_hip;   /* the sources are HIP, so dtypes are spelled as HIP's types */
} LaunchStyle;

/* Adds them to a plan that has its parameters and tensors. */
void launches_read(Document *document, LaunchStyle style, Plan *plan);
