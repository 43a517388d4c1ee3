/* Decides whether a whole output is right. Besides the tolerance of each element (compare.h), it
 * applies the rules that need all elements at once: `nmse`, `max_mismatch` and `equal_nan`. The
 * kernel test uses it on what a kernel wrote, and the golden job on what an idle kernel would. */
#pragma once

#include "golden/compare.h"

typedef enum {
    FLAW_NONE,
    FLAW_ELEMENTS,  /* more of them differ than `max_mismatch` allows */
    FLAW_NMSE,      /* it is over its limit */
    FLAW_UNWRITTEN, /* `max_mismatch` would allow it, but an element still holds its poison */
} Flaw;

typedef struct {
    Flaw flaw;
    Difference difference; /* the elements that show the flaw */
    double nmse;
    /* What was compared, for a report. Under `equal_nan`, NaNs that match are zeros here. */
    Tolerance tolerance;
    const char *got;
    char *copies[3];
} Assessment;

/* Whether the tensor has any of those rules. If not, comparing its elements is enough. */
static inline bool assess_is_needed(const Tensor *tensor)
{
    return tensor->has_nmse || tensor->max_mismatch > 0 || tensor->equal_nan;
}

/* `poison` is what an integer output without an `init` started as, and may be NULL. */
Assessment assess(const Tolerance *output, const char *got, const char *poison, int threads);
void assessment_clear(Assessment *assessment);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Assessment, assessment_clear)

/* Whether an output that holds `got` would pass. */
bool assess_passes(const Tolerance *output, const char *got, int threads);

/* Clears the sign of each NaN that has the bits of poison, so that the two can be told apart. */
void assess_avoid_poison(const Tensor *tensor, char *elements);
