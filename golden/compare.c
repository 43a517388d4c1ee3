#include "golden/compare.h"

#include "golden/parallel.h"
#include "golden/vector.h"

#include <float.h>
#include <math.h>

#ifdef __FAST_MATH__
#error "fast math would let NaN through the comparison"
#endif

typedef struct {
    const Tensor *tensor;
    const char *got, *want;
    bool by_bits;
    GMutex lock;
    Difference difference;
    const DifferenceMap *map; /* or NULL */
    int64_t *counts;          /* for each of its cells */
    int64_t first_nan;
    bool any_nonzero, any_beyond_zero;
} Scan;

/* Written so that each test is false for a NaN. An infinite `want` makes the bound infinite too,
 * hence the test of the error against DBL_MAX. */
VECTOR_INLINE bool matches(double got, double want, double rtol, double atol)
{
    double error = fabs(got - want);
    return (got == want) | ((error <= atol + rtol * fabs(want)) & (error <= DBL_MAX));
}

VECTORISED static int64_t count_matches(const double *got, const double *want, int64_t count,
                                        double rtol, double atol)
{
    int64_t matched = 0;
    for (int64_t i = 0; i < count; i++)
        matched += matches(got[i], want[i], rtol, atol);
    return matched;
}

/* The elements themselves if they are doubles, or else a copy in `room`. */
static const double *as_doubles(DType dtype, const void *elements, int64_t count, double *room)
{
    if (dtype == DTYPE_F64)
        return elements;
    dtype_to_doubles(dtype, elements, room, count);
    return room;
}

/* Ties go to the lower index, so that the result does not depend on the order of the threads. */
static void merge(Difference *total, Difference part)
{
    if (!part.count)
        return;
    if (!total->count || part.worst_error > total->worst_error ||
        (part.worst_error == total->worst_error && part.worst < total->worst)) {
        total->worst = part.worst;
        total->worst_error = part.worst_error;
    }
    total->first = total->count ? MIN(total->first, part.first) : part.first;
    total->count += part.count;
}

static int64_t cell_of(const DifferenceMap *map, int64_t index)
{
    return (index / map->width >> __builtin_ctzll(map->cell_height)) * map->columns +
           (index % map->width >> __builtin_ctzll(map->cell_width));
}

static void compare_chunk(const Scan *scan, int64_t first, int64_t count, Difference *difference,
                          int64_t *counts)
{
    const Tensor *tensor = scan->tensor;
    size_t size = dtype_info(tensor->dtype)->size;
    const char *got_bytes = scan->got + first * size, *want_bytes = scan->want + first * size;
    if (scan->by_bits && memcmp(got_bytes, want_bytes, (size_t)count * size) == 0)
        return;
    double room[2][VECTOR_CHUNK];
    const double *got = as_doubles(tensor->dtype, got_bytes, count, room[0]);
    const double *want = as_doubles(tensor->dtype, want_bytes, count, room[1]);
    if (!scan->by_bits && count_matches(got, want, count, tensor->rtol, tensor->atol) == count)
        return;
    for (int64_t i = 0; i < count; i++) {
        if (scan->by_bits ? memcmp(got_bytes + i * size, want_bytes + i * size, size) == 0
                          : matches(got[i], want[i], tensor->rtol, tensor->atol))
            continue;
        double error = fabs(got[i] - want[i]);
        if (scan->map)
            counts[cell_of(scan->map, first + i)]++;
        else
            merge(difference,
                  (Difference){1, first + i, first + i, isnan(error) ? INFINITY : error});
    }
}

static void compare_range(int64_t begin, int64_t end, void *data)
{
    Scan *scan = data;
    Difference difference = {0};
    int64_t counts[MAP_MAX_CELLS] = {0};
    for (int64_t first = begin; first < end; first += VECTOR_CHUNK)
        compare_chunk(scan, first, MIN(VECTOR_CHUNK, end - first), &difference, counts);
    g_mutex_lock(&scan->lock);
    merge(&scan->difference, difference);
    for (int i = 0; scan->map && i < MAP_MAX_CELLS; i++)
        scan->counts[i] += counts[i];
    g_mutex_unlock(&scan->lock);
}

