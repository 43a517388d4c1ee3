/* Selected tasks that join a run while it is under way. */
#pragma once

#include "orchestrator/project/selection.h"

typedef struct {
    const GPtrArray
        *samples;  /* Selected tasks with the platforms and dependencies of all that will come */
    json_t *facts; /* for the journal's `eval` event */
    GQueue selected_tasks; /* SelectedTask, borrowed for the run; whoever adds one wakes the loop */
    bool is_open;          /* more may come */
    const char *stop_reason; /* set, it ends the run */
    /* The selected task has a verdict on which no diagnosis into a device is open. Hardware
     * evidence can still change it, and then this is called again. `id` is its task in the journal.
     */
    void (*on_settled)(const SelectedTask *selected, int id, void *data);
    void *data;
} Feed;
