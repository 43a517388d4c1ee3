/* Python problems: a reference in one file, which `cordon eval` takes in place of a task, and the
 * candidates for it. docs/python.md has the formats. A checker (runner/python_test) does each
 * attempt, with forks of a server that has imported PyTorch. This header is for this folder, and
 * for GPU MODE problems, whose passes the same checker confirms. */
#pragma once

#include "orchestrator/kinds/kind.h"
#include "runner/format/python_job.h"

/* The inputs and wanted outputs that one job has left for the later ones. */
typedef struct {
    json_t *described;
    GArray *files;
} KeptTrials;

/* What the candidates of one evaluation share. */
typedef struct {
    char *path, *name;
    char *inputs; /* the absolute path of --inputs, or NULL */
    const EvalSettings *asked;
    bool is_reviewed;
    bool has_triton; /* a candidate that imports it has passed */
    Rounding rounding;
    char *warning;    /* from the review, or NULL */
    GHashTable *kept; /* KeptTrials, by platform and model of device */
} PythonProblem;

/* The data of a Task. */
typedef struct {
    PythonProblem *problem;                          /* a counted reference */
    GBytes *source;                                  /* NULL for the reference's own task */
    bool uses_triton, uses_extensions, uses_streams; /* as far as its text shows */
    /* How its last attempt failed, if others on its device may have caused that; else none. */
    Outcome shared_failure;
} PythonCode;

/* The data of a Preparation. */
typedef struct {
    WorkerPool *servers;
    const char *module; /* of Python, whose `main` is the fork server */
    char *directory;    /* one more that the candidate may write to, or NULL */
    char *extensions;   /* the directory in which the candidate's are built, or NULL */
    char *arch_list;    /* the setting that names the GPUs for which they are built, or NULL */
} PythonBuild;

/* checker.c */

typedef struct {
    const SelectedTask *selected;
    const Settings *settings;
    const PythonBuild *build;
    Children *children;
    PythonJob job;            /* with the members that differ between the jobs of one candidate */
    const GArray *kept_files; /* of `job.kept`, or NULL */
    char *const *environment;
    const char *log;
    int64_t timeout_ms;
    const PythonCode *code;
} CheckerRequest;

typedef struct {
    Result result;
    PythonFindings findings;
    GArray *kept_files;
    bool has_log, is_stuck;
} CheckerEnd;

/* Runs one job. The callback may take members of the CheckerEnd, and leave NULL in their place. */
typedef void (*CheckerDone)(CheckerEnd *end, void *data);
void python_run_checker(const CheckerRequest *request, CheckerDone done, void *data);

/* As python_acquire, for the server that the candidate's processes are forked from. */
void python_acquire_server(const SelectedTask *selected, const Settings *settings,
                           const PythonBuild *build, OnceDone ready, void *data);

/* prepare.c */
void python_prepare(PrepareRequest *request);

/* attempt.c */
void python_start(const AttemptRequest *request, AttemptDone done, void *data);
void kept_trials_free(KeptTrials *kept);
