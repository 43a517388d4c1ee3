#include "orchestrator/triage/blame.h"

typedef struct {
    const Observation *observations;
    size_t count;
} Evidence;

static int times(const Evidence *evidence, uint64_t pinned, Finding finding)
{
    int found = 0;
    for (size_t i = 0; i < evidence->count; i++)
        found += evidence->observations[i].pinned == pinned &&
                 evidence->observations[i].finding == finding;
    return found;
}

/* Puts the pinned dependencies back to their current commits one at a time, to find the fewest pins
 * with which the task passes. */
static Blame narrow(const Evidence *evidence, uint64_t pinned)
{
    for (uint64_t left = pinned; left; left &= left - 1) {
        uint64_t others = pinned & ~(left & -left);
        if (times(evidence, others, FINDING_PASSES))
            return narrow(evidence, others);
        if (!times(evidence, others, FINDING_FAILS))
            return (Blame){BLAME_TRY, others};
    }
    return (Blame){BLAME_DEPENDENCIES, pinned};
}

Blame blame_assign(uint64_t moved, bool is_certain, const Observation *observations, size_t count)
{
    Evidence evidence = {observations, count};
    for (const Observation *seen = observations; seen < observations + count; seen++) {
        if (seen->finding == FINDING_NONE)
            return (Blame){BLAME_UNKNOWN, seen->pinned};
        if (seen->finding == FINDING_UNSTEADY ||
            (seen->finding == FINDING_PASSES && times(&evidence, seen->pinned, FINDING_FAILS)))
            return (Blame){BLAME_CHANCE, seen->pinned};
    }
    if (!times(&evidence, moved, FINDING_PASSES))
        return (Blame){times(&evidence, moved, FINDING_FAILS) ? BLAME_TASK : BLAME_TRY, moved};
    Blame blame = narrow(&evidence, moved);
    if (blame.kind == BLAME_TRY || is_certain)
        return blame;
    if (times(&evidence, blame.pinned, FINDING_PASSES) < BLAME_PASSES)
        return (Blame){BLAME_TRY, blame.pinned};
    /* The rerun at the current commits comes last. If the cause was a temporary fault, such as a
     * server's, that rerun passes and no dependency is blamed. */
    if (times(&evidence, 0, FINDING_FAILS) < BLAME_FAILURES)
        return (Blame){BLAME_TRY, 0};
    return blame;
}
