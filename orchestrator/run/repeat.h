/* --repeat. Each repeat of a row is a task run, and the row gets the worst of their verdicts. For
 * this directory alone. */
#pragma once

#include "orchestrator/run/platform_run.h"

/* The tests that set up or clean up a fixture run once, around all repeats of its users. */
int repeat_count(const Settings *settings, const Task *task);

/* Refuses more repeats than a run can keep track of. */
bool repeat_check(const Settings *settings, const GPtrArray *selected_tasks, GError **error);

/* How many times larger the policy's window should be for these Rows. */
int repeat_window_factor(const Settings *settings, const GArray *rows);

/* For a row whose task runs all have verdicts: a failure is a race if a repeat passed on its model.
 */
void repeat_find_races(const TaskRun *task_run);

/* Likewise: "3 of 20 repeats did not pass", or NULL if there is nothing to add. */
char *repeat_remark(const TaskRun *task_run);
