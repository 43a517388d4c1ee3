/* The part of a manifest that depends on the case: parameters, tensors, launches and defines. */
#pragma once

#include "orchestrator/project/document.h"

/* Evaluates every case, so that a mistake in any of them shows at once. Returns Plans. */
GPtrArray *cases_read(Document *document);
