/* Writes the `reproduce` command of a failure: the one place that knows which options of a run can
 * bear on a result. The command selects the failed task alone and keeps every such option. Drills
 * are left out, for what they break is a device and not the task. For this directory alone. */
#pragma once

#include "orchestrator/run/session.h"

/* The command that repeats the attempt on which the verdict rests; NULL if there is none, as for a
 * candidate that could not be read. */
char *reproduce_command(const Session *session, const SelectedTask *selected, Verdict verdict,
                        const AttemptRecord *attempt);
