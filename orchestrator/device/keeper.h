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

void keeper_dismiss(Keeper *keeper);
void keeper_cancel(Keeper *keeper);
void keeper_free(Keeper *keeper);
