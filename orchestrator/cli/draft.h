/* Writes a first manifest and golden for an existing kernel or host function, from its declaration.
 * Names and types are the function's own. Sizes, shapes, roles and the grid are guesses for the
 * user to correct, and the golden fails until it is filled in. */
#pragma once

#include "base/declarations.h"

typedef struct {
    char *manifest, *golden;
} DraftTexts;

typedef struct {
    const char *path; /* as the manifest is to name it */
    bool needs_torch;
} DraftSource;

DraftTexts draft_write(const Declarations *declarations, const Declaration *kernel,
                       DraftSource source);
