/* Lists the tests of suites. A suite may open a GPU as it lists them, and may have to be built
 * first. So its listing is a task, in a short run that comes before the run of the tests. */
#pragma once

#include "orchestrator/cli/commands.h"

/* The tasks of the suite that an option such as --pytest names. */
GPtrArray *suites_import(const Workload *workload, const Settings *settings, GError **error);

/* Replaces each task that stands for a suite with the suite's tests. One that cannot be built or
 * listed stays, and will get that failure as its verdict. */
bool suites_expand(Workload *workload, const Settings *settings, GError **error);
