/* Says what to do about a header that the compiler could not find. */
#pragma once

#include "platforms/toolchain.h"

/* Adds the remedy to such a build error, and leaves any other result alone. A missing Python.h
 * becomes the host's fault. */
void missing_header_explain(const CompileRequest *request, Result *result);
