/* A candidate's submission to a GPU MODE problem, as a task of its own. */
#pragma once

#include "orchestrator/project/task.h"

/* `base` is the task of the problem's directory, with no `error`. `path` is the submission, or a
 * directory that holds it under the name that the problem gives it. A leaderboard ignores `seed`
 * and draws a secret one. Never NULL, as task_load.
 *
 * When timed, an attempt's metrics are {"cases": [{"name", "runs", "mean_us", "stddev_us",
 * "best_us"}]}. Evaluators give no median, and some no best. */
Task *problem_task(const Task *base, const char *name, const char *path, ProblemMode mode,
                   int trials, uint64_t seed);
