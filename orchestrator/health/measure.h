/* Measures the rate of a matmul, for the `full` and `soak` levels. A function that takes an array
 * of devices measures them all at the same time, and fills in one Measurement for each. */
#pragma once

#include "orchestrator/health/device_benchmark.h"

typedef struct {
    double value;       /* in FLOP/s; 0 when the device gave no rate */
    json_t *conditions; /* its clock, power and so on while it was measured; owned */
} Measurement;

/* Asks the device to set up the matmul that the next measurements run. An `algorithm` of -1 picks
 * the fastest. With `is_final` more algorithms are tried, and more of the output is verified. */
void measure_prepare(CheckedDevice *checked, const Matmul *matmul, int algorithm, bool is_final);
void measure_bursts(const GPtrArray *devices, Measurement *each);
void measure_sustained(const GPtrArray *devices, const Steadiness *steadiness, Measurement *each);

/* Runs matmuls back to back and verifies every output. It takes no rate. */
void measure_under_load(const GPtrArray *devices, int windows);
