/* Finds the CUDA Toolkit or ROCm installation from which this module takes its compilers and
 * libraries. */
#pragma once

#include "base/toolkit.h"
#include "platforms/gpu/library.h"

/* Each vendor's module defines this. */
extern const ToolkitNames toolkit_names;

const Toolkit *toolkit_find(void);

/* Like library_load, but prefers the toolkit's own copy to the system's, since it must match the
 * compiler. */
bool toolkit_load(const char *const *files, const LibrarySymbol *symbols, const char *remedy,
                  Result *result);
