/* The CPU jobs of a run, no more of them at once than `--jobs`. */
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
Pythons *pool_pythons(const Pool *pool);

const char *pool_cache_directory(const Pool *pool);

/* The most that one golden may add to the cache. */
int64_t pool_cache_share(const Pool *pool);

/* Says that a job may have added so much, which the cache is trimmed for. */
void pool_cache_has_grown(Pool *pool, int64_t bytes);

enum { POOL_COMPILE_TIMEOUT_MS = 60 * 60 * 1000 };

/* Both arguments are borrowed; `image` is NULL unless the result is a pass. */
typedef void (*CompileDone)(Image *image, const Result *result, void *data);
void pool_compile(Pool *pool, const CompileRequest *request, int64_t timeout_ms, CompileDone done,
                  void *data);

/* Calls `start` when a slot is free, ahead of compiles: such jobs finish tasks that are under way.
 * The job gives the slot back with pool_release. */
void pool_run(Pool *pool, void (*start)(void *data), void *data);
void pool_release(Pool *pool);
