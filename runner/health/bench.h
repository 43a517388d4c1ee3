/* The device benchmark is the process that measures one device for `cordon health`. main.c reads
 * the requests, which runner/format/device_benchmark_job.h lists, and calls the functions below.
 * Each function that takes a request leaves its answer in the Bench's result. */
#pragma once

#include "golden/dtype.h"
#include "platforms/platform.h"
#include "runner/format/device_benchmark_job.h"
#include "runner/format/job.h"

/* A device allocation that is reused, and replaced only when a larger one is needed. */
typedef struct {
    uint64_t address;
    size_t bytes;
} Area;

/* An input matrix. It repeats one block of random elements, of which the host keeps a copy. */
typedef struct {
    Area area;
    void *elements;
    double *values;
} Input;

/* The matmul that is prepared. It has several sets of inputs and outputs, all alike, which are used
 * in turn so that none is in the cache when its turn comes. */
typedef struct {
    Matmul matmul;
    DType input_dtype, output_dtype;
    int64_t period; /* of the inputs, in elements */
    Input a, b;
    Area outputs; /* the verified output, followed by each set's */
    size_t a_stride, b_stride, output_stride;
    int sets;
} Operands;

/* The state of the process, which lasts from one request to the next. */
typedef struct {
    const DeviceOps *device;
    const DeviceBenchmark *ops;
    BenchmarkFacts facts;
    uint64_t seed;
    uint64_t wrong; /* the device address of the count of wrong words */
    Operands operands;
    int algorithm, turn;
    double matmul_seconds;
    int64_t worked_us; /* the time spent on matmuls since the device last rested */
    Result *result;
} Bench;

/* memory.c */
bool bench_test_memory(Bench *bench, const json_t *request);
bool bench_copy(Bench *bench, const json_t *request);
bool bench_transfer(Bench *bench, const json_t *request);

/* Waits for the sweeps, and fails if any word was wrong. `what` is a place, such as "in memory". */
bool bench_settle_sweeps(Bench *bench, const char *what);

/* matmul.c */
bool bench_prepare(Bench *bench, const json_t *request);
bool bench_burst(Bench *bench, const json_t *request);
bool bench_window(Bench *bench, const json_t *request);

/* operands.c */
bool operands_lay_out(Bench *bench, const Matmul *matmul);
void operands_clear(Bench *bench);

/* Recomputes samples of the output on the host. `worst` is set to the largest error, as a share of
 * what is allowed. */
bool operands_verify(Bench *bench, int samples, double *worst);

DType operands_input_dtype(Precision precision);
DType operands_output_dtype(Precision precision);

/* simulated.c: for a platform that has no DeviceBenchmark of its own. */
extern const DeviceBenchmark simulated_benchmark;
extern const DeviceOps simulated_transfers;
void simulated_set_drill(Drill drill);
