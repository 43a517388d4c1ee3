/* The policy decides a kernel task as a whole. This works out from the task's attempts what that
 * verdict means for each of its cases. */
#pragma once

#include "orchestrator/journal/record.h"

typedef struct {
    Verdict verdict;
    const AttemptRecord *attempt; /* on which it rests; NULL if none reached the case */
    bool has_passed;              /* in some attempt */
} CaseVerdict;

/* Whether the cases of the task may have verdicts that differ. */
bool case_verdicts_differ(const TaskRecord *task);

/* `cause` is the attempt on which the task's verdict rests. No case is worse than its task. */
CaseVerdict case_verdict(const TaskRecord *task, Verdict verdict, const AttemptRecord *cause,
                         const char *name);
