#include "golden/compare.h"

#include "golden/parallel.h"
#include "golden/vector.h"

#include <float.h>
#include <math.h>
#include <stdatomic.h>

#ifdef __FAST_MATH__
#error "fast math would let NaN through the comparison"
#endif

/* The state of one comparison, which its threads share. A first pass reads the elements in order
 * and checks each against its LeastBound. Under a stated tolerance that is the whole bound.
 * Otherwise the pass only marks as doubtful the tiles in which an element exceeds it, and a second
 * pass computes the full bounds of those tiles. */
typedef struct {
    const Tensor *tensor;
    Tolerance *tolerance; /* NULL to compare bits */
    LeastBound least;
    const char *got, *want; /* `got` begins with element `first`, and `want` with element 0 */
    int64_t first, count;
    Tiling tiling;
    atomic_bool *is_doubtful; /* for each tile; NULL under a stated tolerance */
    const DifferenceMap *map; /* or NULL */
    GMutex lock;              /* guards the fields below */
    Difference difference;
    int64_t *counts;              /* for each of the map's cells */
    int64_t first_tile, end_tile; /* the doubtful tiles lie between these */
    int64_t first_nan;
    bool any_nonzero, any_beyond_zero, any_finite;
} Scan;

/* What one thread has found in one range. */
typedef struct {
    Difference difference;
    int64_t counts[MAP_MAX_CELLS];
    int64_t first_tile, end_tile;
} Findings;

/* Written so that each test is false for a NaN. An infinite `want` makes the bound infinite too,
 * hence the test of the error against DBL_MAX. */
VECTOR_INLINE bool is_within(double got, double want, double bound)
{
    double error = fabs(got - want);
    return (got == want) | ((error <= bound) & (error <= DBL_MAX));
}

VECTOR_INLINE bool matches(double got, double want, double rtol, double atol)
{
    return is_within(got, want, atol + rtol * fabs(want));
}

VECTOR_INLINE bool change_matches(double got, double want, double initial, LeastBound least)
{
    double by_value = least.rtol * fabs(want);
    double by_change = least.rtol * fabs(want - initial) + least.stored_rtol * fabs(want);
    return is_within(got, want, least.atol + MIN(by_change, by_value));
}

VECTORISED static int64_t count_matches(const double *got, const double *want, int64_t count,
                                        double rtol, double atol)
{
    int64_t matched = 0;
    for (int64_t i = 0; i < count; i++)
        matched += matches(got[i], want[i], rtol, atol);
    return matched;
}

/* `initial` is NULL unless the output's change from its initial values is checked too. */
VECTORISED static int64_t count_least_matches(const double *got, const double *want,
                                              const double *initial, int64_t count,
                                              LeastBound least)
{
    if (!initial)
        return count_matches(got, want, count, least.rtol, least.atol);
    int64_t matched = 0;
    for (int64_t i = 0; i < count; i++)
        matched += change_matches(got[i], want[i], initial[i], least);
    return matched;
}

