/* A device's check: the probe in a fresh process, then the device monitor's evidence. */
#pragma once

#include "orchestrator/device/handle.h"
#include "orchestrator/policy/policy.h"

typedef struct {
    bool is_long, after_failure;
    bool may_stay; /* the probe's process may go on to a task, or end while one starts */
    Drill drill;
    int64_t timeout_ms;
} CheckRequest;

/* The strings may be NULL, and are borrowed. */
typedef struct {
    CheckResult result;
    const char *reason;  /* for any result but CHECK_HEALTHY */
    const char *notes;   /* what was seen that blames no device */
    const char *holders; /* of its memory */
} CheckReport;

typedef void (*CheckDone)(const CheckReport *report, void *data);
void check_start(DeviceHandle *handle, const CheckRequest *request, CheckDone done, void *data);
