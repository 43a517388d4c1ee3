/* Reads what a kernel demands of its tensors, which `--stress` keeps to: `align` and `range`. */
#pragma once

#include "golden/case.h"
#include "orchestrator/project/document.h"

/* `map` is the tensor's, whose dtype and `init` have been read. */
void demands_read(Document *document, const Node *map, const Case *c, Tensor *tensor);
