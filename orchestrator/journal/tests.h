/* A test is the thing that has one verdict: each case of a kernel task that ran several, and any
 * other task as a whole. Reports that list tests get them here, each in the shape of a task. */
#pragma once

#include "orchestrator/journal/record.h"

/* A TaskRecord for each test of the task. A case is named `TASK[CASE]`, and has the attempts that
 * reached it, with its own result and an equal share of their time. They borrow from the task. */
GPtrArray *tests_of_task(const TaskRecord *task);

/* The same for every task of the run. */
GPtrArray *tests_of_record(const Record *record);
