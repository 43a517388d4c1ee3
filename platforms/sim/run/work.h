/* One work on the simulated device: some launches, or one call of a host function. */
#pragma once

#include "platforms/sim/run/program.h"

#include <setjmp.h>

/* The state of a work while it runs. Kernels reach it through their grid. The runtime API has no
 * such argument, so it asks work_enter. */
typedef struct Run {
    Program *program;
    Result *result;
    const char *where; /* the manifest's line, for a finding that has no better one */
    GRand *random;
    GPtrArray *texts;      /* parts of messages: whoever reports a finding cannot free them */
    GString *buffers[2];   /* for strings from device memory, likewise */
    const char *postponed; /* a finding that comes before any later one, which it may have caused */
    struct Trials *trials; /* see check/shuffle.h */
    bool is_trial;         /* see run/trial.h */
    struct Streams *streams;
    struct Ledger *ledger; /* see check/global_race.c; NULL until there is something to check */
    uint64_t clock;        /* moves only when it is read, so that runs are alike and waits end */
    bool has_stopped;      /* the result is set, and no more work is done */

    /* The newest error of the runtime API, which outlasts cudaGetLastError. */
    int error;
    const char *reason;
    const void *failed_at;
    /* The newest constant that the called function has returned. */
    int64_t returned;
    const void *returned_at;

    sigjmp_buf end;
    GThread *thread; /* that may jump there */
} Run;

bool work_run(const Work *work, Result *result);

/* Host code may have threads, so each call of the runtime API lies between these two. The first
 * gives NULL, and needs no second, once the work has stopped or ended. The second does not return
 * to the work's own thread if the call has stopped it. */
Run *work_enter(void);
void work_leave(Run *run);

/* Stops the work with a finding of host code, at the user's innermost line on the stack. */
void work_stop_host(Run *run, Outcome outcome, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Stops the work with a skip, for something that it has reached at `place`. */
void work_skip(Run *run, const char *place, const char *construct);

/* The user's innermost line on the host's stack. */
const char *work_host_place(Run *run);

/* Takes a string, and frees it when the work ends. */
static inline const char *work_keep(Run *run, char *text)
{
    g_ptr_array_add(run->texts, text);
    return text;
}
