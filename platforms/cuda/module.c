#include "platforms/cuda/module.h"

#include "platforms/gpu/compile.h"
#include "platforms/gpu/device.h"

static GPtrArray *physical_uuids;
static bool *is_slice;

static bool list(GArray *devices, Result *result)
{
    physical_uuids = g_ptr_array_new_with_free_func(g_free);
    bool ok = cuda_list_devices(devices, physical_uuids, result);
    is_slice = g_new(bool, devices->len);
    for (guint i = 0; i < devices->len; i++)
        is_slice[i] = g_str_has_prefix(g_array_index(devices, DeviceInfo, i).uuid, "MIG");
    return ok;
}

static void watch(void)
{
    cuda_watch(physical_uuids);
}

static bool read_device(guint index, Readings *readings, Result *result)
{
    return cuda_read(index, is_slice[index], readings, result);
}

static const Monitor MONITOR = {
    .list = list, .watch = watch, .health = cuda_health, .read = read_device};

const Platform cordon_platform = {
    .toolchain = &gpu_toolchain,
    .device = &gpu_device_ops,
    .monitor = &MONITOR,
    .gauge = &gpu_gauge,
};
