/* The keys of a manifest that say how a tensor is compared. Most may stand on the tensor, or on the
 * task for all its tensors. */
#pragma once

#include "golden/case.h"
#include "orchestrator/project/document.h"

/* `map` is the tensor's entry in the manifest. The tensor has its name and dtype. */
void tolerances_read(Document *document, const Node *map, const Case *c, Tensor *tensor);
