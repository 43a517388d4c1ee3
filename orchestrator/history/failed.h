/* Narrows a selection for --failed. */
#pragma once

#include "orchestrator/project/settings.h"
#include "orchestrator/state/history.h"

/* The history of the tasks that the settings name. An imported suite is a project of its own. */
History *failed_open_history(const Settings *settings, const char *root, GError **error);

/* Keeps the SelectedTasks that did not pass when they last ran, with their families. Unless a case
 * is named, each also gets the cases that failed. */
bool failed_select(const Settings *settings, const char *root, GPtrArray *selected_tasks,
                   GError **error);
