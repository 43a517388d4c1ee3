/* An evaluator loads the submission into its own processes, so its pass could be forged. A stage
 * that has passed is therefore run again by the checker of Python candidates (kinds/python), with
 * the problem's reference.py in processes that never load the submission. */
#pragma once

#include "orchestrator/kinds/gpumode/problem.h"
#include "orchestrator/kinds/python/python.h"

#define CONFIRM_REFERENCE "reference.py"

/* Whether the problem has the functions that the checker calls. */
bool confirm_is_possible(const Problem *problem);

/* Starts the checker's fork server, or shares it. Then ends the preparation. */
void confirm_prepare(PrepareRequest *request);

/* All of it must last until `done` is called, except `environment`. */
typedef struct {
    const SelectedTask *selected;
    const Settings *settings;
    Children *children;
    WorkerPool *servers;
    char *const *environment;
    const char *log;
    const char *directory; /* an empty one that the submission has never seen */
    const char *compiled;  /* where the submission's extensions have been built */
    char *const *lines;    /* the cases */
    bool is_timed;         /* on secret inputs, as for a leaderboard */
    int64_t timeout_ms;
} ConfirmRequest;

/* If it is timed and passes, the result's metrics have `cases`, as a Python candidate's do. Returns
 * false with the result set, and never calls `done`, if it cannot start. */
bool confirm_start(const ConfirmRequest *request, CheckerDone done, void *data, Result *result);
