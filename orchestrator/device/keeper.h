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

/* The number that names a device in a command's mask (runner/numbering.h), or -1 if none does.
 * After keeper_expect_commands, it is known by the time that any device's check has ended. */
int keeper_host_number(const Keeper *keeper, int device);

/* A process on one of the host's GPUs. The strings are borrowed. */
typedef struct {
    int pid;
    const char *gpu;      /* for messages */
    char *const *devices; /* the UUIDs of the keeper's devices that are this GPU or part of it */
} GpuProcessReport;

typedef void (*ProcessSeen)(const GpuProcessReport *process, void *data);

/* For a run that has commands. The keeper finds the host numbers, while the first probes run, and
 * from now until it ends reports every process on a GPU a few times a second. */
void keeper_expect_commands(Keeper *keeper, ProcessSeen seen, void *data);

void keeper_dismiss(Keeper *keeper);
void keeper_cancel(Keeper *keeper);
void keeper_free(Keeper *keeper);
