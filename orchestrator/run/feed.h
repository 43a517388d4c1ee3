/* A Feed lets selected tasks join a run that is under way. `cordon eval` adds its candidates so. */
#pragma once

#include "orchestrator/project/selection.h"

typedef struct {
    /* SelectedTasks that have the platforms and the dependencies of all that will come. */
    const GPtrArray *samples;
    json_t *facts;           /* for the journal's `eval` event */
    GQueue selected_tasks;   /* borrowed for the whole run; whoever adds one must wake the loop */
    bool is_open;            /* more may come */
    const char *stop_reason; /* setting it ends the run */
    bool is_cut_short;       /* the run is stopping, so verdicts rest on whatever is known by now */
    /* Called when a task has a verdict that no open diagnosis of a device can change. Evidence from
     * the hardware still can, and then this is called again. `id` is its number in the journal.
     * It may be NULL. */
    void (*on_settled)(int id, void *data);
    void *data;
} Feed;
