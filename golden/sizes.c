#include "golden/sizes.h"

#include "golden/tolerance.h"
#include "golden/vector.h"

#include <float.h>
#include <math.h>

enum {
    MAX_SIDE = 2 * TILE_COLUMNS,
    LEAST_SAMPLES = 12, /* fewer values may all be small by chance */
    OUTLIER_FACTOR = 8, /* times the mean */
};

/* Each row is padded with zeros to `stride`, a multiple of LANES. */
typedef struct {
    double *values;
    int rows, columns, stride;
} Magnitudes;

/* For each row or each column: its mean, and the number of its values that are not zero. */
typedef struct {
    double means[MAX_SIDE], samples[MAX_SIDE];
} Averages;

VECTOR_INLINE double average_row(const double *values, const double *weights, int stride,
                                 double limit, double *samples)
{
    Lanes sums = {0};
    LaneMask counts = {0};
    for (int64_t first = 0; first < stride; first += LANES) {
        Lanes value = *(const Lanes *)(values + first) * *(const Lanes *)(weights + first);
        LaneMask is_kept = (value > 0) & (value < limit); /* -1 for true */
        sums += (Lanes)((LaneMask)value & is_kept);
        counts -= is_kept;
    }
    *samples = (double)LANES_TOTAL(counts);
    return LANES_TOTAL(sums) / MAX(*samples, 1);
}

/* Each mean is taken twice, the second time without outliers. */
VECTORISED static void average_rows(Magnitudes tile, const double *column_factors, Averages *rows)
{
    double weights[MAX_SIDE], kept;
    for (int column = 0; column < tile.stride; column++)
        weights[column] = 1 / column_factors[column];
    for (int64_t row = 0; row < tile.rows; row++) {
        const double *values = tile.values + row * tile.stride;
        double mean = average_row(values, weights, tile.stride, INFINITY, &rows->samples[row]);
        rows->means[row] = average_row(values, weights, tile.stride, OUTLIER_FACTOR * mean, &kept);
    }
}

VECTORISED static void average_columns(Magnitudes tile, const double *row_factors,
                                       Averages *restrict columns)
{
    for (int column = 0; column < tile.stride; column++)
        columns->means[column] = INFINITY;
    for (int pass = 0; pass < 2; pass++) {
        double sums[MAX_SIDE] = {0}, counts[MAX_SIDE] = {0};
        for (int64_t row = 0; row < tile.rows; row++) {
            double weight = 1 / row_factors[row];
            for (int column = 0; column < tile.stride; column++) {
                double value = tile.values[row * tile.stride + column] * weight;
                bool is_kept = (value > 0) & (value < OUTLIER_FACTOR * columns->means[column]);
                sums[column] += is_kept ? value : 0;
                counts[column] += is_kept ? 1 : 0;
            }
        }
        for (int column = 0; column < tile.stride; column++)
            columns->means[column] = sums[column] / MAX(counts[column], 1);
        if (pass == 0)
            memcpy(columns->samples, counts, sizeof counts);
    }
}

/* A row or column with too few values to have a factor of its own gets the mean of them all. */
static void pool_sparse(Averages *lines, int count)
{
    double total = 0, samples = 0;
    for (int i = 0; i < count; i++) {
        total += lines->means[i] * lines->samples[i];
        samples += lines->samples[i];
    }
    double pooled = total / MAX(samples, 1);
    for (int i = 0; i < count; i++)
        lines->means[i] = lines->samples[i] >= LEAST_SAMPLES ? lines->means[i] : pooled;
}

/* This compares the magnitudes' bits, which have the same order as their values. Unlike a
 * floating-point minimum or maximum, an integer one can be vectorised. */
VECTORISED static void find_magnitudes(const double *restrict values, Magnitudes tile)
{
    int count = tile.rows * tile.columns;
    const int64_t infinity = (int64_t)double_bits(INFINITY);
    int64_t least = infinity, most = 0;
    for (int i = 0; i < count; i++) {
        int64_t bits = (int64_t)(double_bits(values[i]) & INT64_MAX);
        int64_t finite = bits & -(int64_t)(bits < infinity);
        least = MIN(least, bits);
        most = MAX(most, finite);
    }
    double offset = double_from_bits((uint64_t)least);
    double ceiling = count >= LEAST_SAMPLES ? double_from_bits((uint64_t)most) : INFINITY;
    for (int64_t row = 0; row < tile.rows; row++) {
        double *restrict to = tile.values + row * tile.stride;
        memset(to + tile.stride - LANES, 0, LANES * sizeof *to);
        for (int column = 0; column < tile.columns; column++) {
            double magnitude = fabs(values[row * tile.columns + column]);
            to[column] = magnitude < ceiling ? magnitude - offset : 0;
        }
    }
}

VECTORISED void sizes_measure(const double *values, int rows, int columns, double *room,
                              double *sizes)
{
    g_assert(rows <= 2 * TILE_ROWS && columns <= MAX_SIDE);
    Magnitudes tile = {.rows = rows, .columns = columns};
    tile.values = room;
    tile.stride = (columns + LANES - 1) / LANES * LANES;
    find_magnitudes(values, tile);
    Averages by_row, by_column;
    for (int column = 0; column < MAX_SIDE; column++)
        by_column.means[column] = 1;
    average_rows(tile, by_column.means, &by_row);
    pool_sparse(&by_row, rows);
    /* The largest columns dominated the rows' factors, so the rows are measured again once the
     * columns have factors of their own. */
    if (rows >= LEAST_SAMPLES) {
        average_columns(tile, by_row.means, &by_column);
        pool_sparse(&by_column, tile.stride);
        average_rows(tile, by_column.means, &by_row);
        pool_sparse(&by_row, rows);
    }
    for (int row = 0; row < rows; row++)
        for (int column = 0; column < columns; column++)
            sizes[row * columns + column] = by_row.means[row] * by_column.means[column];
}

VECTORISED bool sizes_are_mixed(const double *values, const double *sizes, int count)
{
    enum { TINY_FACTOR = 64, LEAST_TINY = 3 };
    int64_t nonzero = 0, tiny = 0, positive = 0, tiny_positive = 0;
    for (int i = 0; i < count; i++) {
        int64_t is_tiny = (values[i] != 0) & (TINY_FACTOR * fabs(values[i]) < sizes[i]);
        nonzero += values[i] != 0;
        tiny += is_tiny;
        positive += values[i] > 0;
        tiny_positive += is_tiny & (values[i] > 0);
    }
    /* SiLU and GELU make only their negative inputs tiny, and do not shrink the errors of the
     * others. So a tile in which few positive values are tiny does not count as mixed. */
    bool is_activation = 8 * tiny_positive < positive;
    return tiny >= LEAST_TINY && 4 * tiny >= nonzero && !is_activation;
}
