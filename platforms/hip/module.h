/* What the files of the hip module offer each other. */
#pragma once

#include "platforms/hip/abi.h"
#include "platforms/platform.h"

/* runtime.c */
typedef struct {
    char name[256], arch[32];
    char uuid[32];     /* GPU- and 16 digits, or "" when it has none */
    char identity[32]; /* the same whatever the masks */
    uint64_t card;     /* PCI domain, bus and device, laid out as ROCm SMI does */
    uint64_t memory_bytes;
    bool integrated;
} HipDevice;

/* Appends the devices that the runtime shows; having none is no failure. */
bool hip_list_visible(GArray *devices /* HipDevice */, Result *result);

/* masks.c. Leaves masks in the environment that mean the same to every version of the runtime, and
 * returns the inherited ones as text, or NULL. Call it before the runtime starts. */
char *hip_resolve_masks(void);

/* What selects the device with this ordinal, when it is ROCR_VISIBLE_DEVICES and the only mask. */
char *hip_mask_entry(guint ordinal);

/* probe.c */
const void *hip_probe_image(const char *arch, Result *result);

/* smi.c. Without ROCm SMI, health reports hold a note and no evidence. */
void hip_watch(const GArray *devices /* HipDevice */);
void hip_health(guint index, bool after_failure, Health *health);

/* code_object.c: for GpuCompiler. */
GBytes *hip_unwrap(GBytes *output);
char *hip_find_kernel(const char *variable, GBytes *image, const char *assembly);

/* hiprtc.c. hipRTC crashes on a processor that it does not know, so ask first. */
bool hip_rtc_has_target(const char *arch);

#define HIP_TARGET_OPTION "--offload-arch="
