/* Finds where a Python is installed, so that confined code can run it. That is often in the user's
 * home, as with conda, pyenv and virtual environments, and the rest of the home stays closed. */
#pragma once

#include "runner/format/sandbox.h"

/* Makes the interpreter, its libraries and its packages readable. Returns the path by which to run
 * it in the sandbox, since `program` may be a script that only chooses one. If it does not start,
 * this returns a copy of `program`, and the first attempt reports that. */
char *interpreter_allow(const char *program, Sandbox *sandbox);
