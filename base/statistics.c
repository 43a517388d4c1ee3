#include "base/statistics.h"

#include <glib.h>
#include <math.h>
#include <stdlib.h>

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double *statistics_sorted(const double *values, size_t count)
{
    double *sorted = g_memdup2(values, count * sizeof *values);
    qsort(sorted, count, sizeof *sorted, ascending);
    return sorted;
}

Summary statistics_summarise(const double *values, size_t count)
{
    g_autofree double *sorted = statistics_sorted(values, count);
    double n = (double)count, mean = 0, squares = 0;
    for (size_t i = 0; i < count; i++)
        mean += values[i] / n;
    for (size_t i = 0; i < count; i++)
        squares += (values[i] - mean) * (values[i] - mean);
    /* The number of values below the true median is binomial. */
    size_t outside = (size_t)MAX((n - 1.96 * sqrt(n)) / 2 - 0.5, 0);
    return (Summary){.least = sorted[0],
                     .most = sorted[count - 1],
                     .median = (sorted[(count - 1) / 2] + sorted[count / 2]) / 2,
                     .mean = mean,
                     .stddev = sqrt(squares / MAX(n - 1, 1)),
                     .low = sorted[outside],
                     .high = sorted[count - 1 - outside]};
}
