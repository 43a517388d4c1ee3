/* Sizes a run for --repeat. Each repeat of a task is a TaskRun of its own. */
#pragma once

#include "orchestrator/kinds/kind.h"

/* The tests that set up or clean up a fixture run once, around all repeats of its users. */
int repeat_count(const Settings *settings, const Task *task);

/* Refuses more repeats than a run can keep track of. */
bool repeat_check(const Settings *settings, const GPtrArray *selected_tasks, GError **error);

/* How many times larger the policy's window should be for these SelectedTasks. */
int repeat_window_factor(const Settings *settings, const GPtrArray *selected_tasks);
