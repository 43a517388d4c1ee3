/* Lists the devices of a platform that `--device` selects. Every command that uses or shows devices
 * begins with this. Real GPUs are listed by a device monitor, since cordon itself loads no driver.
 */
#pragma once

#include "orchestrator/device/monitor.h"
#include "orchestrator/project/platforms.h"

/* The facts about one device that do not change while cordon runs. */
typedef struct {
    int id; /* its number inside the inherited mask */
    char *uuid, *model;
    char *mask_entry; /* NULL on a simulator */
    char *arch;       /* "" on a simulator */
    char *bus_id;     /* or NULL */
    int64_t memory_bytes;
    int units;       /* multiprocessors; this and `memory_bytes` are 0 on a simulator */
    bool exclusive;  /* it allows one context at a time */
    int model_index; /* the same for devices of one model; models are numbered from 0 */
} Device;

/* The selected devices of one platform, and the monitor that answers questions about them. */
typedef struct {
    const PlatformInfo *platform;
    DeviceMonitor *monitor; /* NULL on a simulator */
    GArray *devices;        /* Device */
    /* Why there are no devices, with a remedy; otherwise NULL. It is a fault of the host. */
    char *problem;
} Inventory;

typedef struct {
    /* The value of --device, or NULL for every device that is not integrated. */
    const char *wanted;
    int simulated_count;
    int64_t timeout_ms;
    /* A monitor that has been started already, or NULL. The inventory takes ownership of it. */
    DeviceMonitor *monitor;
    bool with_integrated; /* include integrated GPUs even when `wanted` is NULL */
} InventoryQuery;

/* Runs the loop until the driver has listed its devices. Fails if a wanted device is not there. */
Inventory *inventory_take(Loop *loop, const PlatformInfo *platform, const InventoryQuery *query,
                          GError **error);

/* Tells the device monitor to end. Drain the loop after this and before inventory_free. */
void inventory_close(Inventory *inventory);
void inventory_free(Inventory *inventory);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Inventory, inventory_free)

const Device *inventory_device(const Inventory *inventory, guint index);

/* Checks the syntax of a `--device` list. */
bool inventory_check_list(const char *list, GError **error);
