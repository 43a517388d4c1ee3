/* gdb, attached to the runner when GDB_VARIABLE names a terminal for it. */
#pragma once

#include "base/outcome.h"

/* Returns once gdb has stopped this process and let it go on, or at once if none is wanted. */
bool debugger_attach(Result *result);

/* Shows the message and stops in gdb, if it is attached. */
void debugger_stop(const char *message);

/* Waits for the user to leave gdb, which would otherwise be ended with the runner. */
void debugger_wait(void);
