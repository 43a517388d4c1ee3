/* A task's `require_regex` and `forbid_regex`. */
#pragma once

#include "orchestrator/project/task.h"

/* The first rule that a candidate's sources, or the headers that they include, break; or NULL. */
char *rules_check(const char *root, const KernelTask *candidate);
