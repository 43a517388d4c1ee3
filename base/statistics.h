/* Summary statistics of repeated measurements, for benchmarks and health checks. */
#pragma once

#include <stddef.h>

/* The smallest sample for which the median has a 95% confidence interval. */
enum { STATISTICS_LEAST_FOR_INTERVAL = 6 };

typedef struct {
    double least, most, median, mean, stddev;
    /* The 95% confidence interval of the median. It comes from the order of the values, and so
     * assumes nothing of their distribution. */
    double low, high;
} Summary;

/* Both need at least one value. The first returns a copy in ascending order. */
double *statistics_sorted(const double *values, size_t count);
Summary statistics_summarise(const double *values, size_t count);
