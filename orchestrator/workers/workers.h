/* A pool of workers: child processes that are too costly to start for each job. A user of the pool
 * finds an idle worker by its key, or starts one, takes it for a job and gives it back. The pool
 * dismisses the workers that are no longer wanted, and gives each job a log of its own.
 *
 * A run has one pool for its CPU jobs (compile workers, Python fork servers, golden jobs). Each
 * device handle has another for the processes that have its device open. */
#pragma once

#include "orchestrator/process/children.h"

typedef struct Worker Worker;

/* What the workers of one sort have in common. Every callback's `data` is the Worker. */
typedef struct {
    void (*on_message)(const json_t *message, void *data);
    /* The process has ended. Whoever has taken the worker must still give it back. */
    void (*on_end)(const Ending *ending, StopReason reason, void *data);
    /* Answers worker_end_job. The ending is as for child_end_log. */
    void (*on_job_end)(const Ending *ending, void *data);
    /* Frees what the enclosing struct owns. May be NULL. */
    void (*clear)(void *data);
    /* Many users may hold such a worker at once, as they do a fork server. If it ends before it is
     * ready it keeps its key, so that later users learn why and do not start it again. */
    bool is_shared;
    /* How long it may take to end once it is dismissed, or 0 for a few seconds. */
    int64_t dismissal_ms;
    /* Set in place of `on_message` for a user's program, as in ChildEvents. */
    void (*on_written)(const char *bytes, size_t size, void *data);
} WorkerType;

/* To make a pool, set `children` and zero the rest. */
typedef struct {
    Children *children;
    /* Called, if it is set, when a worker ends although it was idle and still wanted. */
    void (*on_lost)(const Worker *worker, void *data);
    void *data;
    GQueue all; /* Worker, the one last given back first; includes those that are still exiting */
    bool is_closed;
} WorkerPool;

/* The first member of a struct that its user allocates with g_new. The pool frees that struct once
 * the process has ended and nobody holds it. */
struct Worker {
    WorkerPool *pool;
    const WorkerType *type;
    /* Workers with equal keys are interchangeable. The string is borrowed. Its holder may change
     * it, or set it to NULL to have the worker dismissed when it is given back. */
    const char *key;
    Child *child; /* NULL once the process has ended */
    ChildEvents events;
    int holders;
    bool is_ready; /* set by its user when the process has finished starting up */
};

/* Adds an idle worker to the pool. */
void worker_start(Worker *worker, WorkerPool *pool, const WorkerType *type, const char *key,
                  const Spawn *spawn);

/* Returns a worker with this key that may be taken, a ready one if possible, or NULL. */
void *workers_find(const WorkerPool *pool, const char *key);

void worker_take(Worker *worker);
void worker_give_back(Worker *worker);

/* Takes the worker and sets the job's time limit. Unless `log` is NULL, what the worker has printed
 * since its last job, and what it prints from now on, goes to that file. */
void worker_begin_job(Worker *worker, int64_t timeout_ms, const char *log);

/* Completes the log of a job that the worker has reported as done, and then calls `on_job_end`; or
 * `on_end`, if the process ends first. The next job must wait for that, or their output would mix.
 */
void worker_end_job(Worker *worker);

/* Of the idle workers whose keys begin with `prefix`, dismisses all but the first `keep`, and
 * returns how many are left. */
guint workers_keep(WorkerPool *pool, const char *prefix, guint keep);

/* Dismisses the idle workers now, and each of the others when it is given back. */
void workers_close(WorkerPool *pool);

/* Frees the workers that are left. No callback of their children may come afterwards. */
void workers_clear(WorkerPool *pool);
