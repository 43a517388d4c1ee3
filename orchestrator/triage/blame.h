/* Decides whether a task's failure is caused by its dependencies, and by which. The answer depends
 * only on the runs so far, and triage.c makes the runs that it asks for. A set of dependencies has
 * a bit for each one that the task uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What one run showed, its retries included. */
typedef enum {
    FINDING_NONE, /* it did not run to a verdict */
    FINDING_PASSES,
    FINDING_FAILS,
    FINDING_UNSTEADY, /* it both passed and failed */
} Finding;

typedef struct {
    uint64_t pinned; /* the dependencies that were at their pins */
    Finding finding;
} Observation;

/* How many passes at the pins, and failures without them, it takes to blame a dependency. A task
 * that fails at random gives that pattern at most once in 256 times. */
enum { BLAME_PASSES = 4, BLAME_FAILURES = 2 };

typedef enum {
    BLAME_TRY,          /* another run is needed, with `pinned` at their pins */
    BLAME_DEPENDENCIES, /* it passes with `pinned` at their pins, and needs every one of them */
    BLAME_TASK,         /* it fails with every pin too */
    BLAME_CHANCE,       /* it passed and failed with the same commits */
    BLAME_UNKNOWN,
} BlameKind;

typedef struct {
    BlameKind kind;
    uint64_t pinned;
} Blame;

/* `moved` is the set of dependencies that have a pin and are not at it, and is not empty. The
 * observations start with the failure itself. If a failure `is_certain` to come back, as a
 * compiler's error is, no run is repeated. */
Blame blame_assign(uint64_t moved, bool is_certain, const Observation *observations, size_t count);
