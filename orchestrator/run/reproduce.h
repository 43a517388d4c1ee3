/* Writes the `reproduce` command of a failure. The command selects the failed task alone, and keeps
 * every option of the run that can bear on its result. Drills are left out, because they break a
 * device and not the task. */
#pragma once

#include "orchestrator/run/session.h"

/* The command that repeats the attempt on which the verdict rests; NULL if there is none, as for a
 * candidate that could not be read. */
char *reproduce_command(const Session *session, const SelectedTask *selected, Verdict verdict,
                        const AttemptRecord *attempt);
