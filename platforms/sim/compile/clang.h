/* The first step of a compile: clang's CUDA front end makes LLVM bitcode of each source, against
 * the simulator's own headers. HIP is compiled as CUDA too, with HIP's names and 64 lanes. */
#pragma once

#include "platforms/toolchain.h"

typedef struct {
    const CompileRequest *request;
    Compilation *compilation;
    const char *clang;
    const char *toolkit; /* where the vendor's library headers are, or NULL */
    int arch;            /* the compute capability */
} ClangJob;

/* Writes each unit's DEVICE_BITCODE and, for a `call`, its HOST_BITCODE, and the C_BITCODE of each
 * C source. */
bool clang_compile(const ClangJob *job);

/* Links the host's object file into a shared object, with the task's own libraries. */
bool clang_link(const ClangJob *job, const char *object, bool uses_cxx, const char *output);