Difference compare_bits(const Tensor *tensor, const void *got, const void *want, int threads)
{
    Scan scan = {.tensor = tensor, .got = got, .want = want, .by_bits = true};
    parallel_for(tensor_count(tensor), threads, compare_range, &scan);
    return scan.difference;
}

/* Doubles cannot tell large 64-bit integers apart. */
static bool needs_bits(const Tensor *tensor)
{
    return !dtype_info(tensor->dtype)->is_float && tensor->rtol == 0 && tensor->atol == 0;
}

Difference compare_values(const Tensor *tensor, const void *got, const void *want, int threads)
{
    if (needs_bits(tensor))
        return compare_bits(tensor, got, want, threads);
    Scan scan = {.tensor = tensor, .got = got, .want = want};
    parallel_for(tensor_count(tensor), threads, compare_range, &scan);
    return scan.difference;
}

/* Cuts a side into at most `most` cells, and returns their number. */
static int divide(int64_t length, int most, int64_t *cell)
{
    for (*cell = 1; (length - 1) / *cell >= most;)
        *cell *= 2;
    return (int)((length - 1) / *cell) + 1;
}

DifferenceMap compare_map(const Tensor *tensor, const void *got, const void *want, bool by_bits,
                          int threads)
{
    DifferenceMap map = {.width = 1};
    for (int axis = 0; axis < tensor->rank; axis++)
        map.width = tensor->shape[axis] > 1 ? tensor->shape[axis] : map.width;
    map.height = tensor_count(tensor) / map.width;
    map.rows = divide(map.height, MAP_MAX_ROWS, &map.cell_height);
    map.columns =
        divide(map.width, MIN(MAP_MAX_COLUMNS, MAP_MAX_CELLS / map.rows), &map.cell_width);

    int64_t counts[MAP_MAX_CELLS] = {0};
    Scan scan = {.tensor = tensor,
                 .got = got,
                 .want = want,
                 .by_bits = by_bits || needs_bits(tensor),
                 .map = &map,
                 .counts = counts};
    parallel_for(tensor_count(tensor), threads, compare_range, &scan);
    for (int i = 0; i < map.rows * map.columns; i++) {
        int64_t size = MIN(map.cell_height, map.height - i / map.columns * map.cell_height) *
                       MIN(map.cell_width, map.width - i % map.columns * map.cell_width);
        map.cells[i] = (char)('0' + (counts[i] == size ? 9 : (counts[i] * 8 + size - 1) / size));
    }
    return map;
}

static void weakness_range(int64_t begin, int64_t end, void *data)
{
    static const double ZEROS[VECTOR_CHUNK];
    Scan *scan = data;
    const Tensor *tensor = scan->tensor;
    size_t size = dtype_info(tensor->dtype)->size;
    int64_t first_nan = INT64_MAX;
    bool nonzero = false, beyond_zero = false;
    for (int64_t first = begin; first < end; first += VECTOR_CHUNK) {
        int64_t count = MIN(VECTOR_CHUNK, end - first);
        double room[VECTOR_CHUNK];
        const double *want = as_doubles(tensor->dtype, scan->want + first * size, count, room);
        nonzero = nonzero || count_matches(ZEROS, want, count, 0, 0) < count;
        beyond_zero =
            beyond_zero || count_matches(ZEROS, want, count, tensor->rtol, tensor->atol) < count;
        bool has_nan = count_matches(want, want, count, 0, 0) < count;
        for (int64_t i = 0; has_nan && i < count; i++)
            if (isnan(want[i]))
                first_nan = MIN(first_nan, first + i);
    }
    g_mutex_lock(&scan->lock);
    scan->first_nan = MIN(scan->first_nan, first_nan);
    scan->any_nonzero |= nonzero;
    scan->any_beyond_zero |= beyond_zero;
    g_mutex_unlock(&scan->lock);
}

Weakness compare_find_weakness(const Tensor *tensor, const void *want, int threads)
{
    Scan scan = {.tensor = tensor, .want = want, .first_nan = INT64_MAX};
    parallel_for(tensor_count(tensor), threads, weakness_range, &scan);
    return (Weakness){.first_nan = scan.first_nan == INT64_MAX ? -1 : scan.first_nan,
                      .zeros_pass = scan.any_nonzero && !scan.any_beyond_zero};
}
