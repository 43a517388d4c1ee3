/* A runner process, which does one Job. It may be started before its job is known. */
#pragma once

#include "orchestrator/process/children.h"
#include "runner/format/job.h"

typedef struct Runner Runner;

typedef struct {
    Result result;         /* its record, or what became of it; `detail` ends with its output */
    const char *case_name; /* the last that it began, or NULL */
    bool opened;           /* its device */
    bool was_killed;       /* by a SIGKILL that was not ours */
    const Ending *ending;
} RunnerEnd;

/* The runner is freed afterwards. */
typedef void (*RunnerDone)(Runner *runner, const RunnerEnd *end, void *data);

/* `environment` is as in Spawn. */
Runner *runner_start(Children *children, const char *mode, const char *argument,
                     char *const *environment, RunnerDone done, void *data);

/* Replaces the callback. `log` may be NULL. */
void runner_assign(Runner *runner, const Job *job, int64_t timeout_ms, const char *log,
                   RunnerDone done, void *data);
bool runner_is_open(const Runner *runner);
void runner_dismiss(Runner *runner);
