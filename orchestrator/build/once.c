#include "orchestrator/build/once.h"

typedef struct {
    OnceDone done;
    void *data;
} Waiter;

static void once_free(void *data)
{
    Once *once = data;
    result_clear(&once->result);
    g_queue_clear_full(&once->waiters, g_free);
    if (once->value)
        once->free_value(once->value);
    g_free(once);
}

GHashTable *once_table_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, once_free);
}

Once *once_find(GHashTable *table, const void *key)
{
    if (!g_hash_table_contains(table, key))
        g_hash_table_insert(table, (void *)key, g_new0(Once, 1));
    return g_hash_table_lookup(table, key);
}

bool once_wait(Once *once, OnceDone done, void *data)
{
    if (once->result.outcome != OUTCOME_NONE) {
        done(once, data);
        return false;
    }
    g_queue_push_tail(&once->waiters, g_memdup2(&(Waiter){done, data}, sizeof(Waiter)));
    return once->waiters.length == 1;
}

void once_finish(Once *once, const Result *result, bool is_kept)
{
    g_assert(once->waiters.length && result->outcome != OUTCOME_NONE);
    result_copy(&once->result, result);
    for (Waiter *waiter; (waiter = g_queue_pop_head(&once->waiters)); g_free(waiter))
        waiter->done(once, waiter->data);
    if (!is_kept)
        result_clear(&once->result);
}
