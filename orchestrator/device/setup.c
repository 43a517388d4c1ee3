#include "orchestrator/device/setup.h"

#include "base/clock.h"

GPtrArray *devices_open(Children *children, const Inventory *inventory, const Settings *settings,
                        const char *state_directory, QuarantineList **list, GError **error)
{
    if (!drill_check_devices(settings->drills, inventory, error) ||
        (inventory->devices->len && state_directory && !*list &&
         !(*list = quarantine_open(state_directory, error))))
        return NULL;
    g_autofree char *leases =
        lease_find_directory(inventory->platform->is_simulated, state_directory);
    g_autoptr(GPtrArray) handles = g_ptr_array_new_with_free_func((GDestroyNotify)handle_free);
    for (guint i = 0; i < inventory->devices->len; i++) {
        DeviceHandle *handle = handle_new(children, inventory, i, leases, settings->seed, error);
        if (!handle)
            return NULL;
        handle->sandbox = settings->sandbox;
        g_ptr_array_add(handles, handle);
    }
    return g_steal_pointer(&handles);
}

char *device_consult_list(QuarantineList *list, const DeviceHandle *handle, char *const *levels,
                          bool *on_probation, GError **error)
{
    g_autoptr(GArray) found = list ? quarantine_find(list, handle->device->uuid, error) : NULL;
    if (!found || !found->len)
        return NULL;
    const Quarantine *entry = &g_array_index(found, Quarantine, 0);
    *on_probation =
        entry->retest_s && entry->retest_s <= clock_unix_seconds() &&
        (!entry->level || (levels && g_strv_contains((const char *const *)levels, entry->level)));
    return quarantine_describe(entry);
}

void device_quarantine(QuarantineList *list, const DeviceHandle *handle, const char *reason,
                       const char *level, GError **error)
{
    const Device *device = handle->device;
    if (list)
        quarantine_add(list,
                       &(Quarantine){device->uuid, (char *)handle->inventory->platform->name,
                                     device->model, (char *)reason, .since_s = clock_unix_seconds(),
                                     .level = (char *)level},
                       true, error);
}

Drill device_next_drill(DeviceHandle *handle, const Settings *settings, bool is_probe)
{
    return drill_next(handle->inventory->platform->is_simulated ? settings->drills : NULL,
                      handle->device->id, is_probe, &handle->drill);
}
