/* Makes the sandbox that all the candidates of an evaluation start from, and finds the method by
 * which this host can apply it. The task's kind then adds what its candidates need. */
#pragma once

#include "orchestrator/project/project.h"
#include "orchestrator/project/settings.h"

/* Fails, with the remedy, on a host that cannot confine code. Clear the sandbox even then. */
bool confinement_prepare(Sandbox *sandbox, const Project *project, const Task *task,
                         const Settings *settings, GError **error);
