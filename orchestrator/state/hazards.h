/* Tasks that earlier runs found to be a danger to others: those that collide with other tasks, and
 * those that kill devices. The next run keeps the first kind apart and holds the second back. These
 * calls belong in a transaction of the history. */
#pragma once

#include "orchestrator/policy/verdict.h"
#include "orchestrator/state/history.h"

typedef struct {
    Hazard kind;
    int64_t since_s; /* Unix time */
    char *locks;     /* how the task was kept apart from others at that time */
    char *note;      /* the task that it collided with, or the devices that it killed; or NULL */
} KnownHazard;

/* Every KnownHazard of the project that has not expired, by its platform, a space and its name. */
GHashTable *hazards_recall(History *history, GError **error);

/* HAZARD_NONE removes the task's entry. */
bool hazards_store(History *history, const char *name, const char *platform,
                   const KnownHazard *hazard, GError **error);
