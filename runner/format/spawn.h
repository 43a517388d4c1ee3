/* What cordon asks of a supervisor (Spawn), and how the supervisor says that the child has ended
 * (Ending). A few more messages pass between them:
 *
 *   to the supervisor
 *     {"keep": true}        before a Spawn, with a descriptor to hold open for as long as it lives
 *     {"log": PATH}         names the running child's log
 *     {"end_log": true}     completes that log and begins another, between a worker's jobs
 *     {"stop": true}        ends the running child; with "timed_out" if that is why
 *     {"release": true}     ends the processes that it has kept from its last child
 *   from the supervisor
 *     {"log_ended": TAIL}   answers "end_log" with the log's last lines, or null if it is empty.
 *                           It also has the "sanitizer_report"
 *     {"timeout_ms": N}     the child's time starts afresh, with this limit. 0 is no limit, while
 *                           the supervisor waits to start it; -1 is the limit that cordon had set
 */
#pragma once

#include "runner/format/sandbox.h"

enum {
    SPAWN_GRACE_MS = 1500,      /* from SIGTERM to SIGKILL */
    SPAWN_KILL_WAIT_MS = 10000, /* after SIGKILL; a driver can take seconds to free a large GPU */
};

/* How to start a child. The lists end with NULL, and may be NULL. */
typedef struct {
    GStrv argv;
    GStrv environment; /* NAME=VALUE sets a variable, NAME alone removes it */
    char *directory;
    char *log;             /* created at the first output; a later message may name it instead */
    GStrv patterns;        /* regular expressions to look for in the output */
    bool uses_our_streams; /* no log: the child has cordon's own, and its terminal */

    char *sanitizer; /* the tool of compute-sanitizer that it runs under, or NULL */

    /* For untrusted code, a Sandbox as JSON; else NULL. The child then has a TMPDIR of its own, and
     * inherits only the variables that the sandbox allows. `environment` is added to those. */
    json_t *sandbox;
    /* The child is cordon's own and stays outside. It finds the sandbox in SANDBOX_VARIABLE, and
     * runs the untrusted code in that. */
    bool confines_others;

    /* The rest is for users' commands. */
    bool explains_timeout; /* see Ending's `stall` */
    bool needs_port;       /* it gets a free MASTER_PORT, unless `environment` has one */
    char *temporary_name;  /* of a directory to make as its TMPDIR, likewise */
    bool shares_temporary; /* later children use that directory, so it stays to the end */
    char *task_directory, *task_name; /* it waits while any other supervisor runs this task */
    int output_wait_ms;  /* how long its descendants may go on printing after it; -1 for no limit */
    bool reads_as_ctest; /* the patterns match bytes, in the lines as CTest would keep them */
    int timeout_after_match_ms; /* if not 0, its limit from when the last pattern matches */
    /* If it ends by itself, the processes that it leaves live on under this name: until they are
     * released, another child is started with the name, or cordon ends. */
    char *keep_as;
} Spawn;

/* How a child ended. */
typedef struct {
    char *error;        /* why it could not be started, or NULL */
    bool error_is_ours; /* the host lacks processes, memory or descriptors */
    int wait_status;
    bool stuck;             /* a process outlived SIGKILL */
    int leftovers;          /* processes that had to be ended after the child's own end */
    bool has_kept;          /* processes live on, as `keep_as` asked */
    char *stall;            /* after a timeout, where its processes were waiting; or NULL */
    uint32_t matched;       /* a bit for each pattern */
    bool undecided;         /* a pattern was too costly to search for */
    char *tail;             /* the last lines of the output, or NULL when there was none */
    char *sanitizer_report; /* what compute-sanitizer has said since the last log ended, or NULL */
} Ending;

extern const Field SPAWN_FIELDS[], ENDING_FIELDS[];

void spawn_clear(Spawn *spawn);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Spawn, spawn_clear)
void ending_clear(Ending *ending);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Ending, ending_clear)

/* It matches UTF-8, and `^` and `$` match at each line. */
GRegex *spawn_pattern_new(const char *pattern, GError **error);

/* For `reads_as_ctest`. NULL if the pattern is not valid. */
GRegex *spawn_byte_pattern_new(const char *pattern);

/* A `temporary_name` that nobody else has, or can guess. */
char *spawn_new_temporary_name(void);

#define SANITIZER_PROGRAM "compute-sanitizer"

/* Its path, or NULL if the host has none. */
char *spawn_find_sanitizer(void);
