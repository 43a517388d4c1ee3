/* This module's toolkit. */
#pragma once

#include "base/toolkit.h"
#include "platforms/gpu/library.h"

/* Each vendor's module defines this. */
extern const ToolkitNames toolkit_names;

const Toolkit *toolkit_find(void);

/* library_load, with the toolkit's own copy before the system's: it must match the compiler. */
bool toolkit_load(const char *const *files, const LibrarySymbol *symbols, const char *remedy,
                  Result *result);
