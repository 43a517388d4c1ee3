/* Cordon's end of the Python fork servers (runner/python/cordon_forks.py), which goldens and pytest
 * use. Tasks share a server unless their `env` differs, because many variables act only as an
 * interpreter starts. */
#pragma once

#include "orchestrator/build/once.h"
#include "orchestrator/project/task.h"
#include "orchestrator/workers/workers.h"

typedef struct Python Python;

typedef struct {
    const Task *task;   /* whose `env` may name the interpreter */
    const char *script; /* in share/cordon */
    char *const *arguments;
    char *const *environment;      /* as in Spawn */
    const char *purpose, *package; /* for the message if it cannot start: what needs what */
    /* If this is set, it takes the place of the arguments in deciding who shares the server. */
    const char *name;
    const char *directory; /* that it runs in, or NULL if that does not matter */
    bool is_fresh;         /* it replaces the server that would have been shared */
    json_t *sandbox;       /* as in Spawn, if its forks confine themselves; else NULL */
} PythonRequest;

/* The interpreter that a task uses, as a path or a name to look for on PATH. */
const char *python_program(const Task *task);

/* Calls `ready` once the server has started or failed to, perhaps before this returns. The Once's
 * value is the Python, which the caller holds until python_release. */
void python_acquire(WorkerPool *pool, const PythonRequest *request, OnceDone ready, void *data);
void python_release(Python *python);

/* Text for the key of a cached golden. It changes with the interpreter, with what its environment
 * adds to cordon's, and with the modules that it has loaded. */
const char *python_identity(const Python *python);

/* Whether each of the pool's servers has started, and nobody holds it. */
bool python_are_idle(const WorkerPool *pool);

/* Returns a file that one of the pool's servers has loaded and that has changed since, or NULL. */
char *python_find_outdated(const WorkerPool *pool);

/* Returns a socket to a new fork, or -1. If the server has died, acquiring again starts another. */
Fd python_connect(Python *python);

/* For runner/python/cordon_bytecode.py. */
char *python_bytecode_directory(const char *cache_directory);
