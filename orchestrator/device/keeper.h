/* Cordon's side of the keeper (runner/keeper.c). */
#pragma once

#include "orchestrator/process/loop.h"
#include "platforms/platform.h"

typedef struct Keeper Keeper;

/* `timeout_ms` bounds each answer after its inventory. */
Keeper *keeper_start(Loop *loop, const char *platform, int64_t timeout_ms);
void keeper_await_inventory(const Keeper *keeper, Loop *loop);

/* The devices, or NULL with the environment's error in `result`. */
const json_t *keeper_devices(const Keeper *keeper, Result *result);

/* The strings may be NULL, and are borrowed. */
typedef struct {
    Evidence evidence;
    const char *findings, *notes, *holders;
} HealthReport;

/* A keeper that hangs or dies gives no evidence: it cannot say which device stopped it. The
 * callback may come before this returns. */
typedef void (*HealthDone)(const HealthReport *report, void *data);
void keeper_ask(Keeper *keeper, int device, bool after_failure, HealthDone done, void *data);

/* The device's sensors and counters, as `metrics` of a Result that passes if they could be asked
 * for. runner/keeper.c names them; what is not known is left out. The callback is as above. */
typedef void (*ReadingsDone)(const Result *readings, void *data);
void keeper_read(Keeper *keeper, int device, ReadingsDone done, void *data);

void keeper_dismiss(Keeper *keeper);
void keeper_cancel(Keeper *keeper);
void keeper_free(Keeper *keeper);
