/* What the files of the cuda module offer each other. */
#pragma once

#include "platforms/platform.h"

/* driver.c. `physical_uuids` gets, for each device, the GPU that it is or is a MIG slice of. */
bool cuda_list_devices(GArray *devices, GPtrArray *physical_uuids, Result *result);

/* nvml.c. Without NVML, health reports hold a note and no evidence. */
void cuda_watch(const GPtrArray *physical_uuids);
void cuda_health(guint index, bool after_failure, Health *health);

/* NVML's handle for a device; or NULL, with the reason in the result. */
void *cuda_handle(guint index, Result *result);

/* readings.c */
bool cuda_read(guint index, bool is_slice, Readings *readings, Result *result);

/* gauge.c */
const void *cuda_sweep_image(Result *result);
