#include "orchestrator/run/memory.h"

#include "orchestrator/run/failed.h"
#include "orchestrator/state/hazards.h"

/* The times of quicker tasks are mostly noise, which would shuffle them from run to run. */
enum { LONG_US = 100 * 1000 };

static void recollection_clear(void *data)
{
    Recollection *recollection = data;
    g_clear_pointer(&recollection->pasts, g_array_unref);
    g_free(recollection->fingerprint);
}

void memory_give_up(const Session *session, const GError *error)
{
    g_clear_pointer(&session->memory->history, history_close);
    journal_note(session->journal, "History is not kept: %s.", error->message);
}

static bool recall(const Session *session, GError **error)
{
    Memory *memory = session->memory;
    memory->history = failed_open_history(session->settings, session->root, error);
    if (!memory->history || !history_begin_reading(memory->history, error) ||
        !(memory->hazards = hazards_recall(memory->history, error)))
        return false;
    for (int i = 0; i < PLATFORM_COUNT; i++) {
        for (guint k = 0; k < session->rows[i]->len; k++) {
            const Row *row = &g_array_index(session->rows[i], Row, k);
            GArray *pasts =
                history_recall(memory->history, row->entry->task->name, PLATFORMS[i].name, error);
            if (!(memory_of(memory, row)->pasts = pasts))
                return false;
        }
    }
    return history_commit(memory->history, error);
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

static int sooner_first(const void *a, const void *b, void *memory)
{
    int64_t x = urgency(memory_of(memory, a)->pasts), y = urgency(memory_of(memory, b)->pasts);
    return (x < y) - (x > y);
}

void memory_start(Session *session, bool uses_history)
{
    const Record *record = journal_record(session->journal);
    Memory *memory = session->memory = g_new(Memory, 1);
    *memory = (Memory){.rows = g_array_new(FALSE, TRUE, sizeof(Recollection))};
    g_array_set_clear_func(memory->rows, recollection_clear);
    g_array_set_size(memory->rows, record->tasks->len);
    g_autoptr(GError) error = NULL;
    if (uses_history && !recall(session, &error))
        memory_give_up(session, error);
    /* The sort is stable, and the rows come in name order. */
    for (int i = 0; i < PLATFORM_COUNT; i++)
        g_array_sort_with_data(session->rows[i], sooner_first, memory);
}

void memory_free(Memory *memory)
{
    g_clear_pointer(&memory->history, history_close);
    g_array_unref(memory->rows);
    g_clear_pointer(&memory->hazards, g_hash_table_unref);
    g_free(memory);
}

uint64_t memory_narrow(const Lane *lane, const Row *row, uint64_t models)
{
    if (!lane->session->settings->only_failed)
        return models;
    const GArray *pasts = memory_of(lane->session->memory, row)->pasts;
    uint64_t failing = 0;
    for (guint i = 0; i < lane->slots->len; i++) {
        const Slot *slot = lane->slots->pdata[i];
        const TaskPast *past = history_find(pasts, slot->station->device->model);
        failing |= (uint64_t)(past && past->is_failing) << slot->model;
    }
    return models & failing ? models & failing : models;
}
