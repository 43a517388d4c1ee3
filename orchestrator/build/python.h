/* The Python fork servers that golden jobs use (runner/golden/python/cordon_server.py). A server
 * pays for the interpreter's start and for the imports once, and forks for each golden. Tasks share
 * one unless their `env` differs, because many variables act only as an interpreter starts. */
#pragma once

#include "orchestrator/build/once.h"
#include "orchestrator/project/task.h"
#include "orchestrator/workers/workers.h"

typedef struct Python Python;

/* Calls `ready` once the server has started or failed to, perhaps before this returns. The Once's
 * value is the Python, which the task holds until python_release. `environment` is as in Spawn, and
 * `source` is the golden's absolute path. */
void python_acquire(WorkerPool *pool, const Task *task, const char *source,
                    char *const *environment, OnceDone ready, void *data);
void python_release(Python *python);

/* Text for the key of a cached golden. It changes with the interpreter, with what its environment
 * adds to cordon's, and with the modules that it has loaded. */
const char *python_identity(const Python *python);

/* Returns a socket to a new fork, or -1. If the server has died, acquiring again starts another. */
Fd python_connect(Python *python);
