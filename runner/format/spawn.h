/* What cordon asks of a warden, and how the warden says that the child has ended. Between the two
 * cordon may send {"log": PATH} and {"stop": true}. Before them, {"keep": true} brings a descriptor
 * that stays open for as long as the warden lives. */
#pragma once

#include "base/json.h"

enum {
    SPAWN_GRACE_MS = 1500,      /* from SIGTERM to SIGKILL */
    SPAWN_KILL_WAIT_MS = 10000, /* after SIGKILL; a driver can take seconds to free a large GPU */
};

/* The lists end with NULL and may be NULL. */
typedef struct {
    GStrv argv;
    GStrv environment; /* NAME=VALUE sets a variable, NAME alone removes it */
    char *directory;
    char *log;             /* created at the first output; a later message may name it instead */
    GStrv patterns;        /* regular expressions to look for in the output */
    bool uses_our_streams; /* no log: the child has cordon's own, and its terminal */
} Spawn;

typedef struct {
    char *error;        /* why it could not be started, or NULL */
    bool error_is_ours; /* the host lacks processes, memory or descriptors */
    int wait_status;
    bool stuck;       /* a process outlived SIGKILL */
    int leftovers;    /* processes that had to be ended after the child's own end */
    uint32_t matched; /* a bit for each pattern */
    bool undecided;   /* a pattern was too costly to search for */
    char *tail;       /* the last lines of the output, or NULL when there was none */
} Ending;

json_t *spawn_to_json(const Spawn *spawn);
void spawn_from_json(const json_t *object, Spawn *spawn);
void spawn_clear(Spawn *spawn);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Spawn, spawn_clear)

json_t *ending_to_json(const Ending *ending);
void ending_from_json(const json_t *object, Ending *ending);
void ending_clear(Ending *ending);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Ending, ending_clear)

/* It matches UTF-8, and `^` and `$` match at each line. */
GRegex *spawn_pattern_new(const char *pattern, GError **error);
