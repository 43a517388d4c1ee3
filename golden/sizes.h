/* Estimates, for each element of a tile, how large the values around it typically are. Default
 * tolerances are in proportion to that (see tolerance.h). */
#pragma once

#include <stdbool.h>

/* `values` and `sizes` have `rows * columns` elements, and may be one array. `room` has
 * TILE_MAX_ELEMENTS.
 *
 * A size is the product of a factor for the row and one for the column, so that a small row or
 * column keeps a small size beside large ones. It is a mean of magnitudes that leaves out zeros,
 * infinities, outliers and the tile's largest magnitude, which may be a mask's fill value. The
 * tile's least magnitude is taken off first: values that all lie far from zero have not cancelled,
 * and a bound in proportion to each is enough for them. */
void sizes_measure(const double *values, int rows, int columns, double *room, double *sizes);

/* True if far more values are tiny beside their sizes than cancellation would leave. The tile then
 * holds values of many scales, as exponentials are, and its sizes say little of the small ones. */
bool sizes_are_mixed(const double *values, const double *sizes, int count);
