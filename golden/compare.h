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

enum { MAP_MAX_ROWS = 32, MAP_MAX_COLUMNS = 128, MAP_MAX_CELLS = 1024 };

/* Where the differences lie. The tensor is seen as a matrix, whose columns are its last axis that
 * is longer than 1. A cell's sides are powers of two, so that its edges fall on those of tiles. */
typedef struct {
    int64_t height, width; /* of the matrix */
    int64_t cell_height, cell_width;
    int rows, columns;
    /* Row by row: '0' where nothing differs, '9' where everything does, and otherwise the eighths
     * that do, rounded up. */
    char cells[MAP_MAX_CELLS + 1];
} DifferenceMap;

/* A second pass, over a tensor that is known to differ. */
DifferenceMap compare_map(const Tensor *tensor, const void *got, const void *want, bool by_bits,
                          int threads);

/* What is wrong with wanted values as a test, whatever the kernel does. */
typedef struct {
    int64_t first_nan; /* or -1 */
    bool zeros_pass;   /* they are not all zero, yet all zeros would match them */
} Weakness;

Weakness compare_find_weakness(const Tensor *tensor, const void *want, int threads);
