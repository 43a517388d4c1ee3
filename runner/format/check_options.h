/* How kernels are examined, beyond one run of each case. All zeros is an ordinary test. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    bool is_candidate; /* nothing that its code says is believed */
    bool is_private;   /* others meet the same inputs, so no wanted output is saved to disk */
    int trials;        /* sets of inputs for each case; 0 counts as 1 */
    /* Further sets, which are first seen under the clock. With these, every set has a seed that
     * only the golden job ever knows. */
    int unseen;
    bool is_timed, is_profiled;
    int runs;          /* to time, or 0 for as many as a small error takes */
    int64_t budget_ms; /* for those, in each case; 0 for the usual */
} CheckOptions;

static inline int checks_trials(const CheckOptions *checks)
{
    return MAX(checks->trials, 1);
}

/* A job's tensor file holds so many sets, one after another, each with every plan. */
static inline int checks_sets(const CheckOptions *checks)
{
    return checks_trials(checks) + checks->unseen;
}

/* Whether anything else on the device would disturb it. */
static inline bool checks_needs_quiet(const CheckOptions *checks)
{
    return checks->is_timed || checks->is_profiled;
}
