/* Estimates, for each element of a tile, how large the values around it typically are. tolerance.c
 * scales the default tolerances by these estimates, which it calls sizes. */
#pragma once

#include <stdbool.h>

/* `values` and `sizes` have `rows * columns` elements, and may be one array. `room` is
 * scratch space for TILE_MAX_ELEMENTS.
 *
 * A size is the product of a factor for the row and one for the column, so that a small row or
 * column keeps a small size beside large ones. It is a mean of magnitudes that leaves out zeros,
 * infinities, outliers and the tile's largest magnitude, which may be a mask's fill value. The
 * tile's least magnitude is taken off first: values that all lie far from zero have not cancelled,
 * and a bound in proportion to each is enough for them. */
void sizes_measure(const double *values, int rows, int columns, double *room, double *sizes);

/* Whether far more values are tiny, relative to their sizes, than cancellation would explain. The
 * tile then spans many orders of magnitude, as exponentials do, and its sizes are too large for the
 * small values. */
bool sizes_are_mixed(const double *values, const double *sizes, int count);
