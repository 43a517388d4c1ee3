/* `--sim-fault`: when a drill strikes. runner/drill.c acts it out. */
#pragma once

#include "orchestrator/device/inventory.h"
#include "runner/format/job.h"

typedef struct {
    int device;
    Drill kind;
    int after; /* attempts on the device that it lets through first */
    double rate;
} DrillPlan;

/* DEV:KIND[,after=N][,rate=P] */
bool drill_parse(const char *text, DrillPlan *plan, GError **error);

/* Whether the inventory, if it is simulated, has every device that `plans` name. */
bool drill_check_devices(const GArray *plans, const Inventory *inventory, GError **error);

/* What has happened on one device. */
typedef struct {
    int attempts;
    bool is_lost;
    GRand *random;
} DrillState;

/* The drill for the device's next attempt or probe. `plans` holds DrillPlans, and may be NULL. */
Drill drill_next(const GArray *plans, int device, bool is_probe, DrillState *state);
