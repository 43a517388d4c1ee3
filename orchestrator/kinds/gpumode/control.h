/* Whose failure is it? A submission can print any error and exit with any code, so neither is
 * believed. The case is run again with no submission, and only that run can clear it. */
#pragma once

#include "base/outcome.h"
#include "orchestrator/kinds/gpumode/problem.h"

/* Whether a failure, whose evaluator ended with this status, could be the problem's or the host's.
 * `line` is its case as published. */
bool control_is_needed(const Submission *submission, const char *line, const Result *failure,
                       int wait_status);

/* What takes a Python submission's place. */
GBytes *control_source(const Submission *submission);

/* Puts the failure down to the problem, the host or another user of the GPU if `control`, which
 * ran in `directory`, shows that it is theirs. */
void control_apply(const Submission *submission, const char *line, const char *directory,
                   const Result *control, Result *failure);
