/* Selection decides which tasks run, on which platforms and with which cases. */
#pragma once

#include "base/json.h"
#include "orchestrator/project/task.h"
#include "runner/format/check_options.h"

/* The options that select. */
typedef struct {
    unsigned platforms; /* a bit for each of PLATFORMS; none means every simulator */
    int runtime;        /* or -1 */
    GStrv filters, tags;
    char *case_name;
    bool all_cases;
    const char *sanitizer;  /* the tool of --sanitize, or NULL */
    bool is_stressed;       /* --stress */
    int shard, shard_count; /* the first is 1; no count means no sharding */
    char *durations;        /* a file that balances the shards, or NULL */
    char *split;            /* a file that lists them, or NULL */
} Selection;

/* One task on one platform. It gets one verdict, and is one row of the summary. */
typedef struct SelectedTask {
    const Task *task;
    const PlatformInfo *platform;
    GPtrArray *cases; /* the selected ones among the task's own strings, in its order */
    char *skip_reason;
    CheckOptions checks;
    const char *sanitizer; /* as in Selection */
    bool is_ambiguous; /* its directory, or a filter of its name, would select other tasks too */
    int id;            /* its number in the journal, once a run has enrolled it */

    /* For a candidate: the same cases with the task's own code, and the start of the command that
     * evaluates it again, which is "" if there is none. Otherwise both are NULL. */
    const struct SelectedTask *baseline;
    const char *command;

    /* For a task that uses dependencies: the run of dependency triage that this is. */
    struct TriageRun *triage;
    bool is_rerun; /* at other commits than the run's own */
} SelectedTask;

/* Whether it selects a task that has no cases, on whatever platform. */
bool selection_takes(const Selection *selection, const Task *task);

/* Returns SelectedTasks, which borrow from the tasks. */
GPtrArray *selection_apply(const Selection *selection, const GPtrArray *tasks);

/* The names of its selected cases, as a JSON array. */
json_t *selection_list_cases(const SelectedTask *selected);
