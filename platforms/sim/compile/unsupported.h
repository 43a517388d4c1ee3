/* Tells a gap in the simulator, which skips a task, from a mistake in the task, which fails it. */
#pragma once

#include "platforms/toolchain.h"

/* The text of a stand-in for a vendor's header that is not installed; NULL for any other name. */
const char *unsupported_stand_in(const char *name);

/* "the graph API (cudaGraphLaunch)" for a vendor's function that has no definition; else NULL. */
char *unsupported_function(const char *name);

/* Turns a build error into a skip if its first error is about something that the simulator lacks.
 * Otherwise returns whether the vendor's compiler might accept the source all the same. */
bool unsupported_explain(Result *result);
