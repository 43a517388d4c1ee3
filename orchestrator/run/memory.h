/* A run's use of history: the order of its rows, what --failed and --changed leave of them, and
 * what it adds at its end. A history that cannot be used costs a note, never the run. For this
 * directory alone. */
#pragma once

#include "orchestrator/run/lane.h"
#include "orchestrator/state/history.h"

/* What is known of a row. */
typedef struct {
    GArray *pasts;      /* TaskPast, as the run began; or NULL */
    char *fingerprint;  /* of its inputs in this run, or NULL */
    bool is_inconstant; /* they changed during the run, so no fingerprint speaks for it */
} Recollection;

struct Memory {
    History *history;    /* or NULL */
    GArray *rows;        /* Recollection, by the row's id */
    GHashTable *hazards; /* from hazards_recall, or NULL */
};

static inline Recollection *memory_of(const Memory *memory, const Row *row)
{
    return &g_array_index(memory->rows, Recollection, row->id);
}

/* memory.c: gives the session its memory, and puts its rows in the order in which to start. */
void memory_start(Session *session, bool uses_history);
void memory_free(Memory *memory);
void memory_give_up(const Session *session, const GError *error);

/* With --failed, those of the models on which the row failed, if there are any. */
uint64_t memory_narrow(const Lane *lane, const Row *row, uint64_t models);

/* remember.c: adds the run to history, in one transaction. A drill adds nothing. */
void memory_store(const Session *session);

/* changed.c: takes a unit whose preparation has passed, and tells the policy once it is known
 * whether the unit is to run. */
void changed_examine(Unit *unit);

/* Does a little of that work. Returns whether it has told the policy anything. */
bool changed_advance(Lane *lane);
