/* The parts of CUDA and HIP that are not C++ and that no macro can handle. What they become is in
 * <cordon/sim/launch.h>. Text that is malformed is left for the compiler to refuse. */
#pragma once

#include "platforms/sim/compile/tokens.h"
#include "platforms/toolchain.h"

void rewrite(Tokens *tokens, const CompileRequest *request);

/* variables.c. `qualifier` is the index of __shared__, __device__, __constant__ or __managed__. */

void rewrite_shared(Tokens *tokens, int qualifier, bool is_in_function);
/* Returns false if the declaration is a function's. */
bool rewrite_device_variable(Tokens *tokens, int qualifier);

/* The index after an attribute that starts at `index`, or `index` itself. */
int rewrite_skip_attribute(const Tokens *tokens, int index);
/* The first token of the declaration that holds `index`. */
int rewrite_declaration_start(const Tokens *tokens, int index);

/* prune.c: erases the functions of system headers and ours that nothing names. They are thousands,
 * and reading them would take the compiler longer than most kernels do. */
void prune(Tokens *tokens);
