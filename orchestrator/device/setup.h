/* What runs and `cordon health` both do with their devices: set them up, look them up in the
 * quarantine list, and add them to it.
 *
 * The list is NULL for simulated devices that are private to one command. No device is found in
 * such a list, and adding one does nothing. */
#pragma once

#include "orchestrator/device/handle.h"
#include "orchestrator/device/quarantine.h"
#include "orchestrator/project/settings.h"

/* Returns a DeviceHandle for each device of the inventory, in an array that frees those left in it.
 * `state_directory` is NULL for private devices. Otherwise, if there are any devices, this opens
 * the quarantine list in `*list`, unless it is open already. */
GPtrArray *devices_open(Children *children, const Inventory *inventory, const Settings *settings,
                        const char *state_directory, QuarantineList **list, GError **error);

/* Returns why the device is in quarantine, and until when, or NULL if it is not. For a device that
 * is, sets `on_probation` to whether the caller may try to bring it out: its cool-off has ended,
 * and any level of `cordon health` that it must pass is among `levels`, which may be NULL. If it
 * then passes the long probe and that level, call quarantine_lift. */
char *device_consult_list(QuarantineList *list, const DeviceHandle *handle, char *const *levels,
                          bool *on_probation, GError **error);

/* Starts a quarantine with the usual cool-off. `level` is as in Quarantine. */
void device_quarantine(QuarantineList *list, const DeviceHandle *handle, const char *reason,
                       const char *level, GError **error);

/* Returns the fault that `--sim-fault` gives the device's next attempt or probe. */
Drill device_next_drill(DeviceHandle *handle, const Settings *settings, bool is_probe);
