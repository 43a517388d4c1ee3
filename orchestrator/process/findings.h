/* Reads what compute-sanitizer has reported of a child, in the forms of CUDA 11 to 13. */
#pragma once

#include "base/outcome.h"

/* How the message of a finding ends if the program has no line numbers. */
#define FINDINGS_NO_LINE "; compile with -lineinfo for its line"

/* If the report has an error in the program, makes the result a `fault` with its file and line. If
 * it says that the tool could not do its work, the result is the host's fault. Otherwise, and for
 * an attempt that was interrupted, it returns false and changes nothing. `report` may be NULL. */
bool findings_apply(const char *report, Result *result);
