/* Checks one device: runs the known-answer probe in a fresh process, and then asks the device
 * monitor what the management library saw. Runs check a device before its first use and after each
 * failed attempt, and `cordon health` does so before and after its measurements. */
#pragma once

#include "orchestrator/device/setup.h"
#include "orchestrator/policy/policy.h"

typedef struct {
    bool is_long;       /* use the long probe, which a device on probation must pass */
    bool after_failure; /* wait briefly for error events that may still be on their way */
    bool may_stay;      /* the probe's process may go on to run a task, or end while one starts */
} CheckRequest;

/* What a check found. The strings may be NULL, and last only until the callback returns. */
typedef struct {
    CheckResult result;
    const char *reason;  /* set for every result but CHECK_HEALTHY */
    const char *notes;   /* what was seen that is no fault of the device */
    const char *holders; /* the processes that have memory on the device */
} CheckReport;

/* The caller must hold the device's lease until `done` is called. */
typedef void (*CheckDone)(const CheckReport *report, void *data);
void check_start(DeviceHandle *handle, const Settings *settings, const CheckRequest *request,
                 CheckDone done, void *data);
