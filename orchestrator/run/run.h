/* The run loop takes selected tasks to their verdicts, and writes all that happens to the journal.
 * It makes no decision itself: the policy decides, and each task's kind does the work. */
#pragma once

#include "orchestrator/history/baseline.h"
#include "orchestrator/journal/journal.h"
#include "orchestrator/run/feed.h"
#include "orchestrator/run/head_start.h"
#include "orchestrator/workers/workers.h"

typedef struct Session Session;
typedef struct PlatformRun PlatformRun;
typedef struct TaskRun TaskRun;
typedef struct Triages Triages;

/* How the run loop hands the tasks that use dependencies to triage/, which is built on top of it.
 * triage/triage.c describes each call. */
typedef struct {
    Triages *(*create)(Session *session);
    void (*free)(Triages *triages);
    void (*add)(Triages *triages, PlatformRun *run, const SelectedTask *selected);
    bool (*advance)(Triages *triages);
    bool (*are_done)(const Triages *triages);
    bool (*hear)(const TaskRun *task_run, Verdict earlier);
    bool (*may_prepare)(const TaskRun *task_run);
} TriageHooks;

typedef struct {
    const Settings *settings;
    const char *root;
    const GPtrArray *selected_tasks; /* the run gives each its `id` */
    Journal *journal;
    char *const *arguments; /* the command line, for --resume */
    const TriageHooks *triage;

    /* Each of the rest may be NULL. */
    const GPtrArray *dependencies;
    const GPtrArray *warnings;
    Feed *feed;
    json_t *earlier_times; /* from baseline_read */
    HeadStart *head_start;
    WorkerPool *servers; /* for Python's fork servers, if they are to outlive the run */
} RunRequest;

/* A task that already has a verdict in the journal is left alone, unless that is `not_run` or its
 * dependency triage is unfinished. An error means that nothing was run. */
bool run_tasks(const RunRequest *request, GError **error);

/* For `cordon build`: only compiles the tasks, and runs the `build` of commands. */
bool run_builds(const RunRequest *request, GError **error);
