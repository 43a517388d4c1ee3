/* Runs the device benchmark's matmuls through cuBLASLt or hipBLASLt, whose calls differ only in
 * their prefix and the values of their constants. Those are spelled out here, so that building
 * needs the headers of neither. */
#pragma once

#include "platforms/device_benchmark.h"

typedef struct {
    const char *prefix; /* of the library's function names */
    const char *const *files;
    const char *remedy;
    int transpose_key, transposed;
    int compute_fp32, compute_tf32;
    int fp8_type;
    /* Scales an fp8 product to what the same input bits would give as E4M3. */
    float fp8_scale;
    /* A preference that keeps partial sums in fp32; the key is 0 if there is no need. */
    int reduction_key;
    uint32_t reduction_mask;
    size_t answer_bytes; /* of one of the heuristic's answers, which begins with its algorithm */
    int out_of_memory;
    bool must_repeat;
    long (*version)(void *function, void *handle); /* calls PREFIXGetVersion */
} GpuBlas;

/* These constants have the same values in both libraries. */
enum { BLAS_FP32 = 0, BLAS_FP16 = 2, BLAS_BF16 = 14, BLAS_E4M3 = 28, BLAS_WORKSPACE_KEY = 1 };

/* Each vendor's module defines this. It is called once the device is open. */
GpuBlas gpu_blas(void);

bool blas_plan(const Matmul *matmul, Algorithms *algorithms, Result *result);
bool blas_multiply(int algorithm, uint64_t a, uint64_t b, uint64_t c, Result *result);
