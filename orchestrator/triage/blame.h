/* Whether a task's failure is its dependencies' doing, and whose. The answer is a function of the
 * runs so far. A set of dependencies has a bit for each that the task uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What one run showed, its retries included. */
typedef enum {
    FINDING_NONE, /* it did not run to a verdict */
    FINDING_PASSES,
    FINDING_FAILS,
    FINDING_UNSTEADY, /* it did both */
} Finding;

typedef struct {
    uint64_t pinned; /* the dependencies that were at their pins */
    Finding finding;
} Observation;

/* A task that fails at random fails twice in each of two runs, and passes four between them, at
 * most once in 256 times. */
enum { BLAME_PASSES = 4, BLAME_FAILURES = 2 };

typedef enum {
    BLAME_TRY,          /* another run is needed, with `pinned` at their pins */
    BLAME_DEPENDENCIES, /* it passes with `pinned` at their pins, and with none of them left out */
    BLAME_TASK,         /* it fails with every pin too */
    BLAME_CHANCE,       /* it passed and failed with the same commits */
    BLAME_UNKNOWN,
} BlameKind;

typedef struct {
    BlameKind kind;
    uint64_t pinned;
} Blame;

/* `moved` is the dependencies that have a pin and are not at it; it is not empty. The observations
 * start with the failure itself. A failure that `is_certain` to come back, as a compiler's error
 * is, needs no run repeated. */
Blame blame_assign(uint64_t moved, bool is_certain, const Observation *observations, size_t count);
