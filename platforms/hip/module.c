/* The Platform of the hip module, and the list of devices that the device monitor sends. */
#include "platforms/hip/module.h"

#include "platforms/gpu/compile.h"
#include "platforms/gpu/device.h"

#include <unistd.h>

static GArray *visible;

static const HipDevice *device_at(guint ordinal)
{
    return &g_array_index(visible, HipDevice, ordinal);
}

/* A UUID is the safer mask, since the runtime renumbers around GPUs that it does not support. But
 * one that two devices share selects neither, and the partitions of a GPU can share theirs, even
 * with some that the inherited mask hides from us. */
static bool can_mask_by_uuid(const HipDevice *device)
{
    for (guint i = 0; i < visible->len; i++)
        if (device_at(i) != device && g_str_equal(device_at(i)->uuid, device->uuid))
            return false;
    return *device->uuid && !g_regex_match_simple("^gfx9[45]", device->arch, 0, 0);
}

static DeviceInfo describe(guint ordinal)
{
    const HipDevice *device = device_at(ordinal);
    char *entry = can_mask_by_uuid(device) ? g_strdup(device->uuid) : hip_mask_entry(ordinal);
    bool is_taken = false;
    for (guint i = 0; i < ordinal; i++)
        is_taken |= g_str_equal(device_at(i)->identity, device->identity);
    /* An MI300A shares its package with the CPU, but it is the host's main accelerator, so it is
     * used by default. */
    bool is_incidental = device->integrated && !g_str_has_prefix(device->arch, "gfx94");
    DeviceInfo info = {.uuid = g_strconcat(device->identity, is_taken ? "-" : NULL, entry, NULL),
                       .mask_entry = entry,
                       .model = g_strdup(*device->name ? device->name : device->arch),
                       .arch = g_strdup(device->arch),
                       .memory_bytes = device->memory_bytes,
                       .units = device->units,
                       .integrated = is_incidental};
    g_strlcpy(info.bus_id, device->address, sizeof info.bus_id);
    return info;
}

static bool explain_none(const char *masks, Result *result)
{
    if (access("/dev/kfd", F_OK) == 0 && access("/dev/kfd", R_OK | W_OK) != 0)
        return result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                          "HIP finds no AMD GPU, because this user may not open /dev/kfd; add it "
                          "to that file's group, usually `render`");
    if (masks)
        return result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                          "no AMD GPU is visible with %s; correct or unset that", masks);
    return result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                      "HIP finds no AMD GPU; use a runner that has one (a container needs /dev/kfd "
                      "and /dev/dri), or `-p hipsim`");
}

static bool list(GArray *devices, Result *result)
{
    g_autofree char *masks = hip_resolve_masks();
    visible = g_array_new(FALSE, TRUE, sizeof(HipDevice));
    if (!hip_list_visible(visible, result))
        return false;
    for (guint i = 0; i < visible->len; i++) {
        DeviceInfo info = describe(i);
        g_array_append_val(devices, info);
    }
    return visible->len || explain_none(masks, result);
}

static void watch(void)
{
    hip_watch(visible);
}

static void list_processes(GArray *processes)
{
    hip_list_processes(visible, processes);
}

static const Monitor MONITOR = {.list = list,
                                .watch = watch,
                                .health = hip_health,
                                .read = hip_read,
                                .list_processes = list_processes};

const Platform cordon_platform = {
    .toolchain = &gpu_toolchain,
    .device = &gpu_device_ops,
    .monitor = &MONITOR,
    .device_benchmark = &gpu_benchmark,
};
