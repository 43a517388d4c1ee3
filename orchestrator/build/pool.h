/* The queue of a run's CPU jobs: compiles, goldens and command builds. It runs at most `--jobs` of
 * them at once, owns their workers, and keeps the cache directory within its limit. */
#pragma once

#include "orchestrator/build/python.h"
#include "runner/format/image.h"

typedef struct Pool Pool;

/* Creates the cache's directories. */
Pool *pool_new(Children *children, const char *cache_directory, int jobs, GError **error);

/* Dismisses the workers, and trims the cache if it has grown. */
void pool_close(Pool *pool);
void pool_free(Pool *pool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pool, pool_free)

Children *pool_children(const Pool *pool);
WorkerPool *pool_workers(Pool *pool);

const char *pool_cache_directory(const Pool *pool);

/* The most bytes that one golden may add to the cache. More would push out the compiled code of a
 * whole project. */
int64_t pool_cache_share(const Pool *pool);

/* Records that a job may have added this much to the cache, and trims it when enough has come. */
void pool_cache_has_grown(Pool *pool, int64_t bytes);

enum { POOL_COMPILE_TIMEOUT_MS = 60 * 60 * 1000 };

/* Queues a compile for a compile worker. The callback borrows its arguments, and `image` is NULL
 * unless the result is a pass. */
typedef void (*CompileDone)(Image *image, const Result *result, void *data);
void pool_compile(Pool *pool, const CompileRequest *request, int64_t timeout_ms, CompileDone done,
                  void *data);

/* Calls `start` when a slot is free, ahead of the compiles, because such jobs complete tasks that
 * are already under way. The job gives the slot back with pool_release. */
void pool_run(Pool *pool, void (*start)(void *data), void *data);
void pool_release(Pool *pool);
