/* A task, as its manifest describes it. */
#pragma once

#include "orchestrator/kinds/command/metrics.h"
#include "orchestrator/kinds/ctest/test.h"
#include "orchestrator/kinds/gpumode/problem.h"
#include "orchestrator/project/platforms.h"
#include "runner/format/golden_job.h"
#include "runner/format/plan.h"

typedef enum { RUNTIME_STREAM, RUNTIME_GRAPH } Runtime;
/* PATTERN_TIMEOUT is CTest's TIMEOUT_AFTER_MATCH. A Spawn takes that pattern last. */
typedef enum {
    PATTERN_PASS,
    PATTERN_FAIL,
    PATTERN_SKIP,
    PATTERN_TIMEOUT,
    PATTERN_COUNT
} PatternKind;

extern const char *const RUNTIME_NAMES[];

/* Paths below the project root are relative to it. */
typedef struct {
    GStrv sources, includes, flags, libraries;
    const char *compiler;
    GoldenKind golden_kind;
    char *golden;              /* its source or, for files, the file:line that names them */
    GPtrArray *plans;          /* Plan: for each case, one for each rank */
    char *timing_where;        /* file:line; NULL unless runs time it */
    double margin;             /* by which it may be slower than in a --baseline, as a share */
    GStrv required, forbidden; /* patterns, in a candidate's sources */
    GStrv own_includes;        /* of a candidate: they come first, for its own sources alone */
} KernelTask;

GStrv kernels_search_path(const KernelTask *kernels, bool with_own);

typedef struct {
    GStrv argv;
    GStrv build;                   /* or NULL */
    char *cwd;                     /* absolute; NULL for the task's own directory */
    int skip_code;                 /* or -1 */
    char *patterns[PATTERN_COUNT]; /* each may be NULL */
    char *where, *build_where;     /* file:line */
    GArray *limits;                /* MetricLimit; NULL if it gets no descriptor for metrics */
    Submission *submission;        /* to a GPU MODE problem, in place of all the above; or NULL */
    bool uses_our_streams;
    bool is_ctest;   /* it is judged by CTest's rules */
    CtestTest ctest; /* zero unless it is */
} CommandTask;

/* What a host or device must have, or the task is skipped. */
typedef struct {
    GStrv archs; /* the least of each vendor's, such as sm_80 */
    int64_t memory_bytes;
    GStrv programs, variables;
} Requirements;

enum { TASK_MAX_DEVICES = 1024 };

/* The Spawn's `task_name` for a manifest's task. Its directory alone identifies it, whereas its
 * name depends on the project's root. */
#define TASK_OF_DIRECTORY ""

typedef struct Task {
    /* Of a candidate: the task that it borrows from. Only the name, the error and the kernels'
     * sources, own_includes, libraries and plans are its own. */
    const struct Task *base;
    char *name;
    char *directory; /* absolute */
    char *manifest;  /* absolute, or NULL */
    char *error;     /* of a broken manifest, which leaves the rest unreliable */

    unsigned vendors; /* Vendor bits */
    bool is_simulated;
    const char *simulated_arch; /* interned; NULL for the simulator's own choice */
    Runtime runtime;
    GStrv tags;
    GStrv uses;             /* names of dependencies */
    char *uses_where;       /* file:line, or NULL */
    GStrv environment;      /* NAME=VALUE */
    int64_t timeout_ms;     /* or 0 for the run's */
    int retries;            /* or -1 for the run's */
    int devices;            /* of a command, or the ranks of kernels */
    Requirements *requires; /* or NULL */

    bool is_serial; /* no other task runs while it does: `alone`, or CTest's RUN_SERIAL */
    GStrv locks;    /* no two tasks hold one at once; may be NULL */

    /* From CTest. The arrays borrow other Tasks; each may be NULL. */
    bool is_disabled;
    GPtrArray *after;  /* the tasks that come first */
    GPtrArray *needs;  /* those of them that must not fail */
    GPtrArray *serves; /* it is selected with any of these, for it sets them up or cleans up */
    char *family;      /* the same for all tasks that are linked so, or NULL */

    /* One of these is set. */
    KernelTask *kernels;
    CommandTask *command;
} Task;

/* A task that applies everywhere and has no work yet. */
Task *task_new(const char *name, const char *directory);
void task_free(Task *task);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Task, task_free)

/* Never NULL: a manifest that cannot be used gives a task with an `error`. Discovery calls it on
 * several threads at once. */
Task *task_load(const char *root, const char *directory, const char *file_name);

/* The kernel task with other sources: `path` is a file, or a directory whose manifest, if it has
 * one, may also change how they are launched. Never NULL, as task_load. */
Task *task_load_candidate(const char *root, const Task *base, const char *name, const char *path);

/* Gives a new task the work of evaluating a submission, which it takes. */
void task_take_submission(Task *task, Submission *submission);

/* The GPU MODE problem that the task evaluates a submission to, or NULL. */
Problem *task_problem(const Task *task);

/* The directory in which a command task's `build` and `command` run. */
char *task_working_directory(const Task *task);

/* Why the task does not run on a platform, or NULL. */
const char *task_exclusion(const Task *task, const PlatformInfo *platform);

/* What the host lacks of the task's requirements, or NULL. */
char *task_unmet_by_host(const Task *task);

/* What a device lacks of them, or NULL. A simulated device has no architecture and no limit. */
char *task_unmet_by_device(const Task *task, const char *arch, int64_t memory_bytes);
