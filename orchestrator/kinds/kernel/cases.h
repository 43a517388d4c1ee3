/* The part of a manifest that depends on the case: parameters, tensors, launches and defines. */
#pragma once

#include "orchestrator/kinds/kernel/launches.h"

/* Evaluates every case, so that a mistake in any of them shows at once. Returns a Plan for each
 * case or, unless `ranks` is 0, for each rank of each. */
GPtrArray *cases_read(Document *document, LaunchStyle style, int ranks);

/* The plans with the document's `launch`, `call` and `defines`, where it has them. */
GPtrArray *cases_override(Document *document, GPtrArray *plans, LaunchStyle style);
