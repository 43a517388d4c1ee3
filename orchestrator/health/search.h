/* Searches for the matmul shapes with the highest burst and sustained rates. soak.c asks it what to
 * measure next, and tells it the result. It does no I/O and reads no clock, so it can be
 * unit-tested. */
#pragma once

#include "orchestrator/health/shapes.h"

typedef struct ShapeSearch ShapeSearch;

typedef enum {
    SEARCH_SCOUT,   /* time a few matmuls, for a rough rate */
    SEARCH_BURST,   /* time bursts, with the best of all the algorithms */
    SEARCH_WARM_UP, /* as SEARCH_SUSTAIN, but the rate does not count */
    SEARCH_SUSTAIN, /* run for a couple of seconds, with the chosen algorithm */
    SEARCH_DONE,    /* the search is over */
} SearchStep;

/* One shape, and what has been measured for it. */
typedef struct {
    Matmul matmul;
    int algorithm;
    double scouted, burst, sustained; /* rates, which are 0 until they are measured */
    int sustained_steps;
} Candidate;

/* Borrows the choice. */
ShapeSearch *shape_search_new(const ShapeChoice *choice, DeviceScale scale, Precision precision);
void shape_search_free(ShapeSearch *search);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ShapeSearch, shape_search_free)

/* Returns how to measure next, and sets `candidate` to what. On a slow device the search leaves
 * steps out to end within a minute, but it scouts every shape that the user has given. */
SearchStep shape_search_next(ShapeSearch *search, int64_t elapsed_ms, const Candidate **candidate);

/* Records the result of the last step. `rate` is 0 for a shape that the device cannot run. */
void shape_search_record(ShapeSearch *search, double rate, int algorithm);

/* These return the best shape so far, or NULL when nothing has run. */
const Candidate *shape_search_best_burst(const ShapeSearch *search);
const Candidate *shape_search_best_sustained(const ShapeSearch *search);

/* Counts the shapes that gave a rate or, without `have_run`, those that could not run. */
int shape_search_count(const ShapeSearch *search, bool have_run);
