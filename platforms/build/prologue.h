/* A prologue is the C++ text that comes before a kernel's CORDON_KERNEL. It makes the compiler add
 * to the kernel's signature (<cordon/signature.h>) what the manifest's arguments need:
 *
 *   the fields of its structs, from a list of names to try
 *   "constants"   the value of each C++ name in `args`. For one that the compiler refused, a
 *                 "remedy" instead
 *   "defaults"    the values of the last parameters, if `args` leaves some out. That of a vector is
 *                 a list. "declared" is the number of parameters in the declaration that was read
 *   "numbers"     for a host function, the position of each number of `args` in one more argument,
 *                 from which its entry point constructs classes (<cordon/host_function.h>)
 *
 * The names of fields and the text of default arguments are read from the sources. */
#pragma once

#include "platforms/toolchain.h"

/* Returns for each kernel its prologue, followed by its CORDON_KERNEL. The prologue is empty for a
 * __global__ function that takes only scalars and pointers. */
GStrv prologue_write_all(const CompileRequest *request);

/* Adds the constants that a failed compile's log complains of to the request's `refused_constants`.
 * Returns whether there are new ones, so that another compile is worthwhile. */
bool prologue_drop_refused(CompileRequest *request, const char *log);
