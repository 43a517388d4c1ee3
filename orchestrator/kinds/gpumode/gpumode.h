/* What `cordon eval` does differently for a GPU MODE problem. `base` is the problem's own task. */
#pragma once

#include "orchestrator/eval/request.h"
#include "orchestrator/project/eval_settings.h"
#include "orchestrator/project/task.h"

/* Refuses what the problem's evaluator cannot do, and makes its `ranking_by` the usual score. */
bool eval_problem_fit(const Task *base, EvalSettings *asked, GError **error);

Task *eval_problem_candidate(const Task *base, const CandidateRequest *request,
                             const EvalSettings *asked, int trials, uint64_t seed);
