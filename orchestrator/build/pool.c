#include "orchestrator/build/pool.h"

#include "base/text.h"
#include "orchestrator/build/trim.h"

#include <errno.h>

/* A job that waits for a slot, or a compile that has one. */
typedef struct {
    Pool *pool;
    void (*start)(void *data); /* NULL for a compile */
    json_t *request;
    int64_t timeout_ms;
    CompileDone done;
    void *data;
    bool is_alone; /* its compiler was killed once, so now it runs with no other job */
} PoolJob;

typedef struct {
    Worker worker;
    PoolJob *job; /* or NULL while it is idle */
} CompileWorker;

/* The workers that compile candidates have none of the user's secrets in their environment. */
static const char COMPILE[] = "compile", COMPILE_CONFINED[] = "compile confined";

struct Pool {
    WorkerPool workers;
    char *cache_directory;
    int64_t cache_limit_bytes;
    int slots, used;
    GQueue compiles, others; /* PoolJob */
    int64_t untrimmed_bytes;
};

static void dispatch(Pool *pool);

Pool *pool_new(Children *children, const char *cache_directory, int jobs, GError **error)
{
    int64_t limit_bytes = 0;
    if (!trim_read_limit(&limit_bytes, error))
        return NULL;
    for (const char *const *name = (const char *[]){"objects", "scratch", NULL}; *name; name++) {
        g_autofree char *path = g_build_filename(cache_directory, *name, NULL);
        if (g_mkdir_with_parents(path, 0777) != 0) {
            error_set(error, "cannot create %s: %s; name a writable directory with --cache", path,
                      g_strerror(errno));
            return NULL;
        }
    }
    Pool *pool = g_new(Pool, 1);
    *pool = (Pool){.workers.children = children,
                   .cache_directory = g_strdup(cache_directory),
                   .cache_limit_bytes = limit_bytes,
                   .slots = jobs};
    return pool;
}

void pool_close(Pool *pool)
{
    workers_close(&pool->workers);
    if (pool->untrimmed_bytes)
        trim_cache(pool->cache_directory, pool->cache_limit_bytes);
}

void pool_free(Pool *pool)
{
    workers_clear(&pool->workers);
    g_free(pool->cache_directory);
    g_free(pool);
}

Children *pool_children(const Pool *pool)
{
    return pool->workers.children;
}

WorkerPool *pool_workers(Pool *pool)
{
    return &pool->workers;
}

const char *pool_cache_directory(const Pool *pool)
{
    return pool->cache_directory;
}

int64_t pool_cache_share(const Pool *pool)
{
    return pool->cache_limit_bytes / 4;
}

void pool_cache_has_grown(Pool *pool, int64_t bytes)
{
    pool->untrimmed_bytes += bytes;
    if (pool->untrimmed_bytes < pool_cache_share(pool))
        return;
    trim_cache(pool->cache_directory, pool->cache_limit_bytes);
    pool->untrimmed_bytes = 0;
}

static int slots_for(const PoolJob *job)
{
    return job->is_alone ? job->pool->slots : 1;
}

static void finish_compile(PoolJob *job, Image *image, Result *result, bool was_killed, bool is_own)
{
    Pool *pool = job->pool;
    pool->used -= slots_for(job);
    if (was_killed && !job->is_alone) {
        job->is_alone = true;
        g_queue_push_head(&pool->compiles, job);
        /* An idle worker that has used NVRTC holds much memory. */
        workers_keep(&pool->workers, COMPILE, 0);
    } else {
        if (was_killed && !is_own)
            result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                       "the compiler was killed twice, the second time running alone; give the "
                       "runner more memory");
        job->done(image, result, job->data);
        json_decref(job->request);
        g_free(job);
    }
    dispatch(pool);
}

static void on_answer(const json_t *answer, void *data)
{
    Worker *worker = data;
    PoolJob *job = g_steal_pointer(&((CompileWorker *)data)->job);
    g_auto(Result) result = {0};
    json_get_result(answer, &result);
    const json_t *description = json_object_get(answer, "image");
    g_autoptr(Image) image =
        description ? image_from_json(description, channel_take_fd(child_channel(worker->child)))
                    : NULL;
    if (image)
        image->key = g_strdup(json_get_text(answer, "key"));
    if (json_get_bool(answer, "compiled"))
        pool_cache_has_grown(job->pool, image ? (int64_t)image->bytes : 1);
    child_set_timeout(worker->child, 0);
    worker_give_back(worker);
    finish_compile(job, image, &result, json_get_bool(answer, "killed"),
                   json_get_bool(answer, "is_own"));
}

/* NVRTC runs inside the worker, so a source that crashes it or uses up the memory ends the worker.
 */
static void on_worker_end(const Ending *ending, StopReason reason, void *data)
{
    PoolJob *job = ((CompileWorker *)data)->job;
    if (!job)
        return;
    worker_give_back(data);
    g_auto(Result) result = {0};
    g_autofree char *how = text_wait_status(ending->wait_status);
    if (!child_explain_end(ending, reason, job->timeout_ms, &result))
        result_set(&result, OUTCOME_BUILD_ERROR, "the compiler %s; try `compiler: nvcc`", how);
    if (result.outcome == OUTCOME_TIMEOUT)
        result_set(&result, OUTCOME_BUILD_ERROR, "the compiler %s", result.message);
    result_add_detail(&result, "%s", ending->tail ? ending->tail : "");
    finish_compile(job, NULL, &result, !reason && ending->wait_status == SIGKILL, false);
}

static void start_compile(Pool *pool, PoolJob *job)
{
    static const WorkerType TYPE = {on_answer, on_worker_end};
    json_t *sandbox = json_object_get(job->request, "sandbox");
    const char *key = sandbox ? COMPILE_CONFINED : COMPILE;
    CompileWorker *compiler = workers_find(&pool->workers, key);
    if (!compiler) {
        g_auto(GStrv) argv = children_runner_argv("compile", pool->cache_directory);
        compiler = g_new(CompileWorker, 1);
        worker_start(&compiler->worker, &pool->workers, &TYPE, key,
                     &(Spawn){.argv = argv, .sandbox = sandbox, .confines_others = true});
    }
    compiler->job = job;
    worker_begin_job(&compiler->worker, job->timeout_ms, NULL);
    channel_send(child_channel(compiler->worker.child), json_incref(job->request), NULL, 0);
}

static void dispatch(Pool *pool)
{
    while (pool->others.length || pool->compiles.length) {
        GQueue *queue = pool->others.length ? &pool->others : &pool->compiles;
        if (pool->used + slots_for(g_queue_peek_head(queue)) > pool->slots)
            return;
        PoolJob *job = g_queue_pop_head(queue);
        pool->used += slots_for(job);
        if (job->start) {
            job->start(job->data);
            g_free(job);
        } else {
            start_compile(pool, job);
        }
    }
}

void pool_compile(Pool *pool, const CompileRequest *request, int64_t timeout_ms, CompileDone done,
                  void *data)
{
    PoolJob job = {.pool = pool,
                   .request = fields_to_json(COMPILE_REQUEST_FIELDS, request),
                   .timeout_ms = timeout_ms,
                   .done = done,
                   .data = data};
    g_queue_push_tail(&pool->compiles, g_memdup2(&job, sizeof job));
    dispatch(pool);
}

void pool_run(Pool *pool, void (*start)(void *data), void *data)
{
    PoolJob job = {.pool = pool, .start = start, .data = data};
    g_queue_push_tail(&pool->others, g_memdup2(&job, sizeof job));
    dispatch(pool);
}

void pool_release(Pool *pool)
{
    pool->used--;
    dispatch(pool);
}
