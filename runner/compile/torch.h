/* Builds against the installed PyTorch, for a task with `framework: torch`. */
#pragma once

#include "platforms/toolchain.h"

/* Adds PyTorch's headers, macros and libraries to a request that has a `torch_python`. */
bool torch_extend_request(CompileRequest *request, Result *result);
