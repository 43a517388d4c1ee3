#include "orchestrator/policy/odds.h"

#include <glib.h>
#include <math.h>
#include <stdlib.h>

/* A task is good, broken, or intermittent at one of these rates. */
static const double FLAKE_RATES[] = {.02, .05, .1, .2, .35, .5, .65, .8, .95};
static const double BROKEN_SHARE = .1;

/* Tasks that share a racy header are intermittent together, so the share itself is uncertain. */
static const struct {
    double weight, intermittent_share;
} SUITES[] = {{.7, .05}, {.2, .3}, {.1, .95}};

/* A bad device spoils attempts at some rate, of every task or only of those that use its bad part.
 * The first row is the healthy device. */
static const struct {
    double weight, rate, reach;
} DEVICES[] = {
    {1, 0, 1},   {.1, .1, 1}, {.25, .25, 1}, {.15, .5, 1},
    {.1, .8, 1}, {.25, 1, 1}, {.05, .5, .3}, {.1, 1, .3},
};

static double chance_of(int failures, int passes, double rate)
{
    return __builtin_powi(rate, failures) * __builtin_powi(1 - rate, passes);
}

static double chance_given(const Sample *sample, double own_rate, double spoil_rate, double reach)
{
    double spoiled_rate = 1 - (1 - own_rate) * (1 - spoil_rate);
    return chance_of(sample->failed_elsewhere, sample->passed_elsewhere, own_rate) *
           (reach * chance_of(sample->failed_here, sample->passed_here, spoiled_rate) +
            (1 - reach) * chance_of(sample->failed_here, sample->passed_here, own_rate));
}

/* Adds the logarithm of the sample's chance, `times` over, for each kind of suite. */
static void add_logs(const Sample *sample, int times, double rate, double reach, double *logs)
{
    double steady = (1 - BROKEN_SHARE) * chance_given(sample, 0, rate, reach) +
                    BROKEN_SHARE * chance_given(sample, 1, rate, reach);
    double intermittent = 0;
    size_t rates = G_N_ELEMENTS(FLAKE_RATES);
    for (size_t i = 0; i < rates; i++)
        intermittent += chance_given(sample, FLAKE_RATES[i], rate, reach) / (double)rates;
    for (size_t s = 0; s < G_N_ELEMENTS(SUITES); s++) {
        double share = SUITES[s].intermittent_share;
        logs[s] += times * log((1 - share) * steady + share * intermittent);
    }
}

static int compare_samples(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(Sample));
}

double odds_against_device(Sample *samples, size_t count)
{
    /* Most tasks have the same story, which need be weighed only once. */
    qsort(samples, count, sizeof *samples, compare_samples);
    double logs[G_N_ELEMENTS(DEVICES)][G_N_ELEMENTS(SUITES)] = {{0}};
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_samples(&samples[first], &samples[end]) == 0)
            end++;
        for (size_t d = 0; d < G_N_ELEMENTS(DEVICES); d++)
            add_logs(&samples[first], (int)(end - first), DEVICES[d].rate, DEVICES[d].reach,
                     logs[d]);
    }
    /* Relative to the best account of a healthy device, so that nothing underflows. */
    double scale = -INFINITY, healthy = 0, bad = 0;
    for (size_t s = 0; s < G_N_ELEMENTS(SUITES); s++)
        scale = fmax(scale, logs[0][s]);
    for (size_t d = 0; d < G_N_ELEMENTS(DEVICES); d++)
        for (size_t s = 0; s < G_N_ELEMENTS(SUITES); s++)
            *(d ? &bad : &healthy) +=
                DEVICES[d].weight * SUITES[s].weight * exp(logs[d][s] - scale);
    return bad / healthy;
}
