/* Finds the undefined symbols in the log of a linker or a device compiler, and reports them all in
 * one message, whichever tool it was. */
#pragma once

#include "platforms/toolchain.h"

/* Returns the symbol that a line of a log says is undefined, or NULL. */
char *undefined_symbol(const char *line);

/* Sets a build error that names every undefined symbol in the log, demangled. Returns false, and
 * leaves the result alone, if there is none. */
bool undefined_report(const char *log, const CompileRequest *request, Result *result);
