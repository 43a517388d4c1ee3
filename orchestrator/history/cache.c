#include "orchestrator/history/cache.h"

#include "orchestrator/history/failed.h"
#include "orchestrator/state/hazards.h"

/* The times of quicker tasks are mostly noise, which would shuffle them from run to run. */
enum { LONG_US = 100 * 1000 };

/* A batch is likely to be split among about so many workers. A task that takes longer than such a
 * part, and than a worker needs to start, decides when the batch ends. */
enum { BATCH_PARTS = 4, LEAST_EARLY_US = 5000 * 1000 };

static void task_history_clear(void *data)
{
    TaskHistory *known = data;
    g_clear_pointer(&known->pasts, g_array_unref);
    g_free(known->fingerprint);
}

void history_cache_give_up(HistoryCache *cache, const GError *error)
{
    g_clear_pointer(&cache->history, history_close);
    journal_note(cache->journal, "History is not kept: %s.", error->message);
}

static bool recall(HistoryCache *cache, GPtrArray *const pending[PLATFORM_COUNT], GError **error)
{
    cache->history = failed_open_history(cache->settings, cache->root, error);
    if (!cache->history || !history_begin_reading(cache->history, error) ||
        !(cache->hazards = hazards_recall(cache->history, error)))
        return false;
    g_autoptr(GArray) none = g_array_new(FALSE, FALSE, sizeof(TaskPast));
    for (int i = 0; i < PLATFORM_COUNT; i++) {
        for (guint k = 0; k < pending[i]->len; k++) {
            const SelectedTask *selected = pending[i]->pdata[k];
            g_autoptr(GArray) pasts =
                history_recall(cache->history, selected->task->name, PLATFORMS[i].name, error);
            if (!pasts)
                return false;
            history_cache_of(cache, selected)->pasts = g_array_ref(pasts->len ? pasts : none);
        }
    }
    return history_commit(cache->history, error);
}

int64_t history_cache_duration_us(const HistoryCache *cache, const SelectedTask *selected)
{
    const GArray *pasts = cache->tasks ? history_cache_of(cache, selected)->pasts : NULL;
    int64_t longest_us = 0;
    for (guint i = 0; pasts && i < pasts->len; i++)
        longest_us = MAX(longest_us, g_array_index(pasts, TaskPast, i).microseconds);
    return longest_us;
}

/* Tasks that failed start first, and then the longest. A batch counts as one task, as long as
 * its longest part. */
static void set_urgencies(const HistoryCache *cache, const GPtrArray *pending)
{
    for (guint first = 0, end = 0; first < pending->len;) {
        const char *batch = ((const SelectedTask *)pending->pdata[first])->task->batch;
        int64_t total_us = 0, longest_us = 0;
        guint longest = first;
        bool is_failing = false;
        do {
            const GArray *pasts = history_cache_of(cache, pending->pdata[end])->pasts;
            for (guint i = 0; pasts && i < pasts->len; i++)
                is_failing |= g_array_index(pasts, TaskPast, i).is_failing;
            int64_t own_us = history_cache_duration_us(cache, pending->pdata[end]);
            total_us += own_us;
            longest = own_us > longest_us ? end : longest;
            longest_us = MAX(longest_us, own_us);
            end++;
        } while (batch && end < pending->len &&
                 ((const SelectedTask *)pending->pdata[end])->task->batch == batch);
        int64_t part_us = MAX(longest_us, total_us / BATCH_PARTS);
        history_cache_of(cache, pending->pdata[longest])->starts_early =
            longest_us == part_us && longest_us >= LEAST_EARLY_US;
        for (; first < end; first++)
            history_cache_of(cache, pending->pdata[first])->urgency =
                (int64_t)is_failing << 62 | (total_us < LONG_US ? 0 : part_us);
    }
}

static int sooner_first(const void *a, const void *b, void *cache)
{
    int64_t x = history_cache_of(cache, *(void *const *)a)->urgency,
            y = history_cache_of(cache, *(void *const *)b)->urgency;
    return (x < y) - (x > y);
}

void history_cache_start(HistoryCache *cache, GPtrArray *const pending[PLATFORM_COUNT])
{
    cache->tasks = g_array_new(FALSE, TRUE, sizeof(TaskHistory));
    g_array_set_clear_func(cache->tasks, task_history_clear);
    g_array_set_size(cache->tasks, journal_record(cache->journal)->tasks->len);
    g_autoptr(GError) error = NULL;
    if (!recall(cache, pending, &error))
        history_cache_give_up(cache, error);
    /* The sort is stable, and the tasks come in name order. */
    for (int i = 0; i < PLATFORM_COUNT; i++) {
        set_urgencies(cache, pending[i]);
        g_ptr_array_sort_with_data(pending[i], sooner_first, cache);
    }
}

void history_cache_clear(HistoryCache *cache)
{
    g_clear_pointer(&cache->history, history_close);
    g_clear_pointer(&cache->tasks, g_array_unref);
    g_clear_pointer(&cache->hazards, g_hash_table_unref);
}
