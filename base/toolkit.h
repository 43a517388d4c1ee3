/* Finds where a vendor's toolkit (CUDA or ROCm) is installed, and chooses the target flag for its
 * compiler. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    const char *compiler;     /* such as nvcc, as in a manifest's `compiler` */
    const char *variables[2]; /* that may name the directory; the first wins */
    const char *usual_directory;
} ToolkitNames;

typedef struct {
    char *directory; /* or NULL */
    char *compiler;  /* or NULL */
} Toolkit;

#define TOOLKIT_CUDA                                                                               \
    {                                                                                              \
        "nvcc", {"CUDA_HOME", "CUDA_PATH"}, "/usr/local/cuda"                                      \
    }

/* Finds the toolkit that a variable names, else the one whose compiler is on PATH, else the one in
 * the usual directory. */
Toolkit toolkit_locate(const ToolkitNames *names);
void toolkit_clear(Toolkit *toolkit);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Toolkit, toolkit_clear)

/* The flag with which nvcc, or else NVRTC, builds for a device of this architecture. */
char *toolkit_cuda_target(const char *arch, bool is_nvcc);
