/* The search for the shapes with the highest burst and sustained rates. It says what to measure
 * next, and is told the result. No I/O and no clock. */
#pragma once

#include "orchestrator/health/shapes.h"

typedef struct ShapeSearch ShapeSearch;

typedef enum {
    SEARCH_SCOUT,   /* a few matmuls */
    SEARCH_BURST,   /* with the best of all its algorithms */
    SEARCH_WARM_UP, /* as the next, but its rate does not count */
    SEARCH_SUSTAIN, /* for a couple of seconds, with the algorithm that it has */
    SEARCH_DONE,    /* the search is over */
} SearchStep;

typedef struct {
    Matmul matmul;
    int algorithm;
    double scouted, burst, sustained; /* 0 until they are known */
    int sustained_steps;
} Candidate;

/* Borrows the choice. */
ShapeSearch *shape_search_new(const ShapeChoice *choice, DeviceScale scale, Precision precision);
void shape_search_free(ShapeSearch *search);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ShapeSearch, shape_search_free)

/* On a slow device it leaves steps out to end within a minute, but it scouts every shape that the
 * user has spelled out. */
SearchStep shape_search_next(ShapeSearch *search, int64_t elapsed_ms, const Candidate **candidate);

/* `rate` is 0 for a shape that the device cannot run. */
void shape_search_record(ShapeSearch *search, double rate, int algorithm);

/* The best so far, or NULL when nothing has run. */
const Candidate *shape_search_best_burst(const ShapeSearch *search);
const Candidate *shape_search_best_sustained(const ShapeSearch *search);

/* Shapes that gave a rate, and shapes that could not run. */
int shape_search_count(const ShapeSearch *search, bool have_run);
