/* Drives a run-time compiler, NVRTC or hipRTC, for compile.c. The two have the same calls and
 * status codes. They work inside the compile worker, so the cost of loading one is paid once in a
 * run. */
#pragma once

#include "platforms/gpu/library.h"
#include "platforms/toolchain.h"

/* The pair of calls that fetch one of a program's outputs, such as its log. */
typedef struct {
    int (*size)(void *program, size_t *bytes);
    int (*get)(void *program, char *to);
} RtcOutput;

typedef struct {
    const char *name;
    const char *const *files;
    const LibrarySymbol *symbols; /* for the calls below */

    int (*version)(int *major, int *minor);
    const char *(*error_string)(int status);
    int (*create)(void **program, const char *text, const char *name, int header_count,
                  const char **headers, const char **header_names);
    int (*destroy)(void **program);
    int (*compile)(void *program, int count, char *const *options);
    RtcOutput log, image;
    RtcOutput assembly; /* may be left empty */
} Rtc;

/* Each vendor's module defines this. */
extern Rtc gpu_rtc;

/* Loads the library. Returns text that changes when it does, or NULL when there is none. */
const char *rtc_identity(void);

/* Sets the compilation's image or result. Adds to `assembly` if the vendor has any. */
bool rtc_compile(const char *text, const char *name, char *const *options,
                 const CompileRequest *request, Compilation *compilation, GString *assembly);
