#include "platforms/cuda/module.h"

#include "platforms/gpu/compile.h"
#include "platforms/gpu/device.h"

static GPtrArray *physical_uuids;

static bool list(GArray *devices, Result *result)
{
    physical_uuids = g_ptr_array_new_with_free_func(g_free);
    return cuda_list_devices(devices, physical_uuids, result);
}

static void watch(void)
{
    cuda_watch(physical_uuids);
}

static const Monitor MONITOR = {.list = list, .watch = watch, .health = cuda_health};

const Platform cordon_platform = {
    .toolchain = &gpu_toolchain,
    .device = &gpu_device_ops,
    .monitor = &MONITOR,
};
