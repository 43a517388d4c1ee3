/* Takes selected tasks to their verdicts, which go to the journal. */
#pragma once

#include "orchestrator/history/baseline.h"
#include "orchestrator/journal/journal.h"
#include "orchestrator/run/feed.h"
#include "orchestrator/run/head_start.h"

typedef struct {
    const Settings *settings;
    const char *root;
    const GPtrArray *selected_tasks;
    const GPtrArray *dependencies; /* or NULL outside a project */
    Journal *journal;
    char *const *arguments;    /* the command line, for --resume */
    const GPtrArray *warnings; /* or NULL */
    Feed *feed;                /* or NULL */
    json_t *earlier_times;     /* or NULL */
    HeadStart *head_start;     /* or NULL */
} RunRequest;

/* Selected tasks that already have a verdict in the journal are left alone, unless it is `not_run`
 * or their reruns at a pin are unfinished. An error means that nothing was run. */
bool run_tasks(const RunRequest *request, GError **error);

/* Only compiles them, and runs the `build` of commands. */
bool run_builds(const RunRequest *request, GError **error);
