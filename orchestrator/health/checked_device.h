/* One device in a health check: what has been found about it, and its log.
 *
 * A device is active until it is quarantined or skipped. Requests to a device that is no longer
 * active are ignored, so the steps of the check need not test for that before each one. */
#pragma once

#include "orchestrator/device/handle.h"
#include "orchestrator/health/health_check.h"
#include "orchestrator/health/rate_analysis.h"

/* The reason for a slow device's quarantine begins with this, which is how a later check knows that
 * the device was slow. */
#define FOUND_SLOW "it is slow in two measurements: "

/* The `state` of a device in the report. HEALTH_OK means that nothing has been found so far. */
typedef enum { HEALTH_OK, HEALTH_UNCHECKED, HEALTH_QUARANTINED } HealthState;

/* One measured bandwidth or matmul rate of a device. rates.c fills it in, and summary.c reports it.
 */
typedef struct {
    json_t *fields; /* its entry in the report, without the figures in `comparison` */
    char *setting;  /* its key in the history (state/rates.h) */
    Comparison comparison;
    bool is_compared; /* its peers and its history have been looked up */
    bool is_reported; /* it was low, and that has been acted on */
} Rate;

/* The steps of the check record their findings here, and summary.c turns them into the report. */
typedef struct {
    HealthCheck *check;
    guint index; /* in check->devices */
    DeviceHandle *handle;
    const Device *device;
    HealthState state;
    char *reason;      /* why the state is not HEALTH_OK */
    bool on_probation; /* it is in quarantine, and comes out if it passes this check */
    bool was_slow;     /* it is on probation because it was slow */
    bool has_opened;   /* it has passed a probe */
    bool has_answered; /* its latest probe passed, or showed a fault of the device itself */
    char *no_answer;   /* why its latest probe got no answer, until it is known who is to blame */
    bool is_dead;      /* in that probe it hung or was reported lost; otherwise it would not open */
    bool is_unread;    /* it was skipped because its counters cannot be read */
    json_t *notes, *readings;
    GPtrArray *rates; /* Rate */
    int64_t tested_bytes;
    char *log_path;
    FILE *log;

    /* The state of its device benchmark. */
    Child *benchmark; /* NULL when the process is not running */
    DeviceScale scale;
    Drill drill; /* the simulated fault, if any, for the current measurement */
    char *doing; /* describes the last request, for messages; NULL once the process is dismissed */
    bool is_awaited, wants_load, is_loaded;
    Result answer;       /* to the last request */
    Matmul matmul;       /* the last one that was prepared */
    const char *library; /* the name and version of the matmul library */
} CheckedDevice;

/* Returns NULL past the end of the array. */
static inline CheckedDevice *checked_at(const GPtrArray *devices, guint index)
{
    return index < devices->len ? devices->pdata[index] : NULL;
}

/* Loops over all the devices of a check, active or not. NOLINTBEGIN(bugprone-macro-parentheses) */
#define FOR_EACH_DEVICE(each, check)                                                               \
    for (CheckedDevice *each = checked_at(check->devices, 0); each;                                \
         each = checked_at(check->devices, each->index + 1))
/* NOLINTEND(bugprone-macro-parentheses) */

/* Takes ownership of the handle. The caller appends the result to check->devices. */
CheckedDevice *checked_new(HealthCheck *check, DeviceHandle *handle);
void checked_free(CheckedDevice *checked);
void checked_open_log(CheckedDevice *checked);
void checked_log(const CheckedDevice *checked, const char *event, const json_t *fields);
void checked_note(CheckedDevice *checked, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* No device is active once the command has been stopped. */
bool checked_is_active(const CheckedDevice *checked);

/* Marks the device as unchecked: the check cannot go on, through no known fault of the device. The
 * first reason is the one that is kept. */
void checked_skip(CheckedDevice *checked, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Set `under_load` for a fault that no probe would find. The device must then pass the same level
 * again to come out of quarantine. */
void checked_quarantine(CheckedDevice *checked, bool under_load, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Call this before each measurement, which counts as one attempt for `--sim-fault`. */
void checked_begin_measurement(CheckedDevice *checked);

/* Asks the device monitor for fresh `readings`, which are there after health_check_wait. */
void checked_read(CheckedDevice *checked);

/* Prints a line of progress if any device is active. Simulators are too quick to need it. */
void checked_announce(const HealthCheck *check, const char *format, ...) G_GNUC_PRINTF(2, 3);
