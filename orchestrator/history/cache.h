/* A run's use of history: the order of its rows, what --failed and --changed leave of them, and
 * what it adds at its end. A history that cannot be used costs a note, never the run. For this
 * directory alone. */
#pragma once

#include "orchestrator/run/platform_run.h"
#include "orchestrator/state/history.h"

/* What is known of a row. */
typedef struct {
    GArray *pasts;      /* TaskPast, as the run began; or NULL */
    char *fingerprint;  /* of its inputs in this run, or NULL */
    bool is_inconstant; /* they changed during the run, so no fingerprint speaks for it */
} TaskHistory;

struct HistoryCache {
    History *history;    /* or NULL */
    GArray *rows;        /* TaskHistory, by the row's id */
    GHashTable *hazards; /* from hazards_recall, or NULL */
};

static inline TaskHistory *history_cache_of(const HistoryCache *cache, const Row *row)
{
    return &g_array_index(cache->rows, TaskHistory, row->id);
}

/* memory.c: gives the session its memory, and puts its rows in the order in which to start. */
void history_cache_start(Session *session, bool uses_history);
void history_cache_free(HistoryCache *cache);
void history_cache_give_up(const Session *session, const GError *error);

/* With --failed, those of the models on which the row failed, if there are any. */
uint64_t history_cache_narrow(const PlatformRun *run, const Row *row, uint64_t models);

/* remember.c: adds the run to history, in one transaction. A drill adds nothing. */
void history_cache_store(const Session *session);

/* changed.c: takes a task run whose preparation has passed, and tells the policy once it is known
 * whether the task run is to run. */
void changed_examine(TaskRun *task_run);

/* Does a little of that work. Returns whether it has told the policy anything. */
bool changed_advance(PlatformRun *run);
