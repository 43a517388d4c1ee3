/* Has the compiler choose among a function's overloads: by the parameter types that follow its name
 * in the manifest, as in `scale(int, float *)`, or else by the number of its arguments. */
#pragma once

#include "base/declarations.h"
#include "platforms/toolchain.h"

/* Whether the name ends with a list of parameter types. */
bool overload_has_types(const char *kernel);

/* Returns one line of C++ with the CORDON_KERNEL of the request's kernel at `index`. `count` is the
 * number of parameters that it is expected to have. */
char *overload_write_kernel(const Declarations *declarations, const char *kernel, guint index,
                            guint count);

/* Rewrites a build error that is about such a choice, and leaves any other result alone. */
void overload_explain(const CompileRequest *request, Result *result);
