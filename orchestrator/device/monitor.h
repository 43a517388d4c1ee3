/* Starts and talks to the device monitor (runner/monitor.c), the child process that holds a
 * vendor's driver and management library open. The inventory asks it which devices there are,
 * checks ask it for Xids and error counters, and `cordon health` asks it for sensor readings. */
#pragma once

#include "orchestrator/process/loop.h"
#include "platforms/platform.h"

typedef struct DeviceMonitor DeviceMonitor;

/* `timeout_ms` bounds the wait for each answer. The first, which lists the devices, gets longer. */
DeviceMonitor *monitor_start(Children *children, const char *platform, int64_t timeout_ms);
void monitor_await_inventory(const DeviceMonitor *monitor, Loop *loop);

/* Returns the devices, or NULL with the host's error in `result`. */
const json_t *monitor_devices(const DeviceMonitor *monitor, Result *result);

/* What the management library has seen on a device since it was last asked. The strings may be
 * NULL, and last only until the callback returns. */
typedef struct {
    Evidence evidence;
    const char *findings, *notes, *holders;
} HealthReport;

/* If the device monitor hangs or dies, the report holds no evidence, because it is not known which
 * device caused that. The callback may be called before monitor_ask returns. */
typedef void (*HealthDone)(const HealthReport *report, void *data);
void monitor_ask(DeviceMonitor *monitor, int device, bool after_failure, HealthDone done,
                 void *data);

/* Another run has used the device. What its tasks caused, such as the Xid of an illegal access, is
 * left out of the next report. Evidence against the device or the host stays. */
void monitor_forget(DeviceMonitor *monitor, int device);

/* Asks for the device's sensors and counters. They arrive as the `metrics` of a Result, which
 * passes if they could be asked for. runner/monitor.c names them, and leaves out what is not known.
 * The callback may be called before monitor_read returns. */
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

/* Call this in a run that has commands. The device monitor then finds the host numbers while the
 * first probes run, and calls `seen` for every process on a GPU a few times a second until it ends.
 */
void monitor_expect_commands(DeviceMonitor *monitor, ProcessSeen seen, void *data);

void monitor_dismiss(DeviceMonitor *monitor);
void monitor_cancel(DeviceMonitor *monitor);
void monitor_free(DeviceMonitor *monitor);
