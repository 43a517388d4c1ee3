/* Makes one request to cordon-git (orchestrator/git/main.c) without blocking the main loop. There
 * is no callback: the owner checks the GitCall each time that the loop wakes. */
#pragma once

#include "orchestrator/build/pool.h"

typedef struct {
    bool exists;    /* cordon-git has said that the requested revisions exist */
    bool timed_out; /* if true, `answer` is an error */
    json_t *answer; /* NULL until the process has ended */
    Fd held;        /* keeps the answer's "path" from being trimmed */

    Pool *pool;
    bool takes_slot;
    json_t *request;
    json_t *received;
    Child *child;
    int64_t timeout_ms, whole_ms; /* the time limit now in force, and the one that was asked for */
} GitCall;

/* Starts a call, and takes ownership of `request`. A "sync" mostly waits for the network, so it
 * starts at once; the other jobs wait for a CPU slot in the pool. */
GitCall *git_call_start(Pool *pool, json_t *request, int64_t timeout_ms);

/* Drops a reference. This does not cancel a call that is still running. */
void git_call_unref(GitCall *call);

/* NULL unless the answer is an error. */
const char *git_call_error(const GitCall *call);
