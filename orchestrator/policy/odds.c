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

/* A task's own rate of failure is 0, 1, or one of FLAKE_RATES. */
enum {
    RATE_GOOD,
    RATE_BROKEN,
    FIRST_FLAKE_RATE,
    RATES = FIRST_FLAKE_RATE + G_N_ELEMENTS(FLAKE_RATES)
};

static double own_rate(int index)
{
    return index < FIRST_FLAKE_RATE ? index : FLAKE_RATES[index - FIRST_FLAKE_RATE];
}

static double chance_of(int failures, int passes, double rate)
{
    return (failures ? __builtin_powi(rate, failures) : 1) *
           (passes ? __builtin_powi(1 - rate, passes) : 1);
}

/* Adds the logarithm of the sample's chance, `times` over, for each kind of device and of suite. */
static void add_logs(const Sample *sample, int times, double logs[][G_N_ELEMENTS(SUITES)])
{
    double elsewhere[RATES], unspoiled[RATES];
    for (int i = 0; i < RATES; i++) {
        elsewhere[i] = chance_of(sample->failed_elsewhere, sample->passed_elsewhere, own_rate(i));
        unspoiled[i] = chance_of(sample->failed_here, sample->passed_here, own_rate(i));
    }
    for (size_t d = 0; d < G_N_ELEMENTS(DEVICES); d++) {
        double steady = 0, intermittent = 0, reach = DEVICES[d].reach;
        for (int i = 0; i < RATES; i++) {
            double spoiled = chance_of(sample->failed_here, sample->passed_here,
                                       1 - (1 - own_rate(i)) * (1 - DEVICES[d].rate));
            double chance = elsewhere[i] * (reach * spoiled + (1 - reach) * unspoiled[i]);
            if (i >= FIRST_FLAKE_RATE)
                intermittent += chance / (RATES - FIRST_FLAKE_RATE);
            else
                steady += chance * (i == RATE_BROKEN ? BROKEN_SHARE : 1 - BROKEN_SHARE);
        }
        for (size_t s = 0; s < G_N_ELEMENTS(SUITES); s++) {
            double share = SUITES[s].intermittent_share;
            logs[d][s] += times * log((1 - share) * steady + share * intermittent);
        }
    }
}

static int compare_samples(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(Sample));
}

double odds_against_device(Sample *samples, size_t count)
{
    /* Most tasks have the same counts, which need to be weighed only once. */
    qsort(samples, count, sizeof *samples, compare_samples);
    double logs[G_N_ELEMENTS(DEVICES)][G_N_ELEMENTS(SUITES)] = {{0}};
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_samples(&samples[first], &samples[end]) == 0)
            end++;
        add_logs(&samples[first], (int)(end - first), logs);
    }
    /* Relative to the likeliest case of a healthy device, so that nothing underflows. */
    double scale = -INFINITY, healthy = 0, bad = 0;
    for (size_t s = 0; s < G_N_ELEMENTS(SUITES); s++)
        scale = fmax(scale, logs[0][s]);
    for (size_t d = 0; d < G_N_ELEMENTS(DEVICES); d++)
        for (size_t s = 0; s < G_N_ELEMENTS(SUITES); s++)
            *(d ? &bad : &healthy) +=
                DEVICES[d].weight * SUITES[s].weight * exp(logs[d][s] - scale);
    return bad / healthy;
}
