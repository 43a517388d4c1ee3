/* What `cordon health` asks of an open device. Work is queued in order; only `elapsed` and
 * DeviceOps' transfers wait for it. Failures are as in DeviceOps. */
#pragma once

#include "base/outcome.h"

#include <stdint.h>

typedef enum {
    PRECISION_FP32,
    PRECISION_TF32,
    PRECISION_FP16,
    PRECISION_BF16,
    PRECISION_FP8, /* E4M3 inputs, with no negative zero, and a bf16 output */
} Precision;

enum { PRECISION_COUNT = PRECISION_FP8 + 1 };

/* C[m, n] = A[m, k] * transpose(B[n, k]), each by rows, summed in fp32. */
typedef struct {
    Precision precision;
    int64_t m, n, k;
} Matmul;

typedef struct {
    size_t memory_bytes, free_bytes, cache_bytes;
    int units;          /* multiprocessors */
    bool is_integrated; /* its memory is the host's */
} BenchmarkFacts;

/* The ways in which the library can do a matmul, the likeliest to be fast first. */
typedef struct {
    int count;
    bool must_repeat;    /* its maker promises the same bits from every run */
    const char *library; /* and its version; borrowed */
} Algorithms;

enum { BENCHMARK_MARKS = 40, BENCHMARK_MAX_ALGORITHMS = 8 };

/* Any two words of a sweep differ, so that a faulty address line shows too. */
#define SWEEP_FACTOR 0x9e3779b97f4a7c15

/* With `wrong`, adds to it the number of words that differ from their twins or, with no `twin`,
 * from the pattern. Without, writes the pattern. This defines the kernel `sweep`. */
static inline void sweep_words(uint64_t *words, const uint64_t *twin, uint64_t count, uint64_t key,
                               uint64_t *wrong)
{
    for (uint64_t i = 0; i < count; i++) {
        uint64_t want = twin ? twin[i] : i * SWEEP_FACTOR ^ key;
        if (wrong)
            *wrong += words[i] != want;
        else
            words[i] = want;
    }
}

typedef struct {
    bool (*describe)(BenchmarkFacts *facts, Result *result);
    /* A lack of memory is OUTCOME_BUSY. */
    bool (*allocate)(uint64_t *address, size_t bytes, Result *result);
    void (*release)(uint64_t address);
    bool (*allocate_pinned)(void **memory, size_t bytes, Result *result);
    void (*release_pinned)(void *memory);
    bool (*copy)(uint64_t to, uint64_t from, size_t bytes, Result *result);
    /* sweep_words, on device addresses or 0. */
    bool (*sweep)(uint64_t words, uint64_t twin, uint64_t count, uint64_t key, uint64_t wrong,
                  Result *result);
    /* Notes the device's time once the work so far is done. */
    bool (*mark)(int index, Result *result);
    bool (*elapsed)(int from, int to, double *seconds, Result *result);
    /* Replaces the last plan. OUTCOME_SKIP when the device or the library cannot do this one. */
    bool (*plan)(const Matmul *matmul, Algorithms *algorithms, Result *result);
    bool (*multiply)(int algorithm, uint64_t a, uint64_t b, uint64_t c, Result *result);
} DeviceBenchmark;
