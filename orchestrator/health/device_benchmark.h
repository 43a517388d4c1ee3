/* Starts and talks to the device benchmarks: one process for each device, which does the measuring
 * for the `full` and `soak` levels. The process itself is in runner/health/. */
#pragma once

#include "orchestrator/health/checked_device.h"

/* Both wait: until every active device is open, and until every process has ended. */
void device_benchmark_start_all(HealthCheck *check);
void device_benchmark_stop_all(HealthCheck *check);

/* Sends a request, taking ownership of `fields`, which may be NULL. After health_check_wait, the
 * device either is no longer active or has an `answer` that is a pass or a skip. */
void device_benchmark_ask(CheckedDevice *checked, const char *request, json_t *fields);

/* Sends the same request to several devices, and waits for the answers. */
void device_benchmark_ask_all(const GPtrArray *devices, const char *request, json_t *fields);

/* Returns the metrics of the last answer, or NULL if that was a skip or the device is not active.
 */
const json_t *device_benchmark_answer(const CheckedDevice *checked);
