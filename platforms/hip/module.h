/* The functions that the files of the hip platform share. module.c makes its Platform from them. */
#pragma once

#include "platforms/hip/abi.h"
#include "platforms/platform.h"

/* runtime.c */
typedef struct {
    char name[256], arch[32];
    char uuid[32];     /* GPU- and 16 digits, or "" when it has none */
    char identity[32]; /* its UUID or address, whatever the masks */
    uint64_t card;     /* PCI domain, bus and device, laid out as ROCm SMI does */
    char address[24];  /* the same with the function, as text */
    uint64_t memory_bytes;
    int units;
    bool integrated;
} HipDevice;

/* Appends the devices that the runtime shows; having none is no failure. */
bool hip_list_visible(GArray *devices /* HipDevice */, Result *result);

const HipDevice *hip_opened(void);

/* Whether the runtime, once it has started, is from ROCm 6 or later. */
bool hip_is_rocm_6(void);

/* masks.c. Leaves masks in the environment that mean the same to every version of the runtime, and
 * returns the inherited ones as text, or NULL. Call it before the runtime starts. */
char *hip_resolve_masks(void);

/* Returns the entry that selects the device with this ordinal, if ROCR_VISIBLE_DEVICES holds it and
 * is the only mask. */
char *hip_mask_entry(guint ordinal);

/* probe.c. Cordon's own kernels are compiled for the open device; `what` names one in errors. */
GBytes *hip_compile_own(const char *source, const char *what, Result *result);
const void *hip_probe_image(Result *result);

/* device_benchmark.c */
const void *hip_sweep_image(Result *result);

/* smi.c. Without ROCm SMI, health reports hold a note and no evidence. */
void hip_watch(const GArray *devices /* HipDevice */);
void hip_health(guint index, bool after_failure, Health *health);
void hip_list_processes(const GArray *devices /* HipDevice */, GArray *processes);
bool hip_read(guint index, Readings *readings, Result *result);

/* readings.c. `smi_index` is ROCm SMI's own number for the device. */
bool hip_read_sensors(uint32_t smi_index, Readings *readings, Result *result);

/* The library's major version is 1 on Debian and in ROCm 7. */
#define HIP_SMI_FILES                                                                              \
    (const char *[])                                                                               \
    {                                                                                              \
        "librocm_smi64.so.1", "librocm_smi64.so.7", "librocm_smi64.so.6", "librocm_smi64.so.5",    \
            "librocm_smi64.so", NULL                                                               \
    }

/* code_object.c: for GpuCompiler. */
GBytes *hip_unwrap(GBytes *output);
char *hip_find_kernel(const char *variable, GBytes *image, const char *assembly);

/* hiprtc.c. hipRTC crashes on a processor that it does not know, so ask first. */
bool hip_rtc_has_target(const char *arch);

#define HIP_TARGET_OPTION "--offload-arch="
