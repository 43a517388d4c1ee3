/* The operations that the device benchmark of `cordon health` (runner/health/) needs from an open
 * device. platforms/gpu/ implements them for real GPUs. */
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

/* C[m, n] = A[m, k] * transpose(B[n, k]). Each matrix is row-major, and the sums are in fp32. */
typedef struct {
    Precision precision;
    int64_t m, n, k;
} Matmul;

typedef struct {
    size_t memory_bytes, free_bytes, cache_bytes;
    int units;          /* multiprocessors */
    bool is_integrated; /* its memory is the host's */
} BenchmarkFacts;

/* The algorithms that the library offers for a matmul, with the likeliest to be fast first. */
typedef struct {
    int count;
    bool must_repeat;    /* the vendor promises the same bits from every run */
    const char *library; /* its name and version; borrowed */
} Algorithms;

enum { BENCHMARK_MARKS = 40, BENCHMARK_MAX_ALGORITHMS = 8 };

/* This makes any two words of a sweep's pattern differ, so that a faulty address line shows too. */
#define SWEEP_FACTOR 0x9e3779b97f4a7c15

/* Defines what the kernel `sweep` does. If `wrong` is NULL, it writes a pattern to the words.
 * Otherwise it adds to `wrong` the number of words that differ from `twin` or, if that is NULL,
 * from the pattern. */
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

/* Work is queued in order, and only `elapsed` and the transfers of DeviceOps wait for it. A
 * function that returns false has set the result. */
typedef struct {
    bool (*describe)(BenchmarkFacts *facts, Result *result);
    /* A lack of memory is OUTCOME_BUSY. */
    bool (*allocate)(uint64_t *address, size_t bytes, Result *result);
    void (*release)(uint64_t address);
    bool (*allocate_pinned)(void **memory, size_t bytes, Result *result);
    void (*release_pinned)(void *memory);
    bool (*copy)(uint64_t to, uint64_t from, size_t bytes, Result *result);
    /* Runs sweep_words on the device. An address of 0 stands for NULL. */
    bool (*sweep)(uint64_t words, uint64_t twin, uint64_t count, uint64_t key, uint64_t wrong,
                  Result *result);
    /* Records the device's time, for `elapsed`, once the work that has been queued is done. */
    bool (*mark)(int index, Result *result);
    bool (*elapsed)(int from, int to, double *seconds, Result *result);
    /* Chooses the matmul that `multiply` runs. The outcome is OUTCOME_SKIP if the device or the
     * library cannot do it. */
    bool (*plan)(const Matmul *matmul, Algorithms *algorithms, Result *result);
    bool (*multiply)(int algorithm, uint64_t a, uint64_t b, uint64_t c, Result *result);
} DeviceBenchmark;
