/* Which tasks run, on which platforms and with which cases. */
#pragma once

#include "orchestrator/project/task.h"
#include "runner/format/check_options.h"

typedef struct {
    unsigned platforms; /* a bit for each of PLATFORMS; none means every simulator */
    int runtime;        /* or -1 */
    GStrv filters, tags;
    char *case_name;
    bool all_cases;
    int shard, shard_count; /* the first is 1; no count means no sharding */
    char *durations;        /* a file that balances the shards, or NULL */
    char *split;            /* a file that lists them, or NULL */
} Selection;

/* One task on one platform: a row of the summary. */
typedef struct SelectedTask {
    const Task *task;
    const PlatformInfo *platform;
    GPtrArray *plans; /* borrowed Plans; NULL for a command or a broken task */
    char *skip_reason;
    CheckOptions checks;
    const struct SelectedTask
        *baseline;       /* of a candidate: the same cases with the task's own kernels */
    const char *command; /* that runs it again, less options; NULL if usual, "" if none */
    bool is_ambiguous;   /* its directory, or its name as a filter, would select other tasks too */
} SelectedTask;

/* Returns Selected tasks, which borrow from the tasks. */
GPtrArray *selection_apply(const Selection *selection, const GPtrArray *tasks);
