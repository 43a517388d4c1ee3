/* A kind of task says how such tasks are loaded, prepared and attempted. Each kind is a folder here
 * and a row in table.c. Code outside this directory calls through a task's Kind, and never asks
 * which one it is. docs/architecture.md shows how to add a kind. */
#pragma once

#include "orchestrator/kinds/fault_line.h"
#include "orchestrator/project/manifest.h"

/* What the scheduler must know of a task beyond what the Task itself says. */
typedef struct {
    size_t bytes;            /* the memory that it holds while it is prepared */
    bool takes_early_runner; /* it can use a runner that has opened the device ahead of time */
} TaskNeeds;

/* The files that a task is known to read. Paths are absolute, or start at the project's root. */
typedef struct {
    GStrvBuilder *sources;  /* whose #include lines are followed too */
    GStrvBuilder *includes; /* the directories in which those are looked for */
    bool is_complete;       /* it reads no C, C++, CUDA or HIP file besides those */
    /* Files that the project's build or an installer writes, which may differ between hosts. */
    GStrvBuilder *built;
    /* Command lines, or NULL, whose words may name more files from `directory`. */
    char *const *commands[2];
    const char *directory;
    char *const *trees; /* directories in which it may read any file, or NULL */
} TaskInputs;

/* A file, or a stretch of memory in one, whose content decides an attempt's result. */
typedef struct {
    Fd fd;
    size_t offset, size;
} FileSpan;

/* A candidate that `cordon eval` has been given for a task. */
typedef struct {
    const char *root, *name;
    const char *path; /* a file or a directory */
    EvalMode mode;
    int trials;
    uint64_t seed;
    bool scores_last_case; /* so the others need not be timed */
} CandidateSource;

/* For a kind whose code a candidate can replace. */
typedef struct {
    /* Applies the options of `cordon eval` to the task, or refuses those that it cannot honour. */
    bool (*accept)(Task *task, const EvalSettings *asked, GError **error);
    /* Never returns NULL: a candidate that cannot be used has an `error`. */
    Task *(*load)(const Task *task, const CandidateSource *source);
    /* The name under which a candidate that came as text is saved. */
    const char *(*file_name)(const Task *task);
    /* Hides the task's answers in the candidates' sandbox, and allows what they need. */
    void (*confine)(const Task *task, const char *root, Sandbox *sandbox);
    bool has_python_options; /* it takes --ranks, --inputs and --dry-run */
    bool has_profiler;       /* of its own, so it needs none of the platform's */
} CandidateOps;

/* What a kind is given to list the tests of a suite. */
typedef struct {
    const Settings *settings;
    GPtrArray *warnings;
    /* Takes tasks that stand for suites to their verdicts, in a run of their own. Each that does
     * not pass is given a `listing_failure`. */
    bool (*list_all)(const GPtrArray *tasks, void *data, GError **error);
    void *data;
    WorkerPool *servers; /* for Python's fork servers, if they are to outlive the suite; or NULL */
} SuiteRequest;

struct Kind {
    const char *name;

    /* A kind that has manifests sets these. `describes` may be NULL in the table's last row. */
    bool (*describes)(const Document *manifest);
    const char *const *keys; /* besides the common ones; NULL if the format is not cordon's */
    const char *marked_by;   /* how a manifest shows that it is of this kind, for messages */
    void (*load)(const Manifest *manifest);

    /* A kind whose task is one file, which only `cordon eval` takes, sets these. */
    const char *suffix;
    Task *(*load_file)(const char *path);

    /* A kind that has an option such as --ctest sets this, to list the suite's Tasks. */
    GPtrArray *(*import)(const SuiteRequest *request, GError **error);

    /* For a task that `is_suite`, once it has been prepared and an attempt at it has passed: adds
     * the suite's tests, each made by task_new_in_suite. The task is freed afterwards. */
    void (*expand)(const Task *suite, GPtrArray *tests, GPtrArray *warnings);

    /* Its attempts run users' programs in a directory. They may use files, ports and services, so
     * they can collide, and only one attempt at a task runs at a time. */
    bool has_side_effects;

    /* Its attempts run in long-lived workers, which it keeps in the device handles' pools. Several
     * share a device by default. */
    bool has_workers;

    /* Its tasks share a device by default, once an attempt has reported that it `is_small`. */
    bool shares_if_small;

    /* A worker must be told all its tests as it starts, so an attempt claims `followers`. */
    bool claims_followers;

    /* Every kind has this. It must not call `done` before it has returned. */
    void (*start)(const AttemptRequest *request, AttemptDone done, void *data);

    /* Each of the rest may be NULL. */
    TaskNeeds (*needs)(const SelectedTask *selected);
    /* Like `start`, but in a fresh process and with no effect on other attempts. A kind that has it
     * gets the lines of its faults (fault_line.h). */
    void (*start_apart)(const AttemptRequest *request, AttemptDone done, void *data);
    /* Builds what the attempts need, and ends with prepare_finish. */
    void (*prepare)(PrepareRequest *request);
    void (*list_inputs)(const Task *task, TaskInputs *inputs);
    /* For --changed: adds the FileSpans that an attempt is given, and returns everything else that
     * it is given. Returns NULL if the attempt can read more than that. */
    json_t *(*fingerprint)(const Task *task, const Preparation *preparation, GArray *spans);
    /* Appends those options of the run that bear on the result of this kind alone. They go into its
     * `reproduce` command, and a result is reused only while they stay the same. */
    void (*add_options)(const SelectedTask *selected, const Settings *settings, GString *command);
    const CandidateOps *candidates;
};

/* Loads the manifest as the kind that it describes. It never returns NULL: a manifest that cannot
 * be used gives a task with an `error`. Discovery calls it on several threads at once. */
Task *kinds_load_task(const char *root, const Node *defaults, const char *directory,
                      const char *file_name);

/* Returns NULL unless the path has the suffix of a kind whose task is one file. */
Task *kinds_load_file(const char *path);

/* Lists the tasks of the suite that the settings name. */
GPtrArray *kinds_import_suite(const SuiteRequest *request, GError **error);

TaskNeeds kind_needs(const SelectedTask *selected);

TaskInputs kind_list_inputs(const Task *task);
void task_inputs_clear(TaskInputs *inputs);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TaskInputs, task_inputs_clear)
