#include "orchestrator/history/cache.h"

#include "orchestrator/history/failed.h"
#include "orchestrator/state/hazards.h"

/* The times of quicker tasks are mostly noise, which would shuffle them from run to run. */
enum { LONG_US = 100 * 1000 };

static void task_history_clear(void *data)
{
    TaskHistory *recollection = data;
    g_clear_pointer(&recollection->pasts, g_array_unref);
    g_free(recollection->fingerprint);
}

void history_cache_give_up(const Session *session, const GError *error)
{
    g_clear_pointer(&session->cache->history, history_close);
    journal_note(session->journal, "History is not kept: %s.", error->message);
}

static bool recall(const Session *session, GError **error)
{
    HistoryCache *cache = session->cache;
    cache->history = failed_open_history(session->settings, session->root, error);
    if (!cache->history || !history_begin_reading(cache->history, error) ||
        !(cache->hazards = hazards_recall(cache->history, error)))
        return false;
    for (int i = 0; i < PLATFORM_COUNT; i++) {
        for (guint k = 0; k < session->rows[i]->len; k++) {
            const Row *row = &g_array_index(session->rows[i], Row, k);
            GArray *pasts =
                history_recall(cache->history, row->selected->task->name, PLATFORMS[i].name, error);
            if (!(history_cache_of(cache, row)->pasts = pasts))
                return false;
        }
    }
    return history_commit(cache->history, error);
}

/* The higher, the sooner. */
static int64_t urgency(const GArray *pasts)
{
    int64_t longest_us = 0;
    bool is_failing = false;
    for (guint i = 0; pasts && i < pasts->len; i++) {
        longest_us = MAX(longest_us, g_array_index(pasts, TaskPast, i).microseconds);
        is_failing |= g_array_index(pasts, TaskPast, i).is_failing;
    }
    return (int64_t)is_failing << 62 | (longest_us < LONG_US ? 0 : longest_us);
}

static int sooner_first(const void *a, const void *b, void *cache)
{
    int64_t x = urgency(history_cache_of(cache, a)->pasts),
            y = urgency(history_cache_of(cache, b)->pasts);
    return (x < y) - (x > y);
}

void history_cache_start(Session *session, bool uses_history)
{
    const Record *record = journal_record(session->journal);
    HistoryCache *cache = session->cache = g_new(HistoryCache, 1);
    *cache = (HistoryCache){.rows = g_array_new(FALSE, TRUE, sizeof(TaskHistory))};
    g_array_set_clear_func(cache->rows, task_history_clear);
    g_array_set_size(cache->rows, record->tasks->len);
    g_autoptr(GError) error = NULL;
    if (uses_history && !recall(session, &error))
        history_cache_give_up(session, error);
    /* The sort is stable, and the rows come in name order. */
    for (int i = 0; i < PLATFORM_COUNT; i++)
        g_array_sort_with_data(session->rows[i], sooner_first, cache);
}

void history_cache_free(HistoryCache *cache)
{
    g_clear_pointer(&cache->history, history_close);
    g_array_unref(cache->rows);
    g_clear_pointer(&cache->hazards, g_hash_table_unref);
    g_free(cache);
}

uint64_t history_cache_narrow(const PlatformRun *run, const Row *row, uint64_t models)
{
    if (!run->session->settings->only_failed)
        return models;
    const GArray *pasts = history_cache_of(run->session->cache, row)->pasts;
    uint64_t failing = 0;
    for (guint i = 0; i < run->devices->len; i++) {
        const DeviceState *state = run->devices->pdata[i];
        const TaskPast *past = history_find(pasts, state->handle->device->model);
        failing |= (uint64_t)(past && past->is_failing) << state->model;
    }
    return models & failing ? models & failing : models;
}
