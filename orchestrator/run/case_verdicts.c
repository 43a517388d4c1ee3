#include "orchestrator/run/case_verdicts.h"

bool case_verdicts_differ(const TaskRecord *task)
{
    for (guint i = 0; task->cases && i < task->attempts->len; i++)
        if (((const AttemptRecord *)task->attempts->pdata[i])->result.cases)
            return true;
    return false;
}

CaseVerdict case_verdict(const TaskRecord *task, Verdict verdict, const AttemptRecord *cause,
                         const char *name)
{
    g_assert(cause);
    CaseVerdict own = {VERDICT_NOT_RUN};
    Outcome worst = OUTCOME_NONE;
    for (guint i = 0; i < task->attempts->len; i++) {
        const AttemptRecord *attempt = task->attempts->pdata[i];
        Outcome outcome = attempt_result_for_case(attempt, name).outcome;
        bool counts =
            attempt == cause || (attempt_is_own(attempt) && !attempt->excuse &&
                                 outcome != OUTCOME_INTERRUPTED && outcome != OUTCOME_DEVICE_ERROR);
        if (!counts || outcome == OUTCOME_NONE)
            continue;
        own.has_passed |= outcome == OUTCOME_PASS;
        if (!own.attempt || outcome_is_worse(outcome, worst) ||
            (attempt == cause && !outcome_is_worse(worst, outcome))) {
            own.attempt = attempt;
            worst = outcome;
        }
    }
    bool is_the_cause = own.attempt == cause && worst == cause->result.outcome &&
                        (!cause->result.cases || g_strcmp0(name, cause->case_name) == 0);
    if (is_the_cause)
        own.verdict = verdict;
    else if (own.has_passed && outcome_is_ambiguous(worst) && !outcome_is_wrong_answer(worst))
        own.verdict = VERDICT_FLAKY;
    else if (own.attempt)
        own.verdict = verdict_of_final(worst);
    own.verdict = MIN(own.verdict, verdict);
    return own;
}
