/* The runtime API of a task's host function. */
#pragma once

#include "base/outcome.h"

/* Sets the fault for an error that the function returned or left behind. Returns false. */
bool host_report(int error, Result *result);

/* The work has ended. */
void host_forget(void);
