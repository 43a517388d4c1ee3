/* The event loop of every subcommand that starts child processes. It turns a signal or the run's
 * deadline into an orderly stop of those children. */
#pragma once

#include "orchestrator/process/children.h"

typedef struct {
    Children *children;
    int signal;        /* that stopped it, or 0 */
    char *stop_reason; /* NULL until it is stopped */
    int64_t stopped_ms;
    Fd signals;
    sigset_t other_mask; /* the signal mask that loop_suspend or loop_resume swaps in */
    guint signal_watch, deadline_timer;
} Loop;

/* `deadline_ms` counts from now, and is 0 for no deadline. */
Loop *loop_new(int64_t deadline_ms);
void loop_free(Loop *loop);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Loop, loop_free)

/* From loop_suspend to loop_resume, signals act as they did before the loop was made, so that work
 * which blocks can be interrupted. The children keep running, and end if cordon does. */
void loop_suspend(Loop *loop);
void loop_resume(Loop *loop);

/* Cancels every child. Only the first reason counts. */
void loop_stop(Loop *loop, const char *reason);

/* Handles the next events, waking by `wake_ms` (INT64_MAX for never). */
void loop_wait(Loop *loop, int64_t wake_ms);

/* Waits for every child to end. After a stop it gives up in time for cordon to write its reports
 * before a CI system kills it. */
void loop_drain(Loop *loop);
