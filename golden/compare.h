/* Compares a kernel's outputs with the golden's, which are called the wanted values. The runner
 * calls this after each kernel test. It also finds wanted values that would make a useless test. */
#pragma once

#include "golden/tolerance.h"

/* The result of comparing one tensor, from which the message of a mismatch is made. */
typedef struct {
    int64_t count;        /* elements that differ */
    int64_t first, worst; /* indices */
    double worst_error;   /* infinite for a NaN */
    /* Each fp8 element is within its bound, but too many are off by one step for that to be
     * rounding. The fields above then describe those. */
    bool is_drift;
} Difference;

/* An element matches when it is within its bound (see tolerance.h), or both are the same infinity.
 * A NaN matches nothing. If `tolerance` has no wanted values, an element matches when it has kept
 * its initial bits. */
Difference compare_values(Tolerance *tolerance, const void *got, int threads);

/* The same for the `count` elements from `first` on, which are all that `got` holds. Each element
 * has the bound that it has in the whole tensor. `first` is a multiple of VECTOR_CHUNK. */
Difference compare_part(Tolerance *tolerance, const void *got, int64_t first, int64_t count,
                        int threads);

/* An element matches when its bits are the same. */
Difference compare_bits(const Tensor *tensor, const void *got, const void *want, int threads);

enum { MAP_MAX_ROWS = 32, MAP_MAX_COLUMNS = 128, MAP_MAX_CELLS = 1024 };

/* A coarse picture of where the differences lie, for the HTML report. The tensor is seen as a
 * matrix, whose columns are its last axis that is longer than 1. A cell's sides are powers of two,
 * so that its edges line up with those of a kernel's tiles. */
typedef struct {
    int64_t height, width; /* of the matrix */
    int64_t cell_height, cell_width;
    int rows, columns;
    /* Row by row: '0' where nothing differs, '9' where everything does, and otherwise the eighths
     * that do, rounded up. */
    char cells[MAP_MAX_CELLS + 1];
} DifferenceMap;

/* Maps the differences of a tensor that is known to differ. This reads the tensor again. */
DifferenceMap compare_map(Tolerance *tolerance, const void *got, int threads);

/* The ways in which wanted values can make a useless test, whatever the kernel does. */
typedef struct {
    int64_t first_nan; /* or -1 */
    bool zeros_pass;   /* they are not all zero, yet all zeros would match them */
    bool all_infinite;
    bool any_nonzero;
} Weakness;

Weakness compare_find_weakness(const Tolerance *tolerance, int threads);
