/* What every platform of a run shares; for this directory alone. */
#pragma once

#include "orchestrator/build/prepare.h"
#include "orchestrator/dependency/upstream.h"
#include "orchestrator/device/inventory.h"
#include "orchestrator/device/quarantine.h"
#include "orchestrator/policy/policy.h"
#include "orchestrator/run/run.h"

typedef struct Trial Trial;
typedef struct Triages Triages;
typedef struct HistoryCache HistoryCache;

/* A selected task that has work to do. */
typedef struct {
    const SelectedTask *selected;
    int id;       /* in the journal */
    Trial *trial; /* if the selected task is one version of a task that uses dependencies */
} Row;

static inline bool row_uses_dependencies(const Row *row)
{
    return row->selected->task->uses && row->selected->task->uses[0];
}

typedef struct {
    const Settings *settings;
    const char *root;
    Journal *journal;
    guint earlier_attempts; /* in the journal from before a resume */
    Loop *loop;
    HeadStart *head_start;   /* borrowed; or NULL */
    PolicyHost *policy_host; /* borrowed; NULL when nothing is to run */
    Pool *pool;
    Builder *builder;
    Upstreams *upstreams;
    Triages *triages;             /* borrowed; NULL when nothing is to run */
    QuarantineList *quarantine;   /* opened by the first platform that needs it */
    GArray *rows[PLATFORM_COUNT]; /* Row */
    GArray *enrolled;             /* Row: those and all that have no work to do */
    HistoryCache *cache;
    json_t *earlier_times; /* borrowed, or NULL */
    Feed *feed;            /* borrowed, or NULL */
    GPtrArray *fed;        /* Row */
} Session;

/* Journals the plan, and the verdicts of the selected tasks that are skipped or broken. Starts the
 * fetches. */
Session *session_new(const RunRequest *request, bool compile_only, GError **error);

/* Journals the feed's selected tasks up to the next that has work to do, which it returns; or NULL.
 */
const Row *session_take_fed(Session *session);

/* Tells the feed, if there is one, that the row's verdict is settled. */
void session_settle(const Session *session, const Row *row);

/* Waits until it is known that every pin and ref exists, which for those in the cache is at once.
 */
bool session_await_pins(Session *session, GError **error);

/* Ends the children of a run that cannot start. Returns false. */
bool session_abandon(Session *session);

/* Adds to history, waits for the children, and journals the end of the run. */
void session_close(Session *session);
void session_free(Session *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Session, session_free)

/* Simulated devices are private to a run, unless it names a state directory that it can write. */
bool session_shares_devices(const Session *session, const PlatformInfo *platform);

Inventory *session_take_inventory(Session *session, const PlatformInfo *platform, GError **error);

/* grounds.c: journals an attempt that ended before it reached a device, and returns its number. */
int session_attempt_without_device(const Session *session, const Row *row, const Result *result,
                                   const char *case_name, const char *log, int64_t microseconds);

/* Journals which cases of each kernel task are selected. */
void session_journal_cases(const Session *session);

/* Journals a verdict that rests on a journalled attempt. `remark` may be NULL. */
void session_verdict_from(const Session *session, const Row *row, Verdict verdict, int attempt,
                          const char *remark);
