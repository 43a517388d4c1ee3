/* The `launch` or `call` of a manifest. */
#pragma once

#include "orchestrator/project/document.h"
#include "runner/format/plan.h"

/* Adds them to a plan that has its parameters and tensors. `kind` is that of a `launch`. */
void launches_read(Document *document, WorkKind kind, Plan *plan);
