/* Makes the sandbox that all the candidates of an evaluation start from, and finds the method by
 * which this host can apply it. The task's kind then adds what its candidates need. */
#pragma once

#include "orchestrator/project/settings.h"

/* The domain of the error that says that this host cannot confine code. */
#define CONFINEMENT_ERROR (g_quark_from_static_string("cordon-confinement"))

/* Fails, with the remedy, on a host that cannot confine code. Clear the sandbox even then. */
bool confinement_prepare(Sandbox *sandbox, const char *root, const char *task_directory,
                         const Settings *settings, GError **error);

/* Returns why a program cannot run in the sandbox, or NULL. */
char *confinement_try(const Sandbox *sandbox);
