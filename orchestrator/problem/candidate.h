/* A candidate's submission to a GPU MODE problem, as a task of its own. */
#pragma once

#include "orchestrator/project/task.h"

/* `problem` is the task of the problem's directory, with no `error`; the new task may outlive it.
 * `source` is borrowed. A leaderboard ignores `seed` and draws a secret one. When timed, the task's
 * metrics are {"cases": [{"name", "runs", "mean_us", "stddev_us", "best_us"}]}; evaluators give no
 * median, and some no best. */
Task *problem_task(const Task *problem, const char *name, GBytes *source, ProblemMode mode,
                   int trials, uint64_t seed);
