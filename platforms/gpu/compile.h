/* Sources to a device image, with the run-time compiler where it can and the offline one for the
 * rest; or, for a `call`, to a shared object. */
#pragma once

#include "platforms/toolchain.h"

/* What the offline compiler is run for. */
typedef enum {
    STEP_IMAGE,  /* the only source, to the image */
    STEP_OBJECT, /* a source, to an object that is linked later */
    STEP_LINK,
} CompileStep;

/* What is particular to a vendor's compilers. */
typedef struct {
    const char *language;
    const char *extension;     /* of a unit */
    const char *remedy;        /* for a host with no compiler */
    const char *needs_offline; /* matches the errors that only the run-time compiler has */
    const char *output_option; /* to be joined to a path */
    bool is_clang;             /* the offline compiler passes -Xclang options to Clang */
    /* Text that changes with the offline compiler, if it may be used, or with hidden settings. */
    char *(*identify)(bool has_offline);
    /* The target, and those of the task's flags that apply. */
    void (*add_flags)(GStrvBuilder *arguments, bool is_offline, const CompileRequest *request);
    /* Tells the offline compiler where to look for headers. NULL if -I is safe. */
    bool (*add_includes)(GStrvBuilder *arguments, char *const *directories,
                         Compilation *compilation);
    /* Adds where else the run-time compiler is to look for headers. */
    void (*add_rtc_directories)(GStrvBuilder *directories);
    bool (*rtc_has_target)(const char *arch); /* NULL if the compiler may be left to say */
    /* Returns the extension that the step's output must have. */
    const char *(*add_step)(GStrvBuilder *arguments, CompileStep step,
                            const CompileRequest *request, const Compilation *compilation);
    /* The symbol of the kernel that a variable of <cordon/gpu_kernel.h> points to, or NULL.
     * `assembly` is the run-time compiler's, or what lay beside each unit as NAME.ptx. */
    char *(*find_kernel)(const char *variable, GBytes *image, const char *assembly);
    /* The device code inside what the offline compiler wrote. NULL if that is all it writes. */
    GBytes *(*unwrap)(GBytes *output);
} GpuCompiler;

/* Each vendor's module defines this. */
extern const GpuCompiler gpu_compiler;

extern const Toolchain gpu_toolchain;

/* Whether one of the task's flags begins so, after its dashes. */
bool gpu_has_flag(const CompileRequest *request, const char *name);
