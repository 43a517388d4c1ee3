/* Reads a kernel task's `flags` and `include`, for manifest.c. Compilers run in the project root,
 * while a manifest's paths start at its own directory, so the paths in flags are rewritten here. */
#pragma once

#include "orchestrator/kinds/kernel/kernel.h"

/* Sets the `flags` and `includes` of the task in `directory`. */
void flags_read(Document *document, const char *root, const char *directory, KernelTask *kernels);
