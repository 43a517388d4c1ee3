#pragma once

#include "orchestrator/build/builder.h"

/* Builds a submission to a GPU MODE problem, in the preparation's directory. */
void prepare_problem(Request *request);
