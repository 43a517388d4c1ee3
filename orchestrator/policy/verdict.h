/* What a run concludes about a task. */
#pragma once

#include "base/outcome.h"

/* In rising order of severity. */
typedef enum {
    VERDICT_NONE, /* not decided, or withdrawn because a device was found bad */
    VERDICT_SKIP,
    VERDICT_PASS,
    VERDICT_FLAKY,
    VERDICT_PINNED,
    VERDICT_NOT_RUN,
    VERDICT_FAIL,
} Verdict;

enum { VERDICT_COUNT = VERDICT_FAIL + 1 };

/* The task ran, and failed at least once. */
static inline bool verdict_has_failure(Verdict verdict)
{
    return verdict >= VERDICT_FLAKY && verdict != VERDICT_NOT_RUN;
}

/* A danger that a task has been shown to be to others, whatever its verdict. */
typedef enum {
    HAZARD_NONE,
    HAZARD_COLLIDES,      /* it passes alone, but fails beside some other task */
    HAZARD_KILLS_DEVICES, /* devices died under it */
} Hazard;

const char *hazard_name(Hazard hazard);
Hazard hazard_from_name(const char *name);

const char *verdict_name(Verdict verdict);
Verdict verdict_from_name(const char *name);

/* For an outcome that no retry could change. */
Verdict verdict_of_final(Outcome outcome);
