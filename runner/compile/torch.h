/* Builds against the installed PyTorch, for a task with `framework: torch`. */
#pragma once

#include "platforms/toolchain.h"

/* Adds PyTorch's headers, macros and libraries to a request that has a `torch_python`. */
bool torch_extend_request(CompileRequest *request, Result *result);

/* Adds the remedy to a build error that is about the headers of PyTorch or Python. */
void torch_explain(const CompileRequest *request, Result *result);
