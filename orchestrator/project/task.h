/* A Task is one piece of work as its manifest or its suite describes it, before any platform or
 * case has been chosen. It holds what all kinds of task have in common; see kinds/kind.h. */
#pragma once

#include "orchestrator/project/platforms.h"

typedef struct Kind Kind;

typedef enum { RUNTIME_STREAM, RUNTIME_GRAPH } Runtime;
extern const char *const RUNTIME_NAMES[];

/* What a host or device must have, or the task is skipped. */
typedef struct {
    GStrv archs; /* the oldest architecture of each vendor that will do, such as sm_80 */
    int64_t memory_bytes;
    GStrv programs, variables;
} Requirements;

enum { TASK_MAX_DEVICES = 1024 };

typedef struct Task {
    const Kind *kind;
    void *data; /* the kind's own, or NULL */
    GDestroyNotify free_data;

    /* For a candidate of `cordon eval`, the task that it borrows from. Only the name, the error and
     * the kind's data are then its own. */
    const struct Task *base;
    char *name;
    char *directory;           /* absolute */
    char *manifest;            /* absolute, or NULL */
    const char *defaults_file; /* interned; the project's file, if that has `defaults` */
    bool is_imported;          /* it is a test of a suite, so its name is not a directory */
    char *error;               /* why it is broken, in which case the rest is unreliable; or NULL */
    char *error_detail;        /* further lines on that, or NULL */

    bool is_suite; /* an attempt at it lists tests, which then take its place */
    bool
        has_markers; /* its tests have tags of their own, which `markers` in cordon.yaml may name */
    Result *listing_failure; /* why they have not, or NULL */
    const char *suite_name;  /* interned; for a test, the name of that task; or NULL */
    size_t prefix_length;    /* of its name, if the suite's was put first to make that unique */

    unsigned vendors; /* Vendor bits */
    bool is_simulated;
    const char *simulated_arch; /* interned; NULL for the simulator's own choice */
    const char *skip_reason;    /* why it runs on no platform, or NULL */
    Runtime runtime;
    GStrv tags;
    GStrv cases;            /* their names, or NULL for a task that has no cases */
    GStrv environment;      /* NAME=VALUE */
    int64_t timeout_ms;     /* or 0 for the run's */
    int retries;            /* or -1 for the run's */
    int devices;            /* how many an attempt needs at once */
    Requirements *requires; /* or NULL */
    bool runs_alone;        /* no other task runs while it does */
    bool runs_last;         /* after all the others, and alone */
    bool takes_all_devices; /* in place of `devices`: all those of one model */
    bool fills_jit_cache; /* it is likely to spend its time compiling, since that cache is empty */
    const char *batch;    /* interned; neighbours that share it are best run by one worker */
    GStrv locks;          /* no two tasks hold the same one at once; may be NULL */

    GStrv uses;                /* the names of its dependencies; may be NULL */
    char *uses_where;          /* the file:line that lists them; NULL if there are none */
    GStrv dependency_includes; /* their include directories, once checked out; or NULL */
    bool builds_in_place;      /* it builds against them, and may write into them */

    char *timing_where;        /* the file:line that asks for it to be timed, or NULL */
    double margin;             /* the share by which it may be slower than in a --baseline run */
    const char *ranking;       /* its usual --score for candidates, or NULL */
    bool can_vary_values;      /* --stress can give it other inputs */
    const char *answers_where; /* the file:line of answers that fit one set of inputs; or NULL */

    /* The order among the tests of a suite. The arrays borrow other Tasks; each may be NULL. */
    GPtrArray *after;  /* the tasks that come first */
    GPtrArray *needs;  /* those of them that must not fail */
    GPtrArray *serves; /* the tasks that it sets up or cleans up, and is selected with */
    char *family;      /* a name that all tasks which are linked in these ways share; or NULL */
} Task;

/* A task that applies to every platform, and has none of its kind's data yet. */
Task *task_new(const Kind *kind, const char *name, const char *directory);

/* A test with the kind, the directory and the settings of the task that stands for its suite. */
Task *task_new_in_suite(const Task *suite, const char *name);
void task_free(Task *task);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Task, task_free)

/* Why the task does not run on a platform, or NULL. */
const char *task_exclusion(const Task *task, const PlatformInfo *platform);

/* Which of the task's requirements the host does not meet, or NULL. */
char *task_unmet_by_host(const Task *task);

/* The same for a device. A simulated device has no architecture and no limit on memory. */
char *task_unmet_by_device(const Task *task, const char *arch, int64_t memory_bytes);
