/* A runner process, which does a Job. It may be started before its job is known. */
#pragma once

#include "orchestrator/process/children.h"
#include "runner/format/job.h"

typedef struct Runner Runner;

typedef struct {
    Result result;         /* its record, or what became of it; `detail` ends with its output */
    const char *case_name; /* the last that it began, or NULL */
    json_t *cases;         /* the Result of each case that it got through, by name; or NULL */
    bool opened;           /* its device */
    bool was_used;         /* it had run another task's kernels before this job */
    bool in_baseline;      /* when it ended */
    int wait_status;       /* of the process that ran the kernels */
    bool was_repeated;     /* its wrong answer */
    bool was_killed;       /* by a SIGKILL that was not ours */
    bool stays;            /* the process lives on, and the callback must reassign or park it */
    const Ending *ending;
} RunnerEnd;

/* Unless it stays, the runner is freed afterwards. */
typedef void (*RunnerDone)(Runner *runner, const RunnerEnd *end, void *data);

/* `environment` is as in Spawn. */
Runner *runner_start(Children *children, const char *mode, const char *argument,
                     char *const *environment, RunnerDone done, void *data);

/* Replaces the callback. `log` may be NULL. */
void runner_assign(Runner *runner, const Job *job, int64_t timeout_ms, const char *log,
                   RunnerDone done, void *data);
bool runner_is_open(const Runner *runner);
void runner_dismiss(Runner *runner);
void runner_cancel(Runner *runner);

/* Replaces the callback of a runner that has no job. */
void runner_park(Runner *runner, RunnerDone done, void *data);

/* The callback, with the job's data, for each call of cordon_all_gather. `part` is borrowed. */
void runner_on_gather(Runner *runner, void (*gather)(const json_t *part, void *data));
void runner_answer_gather(Runner *runner, json_t *parts);
