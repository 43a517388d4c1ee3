/* The options with which one source is compiled, besides the task's own: those of the project's
 * compile_commands.json and of its framework. Every toolchain takes them from here. */
#pragma once

#include "platforms/toolchain.h"

typedef struct {
    GStrv macros; /* -DNAME=VALUE and -UNAME, in order */
    GStrv includes, system_includes;
    GStrv headers;        /* to include before the source */
    GStrv host_flags;     /* that GCC and Clang both take */
    GStrv vendor_flags;   /* for the compiler of the request's platform; none for a simulator */
    const char *standard; /* as for -std; or NULL */
} SourceOptions;

SourceOptions source_options_of(const CompileRequest *request, const char *source);
void source_options_clear(SourceOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SourceOptions, source_options_clear)

/* The C++ standard for a source, unless the task's `flags` name one. Cordon's headers need C++17,
 * so an older one is raised to that. */
const char *source_options_standard(const SourceOptions *options);

/* Adds the include directories as options for GCC or Clang, one word each. */
void source_options_add_includes(GStrvBuilder *arguments, const SourceOptions *options);

/* The directories of the project's own headers, for all of the request's sources. Those of toolkits
 * and frameworks are left out. */
GStrv source_options_search_path(const CompileRequest *request);

/* The values in the task's `flags` of an option that has a short name, and a long one of nvcc's. */
GStrv task_flag_values(const CompileRequest *request, const char *short_name,
                       const char *long_name);

/* Adds those of the task's `flags` that are for the preprocessor, as GCC or Clang takes them. */
void task_flags_add_preprocessing(GStrvBuilder *arguments, const CompileRequest *request);

/* Compiles one of the request's `c_sources`. `arguments` has the compiler, and the options that
 * choose the kind of output. */
bool c_source_compile(GStrvBuilder *arguments, const char *source, const char *output,
                      const CompileRequest *request, Compilation *compilation);
