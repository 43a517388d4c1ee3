/* Compiles a candidate in the sandbox. A source can make a compiler quote any file that it may
 * read, so the toolchain runs in a confined fork of the compile worker, which can read the
 * candidate's sources and the project's headers, and write only to its scratch directory. */
#pragma once

#include "platforms/toolchain.h"
#include "runner/format/sandbox.h"

typedef bool (*CompileFunction)(const Toolchain *toolchain, const CompileRequest *request,
                                Compilation *compilation);

/* Has the effect on `compilation` that calling `compile` would have. */
bool confined_compile(const Sandbox *sandbox, CompileFunction compile, const Toolchain *toolchain,
                      const CompileRequest *request, Compilation *compilation);
