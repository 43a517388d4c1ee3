#pragma once

#include "orchestrator/kinds/attempt.h"

/* For a command that is a submission to a GPU MODE problem. */
void attempt_start_problem(const AttemptRequest *request, AttemptDone done, void *data);
