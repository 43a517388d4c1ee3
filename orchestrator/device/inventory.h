/* The devices of a platform that `--device` selects. */
#pragma once

#include "orchestrator/device/monitor.h"
#include "orchestrator/project/platforms.h"

typedef struct {
    int id; /* its number inside the inherited mask */
    char *uuid, *model;
    char *mask_entry; /* NULL on a simulator */
    char *arch;       /* "" on a simulator */
    char *bus_id;     /* or NULL */
    int64_t memory_bytes;
    int units;       /* multiprocessors; 0 on a simulator, as the memory is */
    bool exclusive;  /* it allows one context at a time */
    int model_index; /* the same for devices of one model; models are numbered from 0 */
} Device;

typedef struct {
    const PlatformInfo *platform;
    DeviceMonitor *monitor; /* NULL on a simulator */
    GArray *devices;        /* Device */
    char *problem;          /* why there are none: the environment's fault, with a remedy */
} Inventory;

typedef struct {
    const char *wanted; /* as for --device, or NULL for all but the integrated */
    int simulated_count;
    int64_t timeout_ms;
    DeviceMonitor *monitor; /* one that has been started already, which is taken; or NULL */
    bool with_integrated;   /* even when none is named */
} InventoryQuery;

/* Waits for the driver. It is an error to want a device that is not there. */
Inventory *inventory_take(Loop *loop, const PlatformInfo *platform, const InventoryQuery *query,
                          GError **error);

/* Ends the device monitor; drain the loop before freeing. */
void inventory_close(Inventory *inventory);
void inventory_free(Inventory *inventory);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Inventory, inventory_free)

const Device *inventory_device(const Inventory *inventory, guint index);

/* Checks the syntax of a `--device` list. */
bool inventory_check_list(const char *list, GError **error);
