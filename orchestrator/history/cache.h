/* A HistoryCache is one run's view of history. It orders the run's tasks, tells --failed and
 * --changed what earlier runs showed, and adds this run at its end. A history that cannot be used
 * costs the run a note and nothing more. */
#pragma once

#include "orchestrator/journal/journal.h"
#include "orchestrator/project/settings.h"
#include "orchestrator/state/history.h"

typedef struct {
    GArray *pasts;      /* TaskPast, as the run began; or NULL */
    char *fingerprint;  /* of its inputs in this run, or NULL */
    bool is_inconstant; /* they changed during the run, so no fingerprint stands for it */
    bool starts_early;  /* it is so much of its batch that it must not wait for the others */
    int64_t urgency;    /* the higher, the sooner it starts */
} TaskHistory;

typedef struct {
    /* The run fills these in, and they are borrowed. */
    const Settings *settings;
    const char *root;
    Journal *journal;
    const GPtrArray *enrolled; /* all of its SelectedTasks */
    guint earlier_attempts;    /* how many the journal had before a resume */

    /* These are NULL in a run that does not use history. */
    History *history;
    GArray *tasks;       /* TaskHistory, by the task's id */
    GHashTable *hazards; /* from hazards_recall */
} HistoryCache;

static inline TaskHistory *history_cache_of(const HistoryCache *cache, const SelectedTask *selected)
{
    return &g_array_index(cache->tasks, TaskHistory, selected->id);
}

/* Reads the history of the SelectedTasks of each platform, and sorts them into starting order. */
void history_cache_start(HistoryCache *cache, GPtrArray *const pending[PLATFORM_COUNT]);
/* How long the task took when it last ran, or 0. */
int64_t history_cache_duration_us(const HistoryCache *cache, const SelectedTask *selected);
void history_cache_clear(HistoryCache *cache);
void history_cache_give_up(HistoryCache *cache, const GError *error);

/* store.c adds the run to history in one transaction. A run with drills adds nothing. */
void history_cache_store(HistoryCache *cache, bool is_hurried);
