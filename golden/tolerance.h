/* How far each element of an output may be from its wanted value. compare.c applies the bounds
 * that are worked out here, and a failure's report quotes them. docs/goldens.md states the rule.
 *
 * A rounding error is proportional to the terms that were added up, not to their sum. So a default
 * bound has one part proportional to the element itself, and one proportional to the size of the
 * wanted values around it, which is an estimate of the size of the terms. The second part is slower
 * to compute, so it is computed only where the first is not enough. */
#pragma once

#include "golden/case.h"

/* One output's wanted values, with everything else that its bounds depend on. Fill in the first
 * group of fields, leave the rest zero, and clear it after use. Threads may share it. */
typedef struct {
    const Tensor *tensor;
    const char *want;
    const char *initial; /* what the kernels start from, or NULL if that is poison */
    const Case *c;       /* with `tensor_file`, gives the inputs; or NULL */
    void *tensor_file;

    gsize has_looked_for_sums;
    double *term_sizes; /* see sums_find */
    int64_t elements_per_sum;
} Tolerance;

Tolerance tolerance_of(const Case *c, void *tensor_file, guint tensor_index);
void tolerance_clear(Tolerance *tolerance);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Tolerance, tolerance_clear)

/* The part of a bound that does not depend on other elements, and so the least that the bound can
 * be: `atol + rtol * |want|`. If `stored_rtol` is not zero, the output's change is checked too, and
 * this part is at most `atol + rtol * |want - initial| + stored_rtol * |want|`. */
typedef struct {
    double rtol, atol, stored_rtol;
} LeastBound;

LeastBound tolerance_least(const Tolerance *tolerance);

/* Sizes are measured in tiles of the tensor, seen as a matrix. The last tile on each side also
 * takes what is left over, so that no tile is too small a sample. */
enum { TILE_ROWS = 32, TILE_COLUMNS = 64, TILE_MAX_ELEMENTS = 4 * TILE_ROWS * TILE_COLUMNS };

typedef struct {
    int64_t height, width; /* of the matrix */
    int64_t down, across;  /* tiles */
} Tiling;

Tiling tolerance_tiling(const Tensor *tensor);
int64_t tiling_find(const Tiling *tiling, int64_t row, int64_t column);

/* One tile's values and bounds, row by row. It is too large for the stack. */
typedef struct {
    int64_t first; /* the index in the tensor of its first element */
    int rows, columns;
    double most_atol; /* caps the part of a bound that comes from the values around it */
    double want[TILE_MAX_ELEMENTS], change[TILE_MAX_ELEMENTS], bound[TILE_MAX_ELEMENTS];
    double want_size[TILE_MAX_ELEMENTS], change_size[TILE_MAX_ELEMENTS];
    double room[TILE_MAX_ELEMENTS];
} Tile;

void tolerance_fill_tile(const Tolerance *tolerance, const Tiling *tiling, int64_t number,
                         Tile *tile);

/* An alternative bound, for an element that is outside the bound from its tile. It comes from the
 * size of the terms if the output is a plain sum of the inputs, and is zero otherwise. The first
 * call reads the inputs. */
double tolerance_of_sum(Tolerance *tolerance, int64_t index);

/* Returns one element's bound. Unless `reason` is NULL, it gets the formula, for the report. */
double tolerance_explain(Tolerance *tolerance, int64_t index, char **reason);
