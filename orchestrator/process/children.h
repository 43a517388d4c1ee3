/* Starts, times and ends cordon's child processes. Each runs under a supervisor
 * (runner/supervisor), which keeps its log and ends all its descendants. Supervisors are reused,
 * because starting one costs more than a short command does. Callbacks come from GLib's default
 * main loop, never from inside a call to this module. */
#pragma once

#include "runner/format/channel.h"
#include "runner/format/spawn.h"

typedef struct Children Children;
typedef struct Child Child;

/* Why cordon ended a child. It is recorded when the signal is sent, never guessed afterwards. */
typedef enum { STOP_NONE, STOP_DEADLINE, STOP_CANCELLED } StopReason;

typedef struct {
    /* If this is set, the child gets a Channel at CHANNEL_FD. The message is borrowed. */
    void (*on_message)(const json_t *message, void *data);
    /* The child and all its descendants have gone, or are stuck. The Child is freed afterwards. */
    void (*on_end)(const Ending *ending, StopReason reason, void *data);
    /* Set in place of `on_message` for a user's program. It gets the bytes that the program writes
     * to CHANNEL_FD, in pieces. */
    void (*on_written)(const char *bytes, size_t size, void *data);
    /* That descriptor is a pipe, which unlike a socket can be opened again through /proc. */
    bool writes_to_pipe;
    /* Answers child_end_log. Only the ending's `tail` and `sanitizer_report` are set. */
    void (*on_log_end)(const Ending *ending, void *data);
} ChildEvents;

Children *children_new(void);

/* Closes the channels to the supervisors, which then end any child that is left. No more callbacks
 * come. */
void children_free(Children *children);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Children, children_free)

guint children_count(const Children *children);

/* Ends every child, and every one that is started from now on. */
void children_cancel(Children *children);

/* Has the supervisors of all later children keep this file open, so that if cordon is killed, a
 * lock on it lasts until their descendants have gone. */
void children_keep_open(Children *children, Fd fd);

/* The command line of `cordon-runner MODE ARGUMENT`. */
GStrv children_runner_argv(const char *mode, const char *argument);

Child *child_start(Children *children, const Spawn *spawn, const ChildEvents *events, void *data);

/* Makes a Child that never runs, for a caller that has found it cannot be started. It ends as one
 * whose program is missing does, with this `error`. */
Child *child_refuse(Children *children, const char *error, const ChildEvents *events, void *data);

/* Ends the processes that live on under a Spawn's `keep_as`, if there are any. */
void children_release(Children *children, const char *name);

/* Runs a child outside the main loop, with `outlet` as its CHANNEL_FD, and blocks until it and its
 * descendants have gone. Returns false if it ran out of time. */
bool child_run(const Spawn *spawn, Fd outlet, int timeout_ms, Ending *ending);

Channel *child_channel(Child *child);
void child_set_log(Child *child, const char *path);

/* Has the supervisor complete the log with all that the child has printed so far, and begin a new
 * one. There is no answer if the child ends first. */
void child_end_log(Child *child);

/* Replaces the deadline; 0 removes it. */
void child_set_timeout(Child *child, int64_t timeout_ms);
void child_stop(Child *child, StopReason reason);

/* Closes the child's channel to tell it that no more work will come, and stops it if it does not
 * exit soon. */
void child_dismiss(Child *child);

/* If the child never started, or cordon stopped it, sets the result to say so and returns true. */
bool child_explain_end(const Ending *ending, StopReason reason, int64_t timeout_ms, Result *result);
