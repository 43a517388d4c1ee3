/* Writes a first manifest and golden for an existing kernel, from its declaration. Names and types
 * are the kernel's own. Sizes, shapes, roles and the grid are guesses for the user to correct, and
 * the golden fails until it is filled in. */
#pragma once

#include "base/declarations.h"

typedef struct {
    char *manifest, *golden;
} DraftTexts;

/* `source` is the kernel's file, as the manifest is to name it. */
DraftTexts draft_write(const Declarations *declarations, const Declaration *kernel,
                       const char *source);
