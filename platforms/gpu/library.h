/* Opens a vendor's library at run time, so that the GPU modules load on a host where it is missing.
 */
#pragma once

#include "base/outcome.h"

typedef struct {
    const char *name;
    void *slot; /* the address of a function pointer */
} LibrarySymbol;

/* Opens the first of `files` that loads and fills every slot; both lists end with NULL. A failure
 * is the environment's, and its message ends with `remedy`. */
bool library_load(const char *const *files, const LibrarySymbol *symbols, const char *remedy,
                  Result *result);
