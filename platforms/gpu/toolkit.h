/* Where a vendor's compiler and libraries are installed. */
#pragma once

#include "platforms/gpu/library.h"

typedef struct {
    const char *compiler;     /* the offline one, as the manifest names it too */
    const char *variables[2]; /* that name the directory; the first wins */
    const char *usual_directory;
} ToolkitNames;

typedef struct {
    char *directory; /* or NULL */
    char *compiler;  /* or NULL */
} Toolkit;

/* Each vendor's module defines this. */
extern const ToolkitNames toolkit_names;

/* The one that a variable names, else the one whose compiler is on PATH, else the usual one. */
const Toolkit *toolkit_find(void);

/* library_load, with the toolkit's own copy before the system's: it must match the compiler. */
bool toolkit_load(const char *const *files, const LibrarySymbol *symbols, const char *remedy,
                  Result *result);
