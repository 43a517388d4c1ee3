#include "orchestrator/workers/workers.h"

static void worker_free(void *data)
{
    Worker *worker = data;
    if (worker->type->clear)
        worker->type->clear(worker);
    g_free(worker);
}

/* Dismisses a worker that nobody holds, or frees it if its process has already ended. */
static void retire(Worker *worker)
{
    worker->key = NULL;
    if (worker->child) {
        child_dismiss(worker->child);
        if (worker->type->dismissal_ms)
            child_set_timeout(worker->child, worker->type->dismissal_ms);
    } else {
        g_queue_remove(&worker->pool->all, worker);
        worker_free(worker);
    }
}

static void on_end(const Ending *ending, StopReason reason, void *data)
{
    Worker *worker = data;
    worker->child = NULL;
    if (worker->key && !worker->holders && worker->pool->on_lost)
        worker->pool->on_lost(worker, worker->pool->data);
    if (worker->is_ready || !worker->type->is_shared)
        worker->key = NULL;
    /* Holding it keeps the callback from freeing it. */
    worker->holders++;
    worker->type->on_end(ending, reason, worker);
    worker_give_back(worker);
}

void worker_start(Worker *worker, WorkerPool *pool, const WorkerType *type, const char *key,
                  const Spawn *spawn)
{
    *worker = (Worker){
        pool, type, key,
        .events = {type->on_message, on_end, type->on_written, .on_log_end = type->on_job_end}};
    worker->child = child_start(pool->children, spawn, &worker->events, worker);
    g_queue_push_tail(&pool->all, worker);
}

void *workers_find(const WorkerPool *pool, const char *key)
{
    Worker *found = NULL;
    for (const GList *link = pool->all.head; link; link = link->next) {
        Worker *worker = link->data;
        if ((worker->type->is_shared || !worker->holders) && g_strcmp0(worker->key, key) == 0 &&
            (!found || worker->is_ready > found->is_ready))
            found = worker;
    }
    return found;
}

void worker_take(Worker *worker)
{
    g_assert(worker->type->is_shared || !worker->holders);
    worker->holders++;
}

void worker_give_back(Worker *worker)
{
    g_assert(worker->holders > 0);
    g_queue_remove(&worker->pool->all, worker);
    g_queue_push_head(&worker->pool->all, worker);
    if (!--worker->holders && (!worker->key || worker->pool->is_closed))
        retire(worker);
}

void worker_begin_job(Worker *worker, int64_t timeout_ms, const char *log)
{
    worker_take(worker);
    if (log)
        child_set_log(worker->child, log);
    child_set_timeout(worker->child, timeout_ms);
}

void worker_end_job(Worker *worker)
{
    child_set_timeout(worker->child, 0);
    child_end_log(worker->child);
}

guint workers_keep(WorkerPool *pool, const char *prefix, guint keep)
{
    guint count = 0;
    for (GList *link = pool->all.head, *next; link; link = next) {
        Worker *worker = link->data;
        next = link->next;
        if (!worker->holders && worker->key && g_str_has_prefix(worker->key, prefix) &&
            ++count > keep)
            retire(worker);
    }
    return MIN(count, keep);
}

void workers_close(WorkerPool *pool)
{
    pool->is_closed = true;
    workers_keep(pool, "", 0);
}

void workers_clear(WorkerPool *pool)
{
    g_queue_clear_full(&pool->all, worker_free);
}
