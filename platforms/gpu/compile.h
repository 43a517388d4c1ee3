/* The Toolchain of both GPU platforms. It compiles sources to a device image, with the run-time
 * compiler (NVRTC, hipRTC) where it can and the offline one (nvcc, hipcc) otherwise. For a `call`
 * it builds a shared object. */
#pragma once

#include "platforms/build/link.h"
#include "platforms/build/options.h"

/* What the offline compiler is run for. */
typedef enum {
    STEP_IMAGE,  /* compile the only source straight to the image */
    STEP_OBJECT, /* compile a source to an object, to be linked later */
    STEP_LINK,
} CompileStep;

/* What differs between the vendors' compilers. Each vendor's compile.c fills one in. */
typedef struct {
    const char *language;
    const char *extension;     /* of the generated source files */
    const char *remedy;        /* for a host with no compiler */
    const char *needs_offline; /* matches the errors that only the run-time compiler has */
    const char *output_option; /* to be joined to a path */
    bool is_clang;             /* the offline compiler passes -Xclang options to Clang */
    /* Returns text that changes with the offline compiler, if that may be used, and with the
     * environment variables that affect a compile. */
    char *(*identify)(bool has_offline);
    /* Adds the target, and those of the task's flags that apply. */
    void (*add_flags)(GStrvBuilder *arguments, bool is_offline, const CompileRequest *request);
    /* Gives the offline compiler options of GCC's, such as -I and -D. NULL if it takes them as they
     * are. */
    bool (*add_host_options)(GStrvBuilder *arguments, char *const *options,
                             Compilation *compilation);
    /* Adds the options with which a C source finds the runtime's headers. */
    void (*add_c_options)(GStrvBuilder *arguments);
    /* Adds where else the run-time compiler is to look for headers. */
    void (*add_rtc_directories)(GStrvBuilder *directories);
    /* NULL if the compiler itself reports an unknown target cleanly. */
    bool (*rtc_has_target)(const char *arch);
    /* Adds the options for a step, and returns the extension that its output must have. */
    const char *(*add_step)(GStrvBuilder *arguments, CompileStep step,
                            const CompileRequest *request, const Compilation *compilation);
    /* Tells the device linker which kernels are needed. NULL if the compiler has no such option. */
    void (*keep_kernels)(GStrvBuilder *arguments, const GPtrArray *symbols);
    /* Returns the symbol of the kernel that a variable of <cordon/gpu_kernel.h> points to, or NULL.
     * `assembly` is the run-time compiler's, or the NAME.ptx files that the offline one left. */
    char *(*find_kernel)(const char *variable, GBytes *image, const char *assembly);
    /* Extracts the device code from what the offline compiler wrote. It is NULL for a compiler that
     * writes nothing else. */
    GBytes *(*unwrap)(GBytes *output);
} GpuCompiler;

/* Each vendor's module defines this. */
extern const GpuCompiler gpu_compiler;

extern const Toolchain gpu_toolchain;

/* Whether one of the task's flags begins with `name`, not counting its dashes. */
bool gpu_has_flag(const CompileRequest *request, const char *name);
