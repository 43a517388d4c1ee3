/* One request to cordon-git (orchestrator/git/main.c). Its owner looks at it again whenever the
 * loop has woken. */
#pragma once

#include "orchestrator/build/pool.h"

typedef struct {
    bool exists;    /* it has said that the revisions do */
    bool timed_out; /* and so `answer` is an error */
    json_t *answer; /* NULL until the process has ended */
    Fd held;        /* keeps the answer's "path" from being trimmed */

    Pool *pool;
    bool takes_slot;
    json_t *request;
    json_t *received;
    Child *child;
    int64_t timeout_ms, whole_ms; /* the deadline that is running, and the one that was asked for */
} GitCall;

/* Takes the request. A "sync" mostly waits for the network; the rest count as CPU jobs. */
GitCall *git_call_start(Pool *pool, json_t *request, int64_t timeout_ms);

/* A call that is under way goes on. */
void git_call_unref(GitCall *call);

/* NULL unless the answer is an error. */
const char *git_call_error(const GitCall *call);
