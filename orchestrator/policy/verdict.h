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

const char *verdict_name(Verdict verdict);
Verdict verdict_from_name(const char *name);

/* For an outcome that no retry could change. */
Verdict verdict_of_final(Outcome outcome);
