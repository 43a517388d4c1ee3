/* The table of tasks that earlier runs found to endanger others: those that collide with other
 * tasks, and those that kill devices. Later runs run the first kind alone, and do not run the
 * second. Make these calls inside a transaction of the history. */
#pragma once

#include "orchestrator/policy/verdict.h"
#include "orchestrator/state/history.h"

typedef struct {
    Hazard kind;
    int64_t since_s; /* Unix time */
    char *locks;     /* the task's `locks` and `alone` at that time, to detect a remedy */
    char *note;      /* the task that it collided with, or the devices that it killed; or NULL */
} KnownHazard;

/* Returns every KnownHazard of the project that has not expired, keyed by "PLATFORM NAME". */
GHashTable *hazards_recall(History *history, GError **error);

/* Stores a task's hazard, or removes its entry if the kind is HAZARD_NONE. */
bool hazards_store(History *history, const char *name, const char *platform,
                   const KnownHazard *hazard, GError **error);
