/* Keeps the rates that the `full` and `soak` levels measure. It compares each with the same rate on
 * other devices and in the device's history, and quarantines a device that is slow twice. */
#pragma once

#include "orchestrator/health/measure.h"

/* These record a bandwidth from the device's last answer, and a matmul's rate. A second measurement
 * of a rate is kept only if the first was low. */
void rate_record_moves(CheckedDevice *checked, const char *kind, int64_t bytes,
                       Threshold threshold);
void rate_record_matmul(CheckedDevice *checked, const char *kind, Measurement *taken,
                        Threshold threshold);

/* Returns the second measurement if there was one, and otherwise the first. */
double rate_value(const Rate *rate);
bool rates_need_second_measurement(const CheckedDevice *checked);

/* Compares the rates that were recorded since the last call. If any is low, it calls
 * `measure_again` once before it decides. */
void rates_compare(HealthCheck *check, void (*measure_again)(HealthCheck *check, const void *data),
                   const void *data);

/* Adds the rates of the devices that are still healthy to their history. */
void rates_store(HealthCheck *check);

typedef struct {
    CheckedDevice *checked;
    Rate *rate;
} DeviceRate;

/* Returns a GArray of DeviceRate for each combination of a rate's name and a device model. */
GPtrArray *rates_group(const HealthCheck *check);
