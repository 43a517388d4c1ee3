/* Child processes, each under a supervisor of its own (runner/warden), on GLib's default main
 * context. Callbacks come from the main loop, never from inside a call to this file. */
#pragma once

#include "runner/format/channel.h"
#include "runner/format/spawn.h"

typedef struct Children Children;
typedef struct Child Child;

/* Why cordon ended a child. It is recorded when the signal is sent, never guessed afterwards. */
typedef enum { STOP_NONE, STOP_DEADLINE, STOP_CANCELLED } StopReason;

typedef struct {
    /* With this the child gets a channel. The message is borrowed. */
    void (*on_message)(const json_t *message, void *data);
    /* The child and all its descendants have gone, or are stuck. The Child is freed afterwards. */
    void (*on_end)(const Ending *ending, StopReason reason, void *data);
    /* In place of `on_message`, for a user's program: what it writes to CHANNEL_FD, in pieces. */
    void (*on_written)(const char *bytes, size_t size, void *data);
    /* That descriptor is a pipe, which unlike a socket can be opened again through /proc. */
    bool writes_to_pipe;
    /* Answers child_end_log. Only the ending's `tail` is set. */
    void (*on_log_end)(const Ending *ending, void *data);
} ChildEvents;

Children *children_new(void);

/* Lets go of the supervisors. Any child that is left is ended by its supervisor, without a
 * callback. */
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

/* For a child that cannot be started: it ends as one does whose program is missing, with `error`.
 */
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

/* Tells a runner that no more work will come, and ends it if it lingers. */
void child_dismiss(Child *child);

/* Fills the result for an end that the child's own work did not bring about: it never started, or
 * cordon ended it. Returns whether it did. */
bool child_explain_end(const Ending *ending, StopReason reason, int64_t timeout_ms, Result *result);
