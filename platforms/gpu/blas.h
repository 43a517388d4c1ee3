/* Matmuls through cuBLASLt or hipBLASLt, whose calls agree in all but their prefix and their
 * numbers. Those are spelled out here, so that building needs neither's headers. */
#pragma once

#include "platforms/gauge.h"

typedef struct {
    const char *prefix; /* of its calls */
    const char *const *files;
    const char *remedy;
    int transpose_key, transposed;
    int compute_fp32, compute_tf32;
    int fp8_type;
    float fp8_scale; /* gives the product that the same bits would have as E4M3 */
    /* A preference that keeps partial sums in fp32; the key is 0 if there is no need. */
    int reduction_key;
    uint32_t reduction_mask;
    size_t answer_bytes; /* of one of the heuristic's answers, which begins with its algorithm */
    int out_of_memory;
    bool must_repeat;
    long (*version)(void *function, void *handle); /* calls PREFIXGetVersion */
} GpuBlas;

/* The same for both. */
enum { BLAS_FP32 = 0, BLAS_FP16 = 2, BLAS_BF16 = 14, BLAS_E4M3 = 28, BLAS_WORKSPACE_KEY = 1 };

/* Each vendor's module defines this. The device is open. */
GpuBlas gpu_blas(void);

bool blas_plan(const Matmul *matmul, Algorithms *algorithms, Result *result);
bool blas_multiply(int algorithm, uint64_t a, uint64_t b, uint64_t c, Result *result);
