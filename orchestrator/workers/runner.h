/* Cordon's end of a runner: a `cordon-runner` process that carries out a Job, which is an attempt
 * at kernels, a probe or a golden. This module follows the runner's messages and turns them, and
 * the way that the process ended, into one result. A runner may be started before its job is known,
 * and may stay for further jobs. */
#pragma once

#include "orchestrator/workers/workers.h"
#include "runner/format/job.h"

typedef struct Runner Runner;

/* How a runner's job ended. It is borrowed for the length of the callback. */
typedef struct {
    Result result;         /* after a failure, `detail` ends with the last lines of the output */
    const char *case_name; /* the last case that it began, or NULL */
    json_t *cases;         /* the Result of each case that it got through, by name; or NULL */
    bool opened;           /* it had opened its device */
    bool was_used;         /* it ended, and had run another task's kernels before this job */
    bool in_baseline;      /* it was running the baseline's kernels when it ended */
    int wait_status;       /* of the process that ran the kernels */
    bool was_repeated;     /* it gave a wrong answer, and did so again when it was rerun */
    bool was_killed;       /* by a SIGKILL that cordon did not send */
    bool stays;            /* the process lives on, and the callback must call runner_give_back */
    const Ending *ending;
} RunnerEnd;

/* Unless it stays, the runner is freed after this callback. */
typedef void (*RunnerDone)(Runner *runner, const RunnerEnd *end, void *data);

/* Starts `cordon-runner MODE ARGUMENT` as an idle worker, which is ready once it has opened its
 * device. `key` is NULL if a job is assigned at once. `environment` is as in Spawn, and `spawn`
 * gives the rest of the Spawn or is NULL. */
Runner *runner_start(WorkerPool *pool, const char *key, const char *mode, const char *argument,
                     char *const *environment, const Spawn *spawn);

/* Takes an idle runner and sends it the job. `log` may be NULL. */
void runner_assign(Runner *runner, const Job *job, int64_t timeout_ms, const char *log,
                   RunnerDone done, void *data);
void runner_cancel(Runner *runner);

/* Returns a runner that has stayed to its pool, under this key. */
void runner_give_back(Runner *runner, const char *key);

/* Sets the callback for the job's calls of cordon_all_gather. It borrows `part`, and gets the job's
 * `data`. The runner waits until runner_answer_gather gives it the parts of all ranks. */
void runner_on_gather(Runner *runner, void (*gather)(const json_t *part, void *data));
void runner_answer_gather(Runner *runner, json_t *parts);

/* The same for a job that asks to have its device to itself. */
void runner_on_vacate(Runner *runner, void (*vacate)(void *data));
void runner_answer_vacate(Runner *runner, bool is_vacant);
