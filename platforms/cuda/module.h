/* The functions that the files of the cuda platform share. module.c makes its Platform from them.
 */
#pragma once

#include "platforms/platform.h"

/* A device that CUDA has listed: a whole GPU, or a MIG slice of one. */
typedef struct {
    char *uuid;
    char *physical_uuid; /* of the GPU that it is, or is a slice of */
    char bus_id[24];
} CudaDevice;

static inline bool cuda_is_slice(const CudaDevice *device)
{
    return !g_str_equal(device->uuid, device->physical_uuid);
}

#define CUDA_DRIVER_FILES ((const char *[]){"libcuda.so.1", NULL})
#define CUDA_NVML_FILES ((const char *[]){"libnvidia-ml.so.1", NULL})

/* driver.c. Appends a DeviceInfo and a CudaDevice for each device. */
bool cuda_list_devices(GArray *devices, GArray *listed, Result *result);

/* virtual_memory.c: for GpuDriver. */
size_t cuda_page_bytes(void);
int cuda_map(uint64_t *address, size_t bytes, size_t gap_bytes);
void cuda_unmap(uint64_t address, size_t bytes, size_t gap_bytes);

/* nvml.c. Without NVML, health reports hold a note and no evidence. */
void cuda_watch(const GArray *listed);
void cuda_health(guint index, bool after_failure, Health *health);

/* Returns NVML's handle for a device, or NULL with the reason in the result. */
void *cuda_handle(guint index, Result *result);

/* host.c: for Numbering and Monitor. Call cuda_watch first, which starts NVML. */
bool cuda_deduce_numbers(const GArray *listed, int *numbers);
void cuda_list_processes(const GArray *listed, GArray *processes);

/* readings.c */
bool cuda_read(guint index, bool is_slice, Readings *readings, Result *result);

/* device_benchmark.c */
const void *cuda_sweep_image(Result *result);
