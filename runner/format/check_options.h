/* The options with which `cordon eval`, `--stress` and benchmarks check kernels more thoroughly
 * than a test does. Cordon sets them, and the golden job and the runner read them. All zeros means
 * an ordinary test, with one run of each case. */
#pragma once

#include "golden/vary.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    bool is_candidate; /* its code is untrusted, and may try to cheat */
    bool is_private;   /* others get the same inputs, so no wanted output is saved */
    int trials;        /* sets of inputs for each case; 0 counts as 1 */
    /* How many further sets of inputs the kernels first get in a timed run, which exposes
     * remembered answers. If there are any, every set has a seed that only the golden job ever
     * knows. */
    int unseen;
    bool is_timed, is_profiled;
    int runs;           /* how many to time; 0 to go on until the median is precise */
    int64_t budget_ms;  /* the most time for that in each case; 0 for the default */
    bool is_stressed;   /* each case also runs with other placements and schedules */
    bool varies_values; /* and with awkward values, whose sets follow the ordinary one */
} CheckOptions;

static inline int checks_trials(const CheckOptions *checks)
{
    return MAX(checks->trials, 1);
}

static inline int checks_ordinary_sets(const CheckOptions *checks)
{
    return checks_trials(checks) + checks->unseen;
}

/* How many sets of inputs a job's tensor file holds. They lie one after another, and each has every
 * plan. */
static inline int checks_sets(const CheckOptions *checks)
{
    return checks_ordinary_sets(checks) + checks->varies_values * VALUES_KIND_COUNT;
}

/* Whether the job needs the device to itself, because it measures time. */
static inline bool checks_needs_quiet(const CheckOptions *checks)
{
    return checks->is_timed || checks->is_profiled;
}
