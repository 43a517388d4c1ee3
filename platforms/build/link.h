/* Links the shared object of a `call`, for every toolchain. Code that the call cannot reach need
 * not link, and whatever else is undefined is a build error and never one at load time.
 *
 * The linker's options and the paths of libraries go into files, because nvcc and hipcc would
 * reorder them and hand them to a shell. */
#pragma once

#include "platforms/toolchain.h"

typedef struct {
    const CompileRequest *request;
    Compilation *compilation;
    const char *output;
    /* For a simulator, and otherwise NULL: whether the runner will define a symbol, and whether the
     * simulator stands in for a library, whose name is as for -l. */
    bool (*provides)(const char *symbol);
    bool (*replaces)(const char *library);
} Link;

/* The argument that the compiler must hand to the linker: "@" and the path of its options. */
char *link_options_argument(const Compilation *compilation);

/* Adds the task's libraries, which must follow the object files. Returns whether it has any. */
bool link_add_libraries(GStrvBuilder *arguments, const Link *link);

/* Runs the compiler with these arguments, which must have both of the above. */
bool link_run(GStrvBuilder *arguments, const Link *link);

/* Whether the image will name directories of the project, to load libraries from. */
bool link_depends_on_root(const CompileRequest *request);

bool link_is_shared_library(const char *path);

/* The name of a library's file as -l would take it, such as "cublas"; or NULL. */
char *link_library_name(const char *path);
