/* The event loop of a command that has children: signals, a deadline, and an orderly end. */
#pragma once

#include "orchestrator/process/children.h"

typedef struct {
    Children *children;
    int signal;        /* that stopped it, or 0 */
    char *stop_reason; /* NULL until it is stopped */
    int64_t stopped_ms;
    Fd signals;
    sigset_t other_mask; /* the one that is not in force */
    guint signal_watch, deadline_timer;
} Loop;

/* `deadline_ms` may be 0 for none. */
Loop *loop_new(int64_t deadline_ms);
void loop_free(Loop *loop);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Loop, loop_free)

/* Between these, signals do what they did before the loop was made, so that work which blocks can
 * be interrupted. The children go on, and end if cordon does. */
void loop_suspend(Loop *loop);
void loop_resume(Loop *loop);

/* Cancels every child. Only the first reason counts. */
void loop_stop(Loop *loop, const char *reason);

/* Handles the next events, waking by `wake_ms` (INT64_MAX for never). */
void loop_wait(Loop *loop, int64_t wake_ms);

/* Waits for every child to end; once stopped, only for as long as a CI system will. */
void loop_drain(Loop *loop);
