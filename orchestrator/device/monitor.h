/* Cordon's side of the device monitor (runner/monitor.c). */
#pragma once

#include "orchestrator/process/loop.h"
#include "platforms/platform.h"

typedef struct DeviceMonitor DeviceMonitor;

/* `timeout_ms` bounds each answer after its inventory. */
DeviceMonitor *monitor_start(Loop *loop, const char *platform, int64_t timeout_ms);
void monitor_await_inventory(const DeviceMonitor *monitor, Loop *loop);

/* The devices, or NULL with the environment's error in `result`. */
const json_t *monitor_devices(const DeviceMonitor *monitor, Result *result);

/* The strings may be NULL, and are borrowed. */
typedef struct {
    Evidence evidence;
    const char *findings, *notes, *holders;
} HealthReport;

/* A device monitor that hangs or dies gives no evidence: it cannot say which device stopped it. The
 * callback may come before this returns. */
typedef void (*HealthDone)(const HealthReport *report, void *data);
void monitor_ask(DeviceMonitor *monitor, int device, bool after_failure, HealthDone done,
                 void *data);

/* The device's sensors and counters, as `metrics` of a Result that passes if they could be asked
 * for. runner/monitor.c names them; what is not known is left out. The callback is as above. */
typedef void (*ReadingsDone)(const Result *readings, void *data);
void monitor_read(DeviceMonitor *monitor, int device, ReadingsDone done, void *data);

/* The number that names a device in a command's mask (runner/numbering.h), or -1 if none does.
 * After monitor_expect_commands, it is known by the time that any device's check has ended. */
int monitor_host_number(const DeviceMonitor *monitor, int device);

/* A process on one of the host's GPUs. The strings are borrowed. */
typedef struct {
    int pid;
    const char *gpu; /* for messages */
    char *const
        *devices; /* the UUIDs of the device monitor's devices that are this GPU or part of it */
} GpuProcessReport;

typedef void (*ProcessSeen)(const GpuProcessReport *process, void *data);

/* For a run that has commands. The device monitor finds the host numbers, while the first probes
 * run, and from now until it ends reports every process on a GPU a few times a second. */
void monitor_expect_commands(DeviceMonitor *monitor, ProcessSeen seen, void *data);

void monitor_dismiss(DeviceMonitor *monitor);
void monitor_cancel(DeviceMonitor *monitor);
void monitor_free(DeviceMonitor *monitor);
