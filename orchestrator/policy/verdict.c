#include "orchestrator/policy/verdict.h"

#include "base/text.h"

static const char *const NAMES[VERDICT_COUNT + 1] = {
    [VERDICT_NONE] = "none",   [VERDICT_SKIP] = "skip",     [VERDICT_PASS] = "pass",
    [VERDICT_FLAKY] = "flaky", [VERDICT_PINNED] = "pinned", [VERDICT_NOT_RUN] = "not_run",
    [VERDICT_FAIL] = "fail",
};

static const char *const HAZARD_NAMES[] = {"none", "collides", "kills_devices", NULL};

const char *hazard_name(Hazard hazard)
{
    return HAZARD_NAMES[hazard];
}

Hazard hazard_from_name(const char *name)
{
    int index = text_index(HAZARD_NAMES, name);
    return index < 0 ? HAZARD_NONE : (Hazard)index;
}

const char *verdict_name(Verdict verdict)
{
    return NAMES[verdict];
}

Verdict verdict_from_name(const char *name)
{
    int index = text_index(NAMES, name);
    return index < 0 ? VERDICT_NONE : (Verdict)index;
}

Verdict verdict_of_final(Outcome outcome)
{
    if (outcome == OUTCOME_ENVIRONMENT_ERROR || outcome == OUTCOME_INTERRUPTED)
        return VERDICT_NOT_RUN;
    return outcome == OUTCOME_PASS   ? VERDICT_PASS
           : outcome == OUTCOME_SKIP ? VERDICT_SKIP
                                     : VERDICT_FAIL;
}
