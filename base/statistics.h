/* Summaries of measurements. */
#pragma once

#include <stddef.h>

/* Fewer have no interval that holds their median 95 times in 100. */
enum { STATISTICS_LEAST_FOR_INTERVAL = 6 };

typedef struct {
    double least, most, median, mean, stddev;
    /* The 95% confidence interval of the median. It comes from the order of the values, and so
     * assumes nothing of their distribution. */
    double low, high;
} Summary;

/* Both take at least one value. The first returns a copy, in rising order. */
double *statistics_sorted(const double *values, size_t count);
Summary statistics_summarise(const double *values, size_t count);
