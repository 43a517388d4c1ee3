/* The Python processes that goldens are forked from (runner/golden/python/cordon_server.py). Tasks
 * share one unless their `env` differs, for much of that acts only as an interpreter starts. */
#pragma once

#include "orchestrator/process/children.h"
#include "orchestrator/project/task.h"

typedef struct Pythons Pythons;
typedef struct Python Python;

Pythons *pythons_new(Children *children);

/* Dismisses each process as soon as no task holds it. */
void pythons_close(Pythons *pythons);
void pythons_free(Pythons *pythons);

/* Calls `ready` once the process has started or failed to, perhaps before this returns. The task
 * holds it until python_release. `environment` is as in Spawn, and `source` absolute. */
typedef void (*PythonReady)(Python *python, const Result *result, void *data);
void python_acquire(Pythons *pythons, const Task *task, const char *source,
                    char *const *environment, PythonReady ready, void *data);
void python_release(Python *python);

/* Changes with the interpreter, with what its environment adds to ours and with the modules that it
 * has loaded. */
const char *python_identity(const Python *python);

/* A socket to a new fork, or -1. If the process has died, acquiring again starts another. */
Fd python_connect(Python *python);
