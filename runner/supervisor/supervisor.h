/* The state of a supervisor and of the child that it is running. Only supervisor.c and timeout.c
 * use it. */
#pragma once

#include "runner/format/channel.h"
#include "runner/supervisor/log.h"
#include "runner/supervisor/sanitizer.h"
#include "runner/supervisor/search.h"

#include <sys/types.h>

typedef struct {
    Channel *channel;
    Fd signals;
    bool must_exit, is_stuck;
    /* The name of the TMPDIR that is the child's alone, or "". The guard shares this memory, so
     * that it can remove the directory if the supervisor is killed. */
    char *own_temporary;
    GHashTable *shared_temporaries; /* names of those that stay until cordon ends */
    bool has_kept;                  /* processes of the last child live on */

    const Spawn *spawn;
    pid_t child; /* 0 once it is reaped */
    Fd output;
    Log *log;
    Search *search;
    Sanitizer *sanitizer; /* or NULL */
    Fd task, port;        /* see reserve.h */
    bool awaits_match;    /* the last pattern, once it matches, changes the time limit */
    bool must_stop, has_timed_out;
    GString *stall; /* the report of a timeout, while it is being made */
    Ending ending;
} Supervisor;

/* Reads one piece of the child's output, and returns whether there was any. */
bool supervisor_read_output(Supervisor *supervisor);
/* Handles the next output, signals and orders. -1 waits for as long as there are none. */
void supervisor_wait(Supervisor *supervisor, int timeout_ms);

/* The report of a timeout (timeout.c). */
bool timeout_wants_stacks(const Spawn *spawn);
void timeout_begin_report(Supervisor *supervisor);
void timeout_add_stacks(Supervisor *supervisor, bool is_last_chance);
