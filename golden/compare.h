/* Comparison of what a kernel gave with what was wanted. */
#pragma once

#include "golden/case.h"

typedef struct {
    int64_t count; /* elements that differ */
    int64_t first, worst;
    double worst_error; /* infinite for a NaN */
} Difference;

/* An element matches when |got - want| <= atol + rtol * |want|, or both are the same infinity. A
 * NaN matches nothing. */
Difference compare_values(const Tensor *tensor, const void *got, const void *want, int threads);

/* An element matches when its bits are the same. */
Difference compare_bits(const Tensor *tensor, const void *got, const void *want, int threads);

/* What is wrong with wanted values as a test, whatever the kernel does. */
typedef struct {
    int64_t first_nan; /* or -1 */
    bool zeros_pass;   /* they are not all zero, yet all zeros would match them */
} Weakness;

Weakness compare_find_weakness(const Tensor *tensor, const void *want, int threads);
