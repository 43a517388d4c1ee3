/* GPU MODE problems: a task.yml in that project's format, with an evaluator that checks and times a
 * submission. A task's data is a Submission. This header is for this folder. */
#pragma once

#include "orchestrator/kinds/gpumode/problem.h"
#include "orchestrator/kinds/kind.h"

/* The data of a Preparation. */
typedef struct {
    char *directory;     /* that the submission was built in */
    WorkerPool *servers; /* for the checker that confirms its passes */
} Built;

/* build.c */
void gpumode_prepare(PrepareRequest *request);

/* attempt.c. When timed, an attempt's metrics are {"cases": [{"name", "runs", "mean_us",
 * "stddev_us", "best_us"}]}. Evaluators give no median, and some give no best. A confirmed
 * leaderboard has the checker's times instead, and the evaluator's mean as "evaluator_us". */
void gpumode_start(const AttemptRequest *request, AttemptDone done, void *data);

extern const Kind GPUMODE_KIND;
