/* A drill is a fault that `--sim-fault` injects into a simulated device. This module decides which
 * attempts and probes it strikes, for runs and for `cordon health`; runner/drill.c acts it out. */
#pragma once

#include "orchestrator/device/inventory.h"
#include "runner/format/job.h"

/* One `--sim-fault` option. */
typedef struct {
    int device;
    Drill kind;
    int after; /* the number of attempts on the device before the fault begins */
    double rate;
} DrillPlan;

/* Parses a value of `--sim-fault`, which has the form DEV:KIND[,after=N][,rate=P]. */
bool drill_parse(const char *text, DrillPlan *plan, GError **error);

/* Fails if `plans` name a device that a simulated inventory does not have. */
bool drill_check_devices(const GArray *plans, const Inventory *inventory, GError **error);

/* What drills must remember about one device between attempts. Its device handle holds it. */
typedef struct {
    int attempts;
    bool is_lost;
    GRand *random;
} DrillState;

/* Returns the drill for the device's next attempt or probe. `plans` holds DrillPlans, and may be
 * NULL. */
Drill drill_next(const GArray *plans, int device, bool is_probe, DrillState *state);
