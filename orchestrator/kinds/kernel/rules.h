/* Checks a candidate's sources against its task's `require_regex` and `forbid_regex`. */
#pragma once

#include "orchestrator/kinds/kernel/kernel.h"

/* The first rule that a candidate's sources, or the headers that they include, break; or NULL. */
char *rules_check(const char *root, const Task *task);
