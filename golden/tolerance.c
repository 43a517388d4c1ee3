#include "golden/tolerance.h"

#include "golden/sizes.h"
#include "golden/sums.h"
#include "golden/tensor_file.h"
#include "golden/vector.h"

#include <float.h>
#include <math.h>

/* The coefficients of one dtype's default bound. tests/tolerance/study.py checks that correct
 * kernels pass under them, and that wrong ones fail. */
typedef struct {
    double rtol;        /* times the element's size */
    double share;       /* times the size of the values around it */
    double stored_rtol; /* what rounding a result to this dtype a few times may cost */
    double underflow;   /* a GPU may flush f32 and bf16 subnormals to zero */
} Defaults;

/* Tensor cores truncate as they accumulate, which on an H100 takes 2.4e-5 off an f32 sum of 16,384
 * positive products. No GPU adds in fp8, so sums that end as fp8 get the share of bf16. */
static const Defaults DEFAULTS[] = {
    [DTYPE_F64] = {1e-10, 1e-10, 2e-15, DBL_MIN},  [DTYPE_F32] = {5e-5, 1e-4, 1e-6, FLT_MIN},
    [DTYPE_F16] = {2e-3, 5e-3, 2e-3, 0x1p-23},     [DTYPE_BF16] = {1.6e-2, 4e-2, 1.6e-2, FLT_MIN},
    [DTYPE_F8E4M3] = {0.125, 4e-2, 0.125, 0x1p-9}, [DTYPE_F8E5M2] = {0.25, 4e-2, 0.25, 0x1p-16},
};

/* The coarser of the tensor's dtype and its `precision`. */
static DType arithmetic_of(const Tensor *tensor)
{
    g_assert(dtype_info(tensor->dtype)->is_float && dtype_info(tensor->precision)->is_float);
    return DEFAULTS[tensor->precision].rtol > DEFAULTS[tensor->dtype].rtol ? tensor->precision
                                                                           : tensor->dtype;
}

Tolerance tolerance_of(const Case *c, void *tensor_file, guint tensor_index)
{
    const Tensor *tensor = case_tensor(c, tensor_index);
    TensorFileEntry entry = tensor_file_entry(c, tensor_file, tensor_index);
    return (Tolerance){tensor, entry.want, tensor->init.kind == INIT_POISON ? NULL : entry.initial,
                       c, tensor_file};
}

void tolerance_clear(Tolerance *tolerance)
{
    g_clear_pointer(&tolerance->term_sizes, g_free);
}

LeastBound tolerance_least(const Tolerance *tolerance)
{
    const Tensor *tensor = tolerance->tensor;
    if (tensor->rule == TOLERANCE_STATED)
        return (LeastBound){tensor->rtol, tensor->atol};
    const Defaults *stored = &DEFAULTS[tensor->dtype];
    if (tensor->rule == TOLERANCE_STATED_RTOL)
        return (LeastBound){tensor->rtol, MIN(stored->underflow, tensor->atol)};
    return (LeastBound){DEFAULTS[arithmetic_of(tensor)].rtol, stored->underflow,
                        tolerance->initial ? stored->stored_rtol : 0};
}

Tiling tolerance_tiling(const Tensor *tensor)
{
    int64_t width = tensor_width(tensor), height = tensor_count(tensor) / width;
    return (Tiling){height, width, MAX(height / TILE_ROWS, 1), MAX(width / TILE_COLUMNS, 1)};
}

int64_t tiling_find(const Tiling *tiling, int64_t row, int64_t column)
{
    return MIN(row / TILE_ROWS, tiling->down - 1) * tiling->across +
           MIN(column / TILE_COLUMNS, tiling->across - 1);
}

static void read_tile(DType dtype, const char *elements, int64_t width, const Tile *tile,
                      double *to)
{
    size_t size = dtype_info(dtype)->size;
    for (int64_t row = 0; row < tile->rows; row++)
        dtype_to_doubles(dtype, elements + (tile->first + row * width) * size,
                         to + row * tile->columns, tile->columns);
}

VECTOR_INLINE double bound_by_value(LeastBound least, double share, const Tile *tile, int i)
{
    return least.rtol * fabs(tile->want[i]) +
           MIN(least.atol + share * tile->want_size[i], tile->most_atol);
}

VECTOR_INLINE double bound_by_change(LeastBound least, double share, const Tile *tile, int i)
{
    return least.rtol * fabs(tile->change[i]) + share * tile->change_size[i] +
           least.stored_rtol * fabs(tile->want[i]) + least.atol;
}

/* When only `rtol` is stated, the dtype's fixed `atol` caps the absolute part of the bound. */
static double most_atol_of(const Tensor *tensor)
{
    return tensor->rule == TOLERANCE_STATED_RTOL ? tensor->atol : INFINITY;
}

VECTORISED static void fill_bounds(LeastBound least, double share, Tile *tile)
{
    int count = tile->rows * tile->columns;
    for (int i = 0; i < count; i++)
        tile->bound[i] = bound_by_value(least, share, tile, i);
    if (least.stored_rtol == 0)
        return;
    for (int i = 0; i < count; i++) {
        tile->change[i] = tile->want[i] - tile->change[i];
        /* A tiny change can round a large value to the next representable one, which would look
         * like a change of a whole step. So the cost of rounding is taken off. */
        double beyond_rounding = fabs(tile->change[i]) - least.stored_rtol * fabs(tile->want[i]);
        tile->change_size[i] = MAX(beyond_rounding, 0);
    }
    sizes_measure(tile->change_size, tile->rows, tile->columns, tile->room, tile->change_size);
    /* The change is NaN if the tensor started as NaN, and the bound by value then stays. */
    for (int i = 0; i < count; i++)
        tile->bound[i] = MIN(bound_by_change(least, share, tile, i), tile->bound[i]);
}

