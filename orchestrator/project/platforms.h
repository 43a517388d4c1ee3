/* What the orchestrator knows of each platform without loading its module. */
#pragma once

#include "base/outcome.h"

typedef enum { VENDOR_CUDA = 1, VENDOR_HIP = 2 } Vendor;

/* What a runtime prints before it aborts the process, and what that means. */
typedef struct {
    const char *pattern;
    Outcome outcome;
} AbortCause;

typedef struct {
    const char *name;
    Vendor vendor;
    bool is_simulated;
    const char *extension;     /* of its sources */
    const char *arch_example;  /* also the prefix that its architectures share, up to the digits */
    const char *mask_variable; /* set to a child's devices */
    const char *const *other_masks; /* removed, since they would filter the devices again */
    /* A GPU platform has one of these two. With `inner_masks`, commands also get those masks, which
     * choose among the devices that `mask_variable` leaves. With `pci_order_setting`, their mask
     * holds numbers on the host, and that setting makes the runtime count in PCI order. */
    const char *const *inner_masks;
    const char *pci_order_setting;
    const char *abort_variable; /* set to 0, so that the runtime aborts and says why; or NULL */
    const char *single_stream_setting; /* makes contexts cheaper, and serialises their streams */
    int early_runners;                 /* how many runners may open a device ahead of their turn */
    const AbortCause *aborts;          /* the first that matches counts; NULL if it never aborts */
    /* The command that profiles another, with {} for the directory of its report; or NULL. */
    const char *const *profiler;
    bool has_sanitizer; /* compute-sanitizer works on it */
} PlatformInfo;

enum { PLATFORM_COUNT = 4 };

extern const PlatformInfo PLATFORMS[PLATFORM_COUNT];

/* The variables that hide every vendor's GPUs when they are empty. The list ends with NULL. */
extern const char *const PLATFORM_MASKS[];

/* In the order of PLATFORMS, and ending with NULL. */
const char *const *platform_names(void);

/* The Vendor bits that a file's extension stands for. */
unsigned platform_vendors_of(const char *source);

/* Returns the platform's `profiler` command, set to write to this directory. */
GStrv platform_profiler(const PlatformInfo *platform, const char *directory);

/* Whether this is spelled as some vendor's architectures are. */
bool platform_check_arch(const char *arch, GError **error);
bool platform_has_arch(const PlatformInfo *platform, const char *arch);

/* If a crash was the runtime's way to report trouble on the device, makes the result say so.
 * `output` is the end of what the process printed, or NULL. */
void platform_explain_abort(const PlatformInfo *platform, int wait_status, const char *output,
                            Result *result);
