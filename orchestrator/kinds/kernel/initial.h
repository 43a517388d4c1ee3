/* Reads a tensor's `init` from a manifest. */
#pragma once

#include "golden/case.h"
#include "orchestrator/project/document.h"

/* `node` may be NULL, for the default. The tensor has its dtype, role and shape. */
Init initial_read(Document *document, const Node *node, const Case *c, const Tensor *tensor);

/* The path of a .npy file, with {case} and {rank} replaced. */
char *initial_read_file_name(Document *document, const Node *node, const Case *c);
