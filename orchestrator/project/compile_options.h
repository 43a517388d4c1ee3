/* Reads a compiler's command line from the project's own build, and keeps the options that bear on
 * the compiled code. Those for outputs, warnings and target architectures are left out. */
#pragma once

#include "base/json.h"

typedef struct {
    char *const *words;
    const char *directory; /* in which it runs; absolute */
    const char *file;      /* that it compiles */
} CompileCommand;

/* Returns "cuda" if the command runs nvcc, "hip" if it compiles HIP, and otherwise NULL. */
const char *compile_options_vendor(char *const *words);

/* Returns the options as platforms/toolchain.h describes them for `source_options`. Adds the
 * response files that it reads to `inputs`. An error continues "the command for FILE ...". */
json_t *compile_options_read(const CompileCommand *command, const char *root, GStrvBuilder *inputs,
                             GError **error);