void tolerance_fill_tile(const Tolerance *tolerance, const Tiling *tiling, int64_t number,
                         Tile *tile)
{
    const Tensor *tensor = tolerance->tensor;
    g_assert(tensor->rule != TOLERANCE_STATED);
    int64_t down = number / tiling->across, across = number % tiling->across;
    int64_t top = down * TILE_ROWS, left = across * TILE_COLUMNS;
    tile->first = top * tiling->width + left;
    tile->rows = down == tiling->down - 1 ? (int)(tiling->height - top) : TILE_ROWS;
    tile->columns = across == tiling->across - 1 ? (int)(tiling->width - left) : TILE_COLUMNS;
    LeastBound least = tolerance_least(tolerance);
    read_tile(tensor->dtype, tolerance->want, tiling->width, tile, tile->want);
    if (least.stored_rtol != 0)
        read_tile(tensor->dtype, tolerance->initial, tiling->width, tile, tile->change);
    sizes_measure(tile->want, tile->rows, tile->columns, tile->room, tile->want_size);
    tile->most_atol = most_atol_of(tensor);
    if (sizes_are_mixed(tile->want, tile->want_size, tile->rows * tile->columns))
        tile->most_atol = MIN(tile->most_atol, dtype_info(arithmetic_of(tensor))->atol);
    fill_bounds(least, DEFAULTS[arithmetic_of(tensor)].share, tile);
}

/* Narrow floats are summed in f32, unless `precision` says otherwise. */
static double share_of_terms(const Tensor *tensor)
{
    return MAX(DEFAULTS[tensor->dtype == DTYPE_F64 ? DTYPE_F64 : DTYPE_F32].share,
               DEFAULTS[tensor->precision].share);
}

double tolerance_of_sum(Tolerance *tolerance, int64_t index)
{
    const Tensor *tensor = tolerance->tensor;
    if (!tolerance->c)
        return 0;
    if (g_once_init_enter(&tolerance->has_looked_for_sums)) {
        tolerance->term_sizes =
            sums_find(tolerance->c, tolerance->tensor_file, tensor, tolerance->want,
                      DEFAULTS[tensor->dtype].rtol, &tolerance->elements_per_sum);
        g_once_init_leave(&tolerance->has_looked_for_sums, 1);
    }
    if (!tolerance->term_sizes)
        return 0;
    return MIN(share_of_terms(tensor) * tolerance->term_sizes[index / tolerance->elements_per_sum],
               most_atol_of(tensor));
}

static char *explain_tile(const Tolerance *tolerance, const Tile *tile, int i)
{
    const Tensor *tensor = tolerance->tensor;
    LeastBound least = tolerance_least(tolerance);
    double share = DEFAULTS[arithmetic_of(tensor)].share;
    if (tensor->rule == TOLERANCE_STATED_RTOL)
        return g_strdup_printf("rtol %g * |wanted| + the lesser of %g and %g * %.3g, the size of "
                               "the wanted values around it",
                               least.rtol, tensor->atol, share, tile->want_size[i]);
    const char *dtype = dtype_info(arithmetic_of(tensor))->name;
    if (tile->bound[i] < bound_by_value(least, share, tile, i))
        return g_strdup_printf("the default for a change in %s: %g * |the wanted change, %.3g| + "
                               "%g * %.3g, the size of the changes around it, + %g * |wanted|",
                               dtype, least.rtol, tile->change[i], share, tile->change_size[i],
                               least.stored_rtol);
    if (tile->most_atol < share * tile->want_size[i])
        return g_strdup_printf("the default for %s among values of many scales: %g * |wanted| + %g",
                               dtype, least.rtol, tile->most_atol);
    return g_strdup_printf(
        "the default for %s: %g * |wanted| + %g * %.3g, the size of the wanted values around it",
        dtype, least.rtol, share, tile->want_size[i]);
}

double tolerance_explain(Tolerance *tolerance, int64_t index, char **reason)
{
    const Tensor *tensor = tolerance->tensor;
    g_autofree char *words = NULL;
    double bound = 0;
    if (tensor->rule == TOLERANCE_STATED) {
        dtype_to_doubles(tensor->dtype, tolerance->want + index * dtype_info(tensor->dtype)->size,
                         &bound, 1);
        bound = tensor->atol + tensor->rtol * fabs(bound);
        words = g_strdup_printf("atol %g + rtol %g * |wanted|", tensor->atol, tensor->rtol);
    } else {
        Tiling tiling = tolerance_tiling(tensor);
        int64_t width = tiling.width;
        g_autofree Tile *tile = g_new0(Tile, 1);
        tolerance_fill_tile(tolerance, &tiling, tiling_find(&tiling, index / width, index % width),
                            tile);
        int i =
            (int)((index - tile->first) / width * tile->columns + (index - tile->first) % width);
        double of_sum = tolerance_of_sum(tolerance, index);
        bound = MAX(of_sum, tile->bound[i]);
        words = of_sum > tile->bound[i]
                    ? g_strdup_printf("the default for a sum: %g * %.3g, the norm of its terms",
                                      share_of_terms(tensor), of_sum / share_of_terms(tensor))
                    : explain_tile(tolerance, tile, i);
    }
    if (reason)
        *reason = g_steal_pointer(&words);
    return bound;
}
