/* Writes a case's parameters as C++, for a kernel's template arguments and for `defines`. */
#pragma once

#include "golden/case.h"

/* A dtype becomes its C++ type. HIP and CUDA have different names for bf16 and fp8. */
char *spelling_of_parameter(const Parameter *parameter, bool is_hip);

/* Returns the C++ text with its parameters replaced by their values. Outside `<>` only names are
 * replaced, so that a kernel can have the name of a numeric parameter, such as `scale`. */
char *spelling_substitute(const char *text, const Case *c, bool is_hip);
