/* nvcc accepts some things that clang does not. When clang reports one of those, it is given a copy
 * of the file in which that is said in another way, on the same line. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    const char *root;   /* that clang's paths start at */
    const char *prefix; /* of the paths of the copies */
    GHashTable *copies; /* by the path of the original */
} Mender;

/* `error` is a line of clang's output, and `quoted` the next one, which shows the source. Returns
 * whether a file has changed. */
bool mend_error(const Mender *mender, const char *error, const char *quoted);
