/* `--baseline`: the times of an earlier run, and what becomes of a task that is slower now. */
#pragma once

#include "orchestrator/journal/record.h"
#include "orchestrator/project/selection.h"

/* Returns the times in microseconds, by platform, task, model and case. */
json_t *baseline_read(const char *run_directory, GError **error);

/* Takes a pass of a timed task on a device of this model. If a case has become slower than the
 * task's margin allows, it fills `slower` with a slowdown, which a slow device could have caused
 * too. Returns false if some case has no earlier time. */
bool baseline_judge(const json_t *times, const SelectedTask *selected, const char *model,
                    const Result *pass, Result *slower);
