/* Work that is done once for all who ask for it, such as the build of a command that runs on
 * several platforms. Whoever asks while it is under way waits for its result. */
#pragma once

#include "base/outcome.h"

typedef struct {
    Result result;  /* OUTCOME_NONE until the work has ended */
    GQueue waiters; /* while there are any, the work is under way */
    void *value;    /* what the work made, or NULL */
    GDestroyNotify free_value;
} Once;

/* A table of Once by any pointer. once_find adds an entry for a key that has none. */
GHashTable *once_table_new(void);
Once *once_find(GHashTable *table, const void *key);

/* Calls `done` when the work has ended, which may be at once. Returns true if nobody has begun the
 * work, so that the caller must, and must then call once_finish. */
typedef void (*OnceDone)(const Once *once, void *data);
bool once_wait(Once *once, OnceDone done, void *data);

/* Answers the waiters. Unless the result `is_kept`, whoever asks next begins the work again. */
void once_finish(Once *once, const Result *result, bool is_kept);