VECTORISED static int64_t count_within(const double *got, const double *want, const double *bounds,
                                       int64_t count)
{
    int64_t matched = 0;
    for (int64_t i = 0; i < count; i++)
        matched += is_within(got[i], want[i], bounds[i]);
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

static void note_difference(const Scan *scan, Findings *findings, int64_t index, double got,
                            double want)
{
    double error = fabs(got - want);
    if (scan->map)
        findings->counts[cell_of(scan->map, index)]++;
    merge(&findings->difference, (Difference){1, index, index, isnan(error) ? INFINITY : error});
}

static void hand_in(Scan *scan, const Findings *findings)
{
    g_mutex_lock(&scan->lock);
    merge(&scan->difference, findings->difference);
    for (int i = 0; scan->map && i < MAP_MAX_CELLS; i++)
        scan->counts[i] += findings->counts[i];
    if (findings->end_tile) {
        scan->first_tile = MIN(scan->first_tile, findings->first_tile);
        scan->end_tile = MAX(scan->end_tile, findings->end_tile);
    }
    g_mutex_unlock(&scan->lock);
}

/* Marks the tiles in which one of a chunk's elements is outside its least bound. */
static void mark_tiles(const Scan *scan, Findings *findings, int64_t first, int64_t count,
                       const double *got, const double *want, const double *initial)
{
    const Tiling *tiling = &scan->tiling;
    int64_t row = first / tiling->width, column = first % tiling->width;
    for (int64_t i = 0, run; i < count; i += run) {
        run = MIN(MIN(TILE_COLUMNS - column % TILE_COLUMNS, tiling->width - column), count - i);
        int64_t tile = tiling_find(tiling, row, column);
        if (!atomic_load_explicit(&scan->is_doubtful[tile], memory_order_relaxed) &&
            count_least_matches(got + i, want + i, initial ? initial + i : NULL, run, scan->least) <
                run) {
            atomic_store_explicit(&scan->is_doubtful[tile], true, memory_order_relaxed);
            findings->first_tile = MIN(findings->first_tile, tile);
            findings->end_tile = MAX(findings->end_tile, tile + 1);
        }
        column += run;
        row += column == tiling->width;
        column = column == tiling->width ? 0 : column;
    }
}

static void compare_chunk(const Scan *scan, int64_t first, int64_t count, Findings *findings)
{
    DType dtype = scan->tensor->dtype;
    size_t size = dtype_info(dtype)->size;
    const char *got_bytes = scan->got + (first - scan->first) * size;
    const char *want_bytes = scan->want + first * size;
    if (!scan->tolerance && memcmp(got_bytes, want_bytes, (size_t)count * size) == 0)
        return;
    double room[3][VECTOR_CHUNK];
    const double *got = as_doubles(dtype, got_bytes, count, room[0]);
    const double *want = as_doubles(dtype, want_bytes, count, room[1]);
    if (!scan->tolerance) {
        for (int64_t i = 0; i < count; i++)
            if (memcmp(got_bytes + i * size, want_bytes + i * size, size) != 0)
                note_difference(scan, findings, first + i, got[i], want[i]);
        return;
    }
    LeastBound least = scan->least;
    const double *initial =
        least.stored_rtol == 0
            ? NULL
            : as_doubles(dtype, scan->tolerance->initial + first * size, count, room[2]);
    if (count_least_matches(got, want, initial, count, least) == count)
        return;
    if (scan->is_doubtful) {
        mark_tiles(scan, findings, first, count, got, want, initial);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        if (!matches(got[i], want[i], least.rtol, least.atol))
            note_difference(scan, findings, first + i, got[i], want[i]);
}

static void compare_range(int64_t begin, int64_t end, void *data)
{
    Scan *scan = data;
    Findings findings = {.first_tile = INT64_MAX};
    for (int64_t at = begin; at < end; at += VECTOR_CHUNK)
        compare_chunk(scan, scan->first + at, MIN(VECTOR_CHUNK, end - at), &findings);
    hand_in(scan, &findings);
}

/* A tile may reach outside the part that is being compared. */
static void compare_tile(const Scan *scan, const Tile *tile, Findings *findings)
{
    DType dtype = scan->tensor->dtype;
    for (int64_t row = 0; row < tile->rows; row++) {
        int64_t start = tile->first + row * scan->tiling.width, first = MAX(start, scan->first);
        int64_t count = MIN(start + tile->columns, scan->first + scan->count) - first;
        if (count <= 0)
            continue;
        int64_t at = row * tile->columns + first - start;
        double room[2 * TILE_COLUMNS];
        const double *want = tile->want + at, *bounds = tile->bound + at;
        const double *got = as_doubles(
            dtype, scan->got + (first - scan->first) * dtype_info(dtype)->size, count, room);
        if (count_within(got, want, bounds, count) == count)
            continue;
        for (int64_t i = 0; i < count; i++)
            if (!is_within(got[i], want[i], bounds[i]) &&
                !is_within(got[i], want[i], tolerance_of_sum(scan->tolerance, first + i)))
                note_difference(scan, findings, first + i, got[i], want[i]);
    }
}

typedef struct {
    Scan *scan;
    int64_t first_tile;
} TilePass;

static void compare_tiles(int64_t begin, int64_t end, void *data)
{
    const TilePass *pass = data;
    Scan *scan = pass->scan;
    Findings findings = {0};
    g_autofree Tile *tile = NULL;
    for (int64_t number = pass->first_tile + begin; number < pass->first_tile + end; number++) {
        if (!atomic_load_explicit(&scan->is_doubtful[number], memory_order_relaxed))
            continue;
        tile = tile ? tile : g_new(Tile, 1);
        tolerance_fill_tile(scan->tolerance, &scan->tiling, number, tile);
        compare_tile(scan, tile, &findings);
    }
    hand_in(scan, &findings);
}

/* One step of fp8 is 6% to 25% of a value, so a result that is 10% too large can be within a step
 * everywhere. But rounding errors move few elements to the next step, and a wrong scale moves most.
 * This is true if over a third of enough elements that are not zero have moved. */
VECTORISED static bool has_drifted(const uint8_t *got, const uint8_t *want, int count)
{
    enum { LEAST_SAMPLES = 96, MAGNITUDE = 0x7f };
    uint16_t nonzero = 0, moved = 0;
    for (int i = 0; i < count; i++) {
        uint8_t is_nonzero = (want[i] & MAGNITUDE) != 0;
        nonzero += is_nonzero;
        moved += is_nonzero & (got[i] != want[i]);
    }
    return nonzero >= LEAST_SAMPLES && 3 * moved > nonzero;
}

static void drift_range(int64_t begin, int64_t end, void *data)
{
    Scan *scan = data;
    Findings findings = {0};
    for (int64_t at = begin; at < end; at += VECTOR_CHUNK) {
        int count = (int)MIN(VECTOR_CHUNK, end - at);
        if (has_drifted((const uint8_t *)scan->got + at,
                        (const uint8_t *)scan->want + scan->first + at, count))
            compare_chunk(scan, scan->first + at, count, &findings);
    }
    hand_in(scan, &findings);
}

/* Exact integers are compared by their bits, since doubles cannot tell large 64-bit ones apart. */
static bool needs_bits(const Tensor *tensor)
{
    return !dtype_info(tensor->dtype)->is_float && tensor->rtol == 0 && tensor->atol == 0;
}

static Difference run_scan(Scan *scan, Tolerance *tolerance, int threads)
{
    enum { ELEMENTS_PER_RANGE = 256 * VECTOR_CHUNK };
    const Tensor *tensor = scan->tensor = tolerance->tensor;
    scan->want = tolerance->want ? tolerance->want : tolerance->initial;
    scan->tolerance = tolerance->want && !needs_bits(tensor) ? tolerance : NULL;
    scan->least = tolerance_least(tolerance);
    if (!scan->tolerance || tensor->rule == TOLERANCE_STATED || !scan->count) {
        parallel_for(scan->count, threads, compare_range, scan);
        return scan->difference;
    }
    scan->tiling = tolerance_tiling(tensor);
    int64_t tiles = scan->tiling.down * scan->tiling.across;
    scan->is_doubtful = g_new0(atomic_bool, tiles);
    scan->first_tile = tiles;
    parallel_for(scan->count, threads, compare_range, scan);
    parallel_ranges(scan->end_tile - scan->first_tile,
                    ELEMENTS_PER_RANGE / (tensor_count(tensor) / tiles), threads, compare_tiles,
                    &(TilePass){scan, scan->first_tile});
    g_free(g_steal_pointer(&scan->is_doubtful));
    if (scan->difference.count || tensor->rule != TOLERANCE_DEFAULT ||
        dtype_info(tensor->dtype)->size > 1)
        return scan->difference;
    scan->least = (LeastBound){0};
    parallel_for(scan->count, threads, drift_range, scan);
    scan->difference.is_drift = scan->difference.count > 0;
    return scan->difference;
}

Difference compare_part(Tolerance *tolerance, const void *got, int64_t first, int64_t count,
                        int threads)
{
    g_assert(first % VECTOR_CHUNK == 0 && first + count <= tensor_count(tolerance->tensor));
    return run_scan(&(Scan){.got = got, .first = first, .count = count}, tolerance, threads);
}

Difference compare_values(Tolerance *tolerance, const void *got, int threads)
{
    return compare_part(tolerance, got, 0, tensor_count(tolerance->tensor), threads);
}

Difference compare_bits(const Tensor *tensor, const void *got, const void *want, int threads)
{
    return compare_values(&(Tolerance){.tensor = tensor, .initial = want}, got, threads);
}

/* Cuts a side into at most `most` cells, and returns their number. */
static int divide(int64_t length, int most, int64_t *cell)
{
    for (*cell = 1; (length - 1) / *cell >= most;)
        *cell *= 2;
    return (int)((length - 1) / *cell) + 1;
}

DifferenceMap compare_map(Tolerance *tolerance, const void *got, int threads)
{
    const Tensor *tensor = tolerance->tensor;
    DifferenceMap map = {.width = tensor_width(tensor)};
    map.height = tensor_count(tensor) / map.width;
    map.rows = divide(map.height, MAP_MAX_ROWS, &map.cell_height);
    map.columns =
        divide(map.width, MIN(MAP_MAX_COLUMNS, MAP_MAX_CELLS / map.rows), &map.cell_width);

    int64_t counts[MAP_MAX_CELLS] = {0};
    Scan scan = {.got = got, .count = tensor_count(tensor), .map = &map, .counts = counts};
    run_scan(&scan, tolerance, threads);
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
    bool nonzero = false, beyond_zero = false, finite = false;
    for (int64_t first = begin; first < end; first += VECTOR_CHUNK) {
        int64_t count = MIN(VECTOR_CHUNK, end - first);
        double room[VECTOR_CHUNK];
        const double *want = as_doubles(tensor->dtype, scan->want + first * size, count, room);
        nonzero = nonzero || count_matches(ZEROS, want, count, 0, 0) < count;
        beyond_zero = beyond_zero ||
                      count_matches(ZEROS, want, count, scan->least.rtol, scan->least.atol) < count;
        finite = finite || count_matches(ZEROS, want, count, 0, DBL_MAX) > 0;
        bool has_nan = count_matches(want, want, count, 0, 0) < count;
        for (int64_t i = 0; has_nan && i < count; i++)
            if (isnan(want[i]))
                first_nan = MIN(first_nan, first + i);
    }
    g_mutex_lock(&scan->lock);
    scan->first_nan = MIN(scan->first_nan, first_nan);
    scan->any_finite |= finite;
    scan->any_nonzero |= nonzero;
    scan->any_beyond_zero |= beyond_zero;
    g_mutex_unlock(&scan->lock);
}

Weakness compare_find_weakness(const Tolerance *tolerance, int threads)
{
    const Tensor *tensor = tolerance->tensor;
    Scan scan = {.tensor = tensor,
                 .want = tolerance->want,
                 .least = tolerance_least(tolerance),
                 .first_nan = INT64_MAX};
    parallel_for(tensor_count(tensor), threads, weakness_range, &scan);
    return (Weakness){.first_nan = scan.first_nan == INT64_MAX ? -1 : scan.first_nan,
                      .zeros_pass = scan.any_nonzero && !scan.any_beyond_zero,
                      .all_infinite = scan.any_nonzero && !scan.any_finite,
                      .any_nonzero = scan.any_nonzero};
}
