/* What every platform of a run shares; for this directory alone. */
#pragma once

#include "orchestrator/build/prepare.h"
#include "orchestrator/device/inventory.h"
#include "orchestrator/device/quarantine.h"
#include "orchestrator/run/run.h"

/* An entry that has work to do. */
typedef struct {
    const Entry *entry;
    int id; /* in the journal */
} Row;

typedef struct {
    const Settings *settings;
    const char *root;
    Journal *journal;
    Loop *loop;
    Pool *pool;
    Builder *builder;
    QuarantineList *quarantine;   /* opened by the first platform that needs it */
    GArray *rows[PLATFORM_COUNT]; /* Row */
} Session;

/* Journals the plan, and the verdicts of the entries that are skipped or broken. */
Session *session_new(const RunRequest *request, bool compile_only, GError **error);

/* Waits for the children, and journals the end of the run. */
void session_close(Session *session);
void session_free(Session *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Session, session_free)

Inventory *session_take_inventory(Session *session, const PlatformInfo *platform, GError **error);

/* Journals an attempt that ended before it reached a device, and returns its number. */
int session_attempt_without_device(const Session *session, const Row *row, const Result *result,
                                   const char *case_name, const char *log, int64_t microseconds);

/* Journals a verdict that rests on a journalled attempt. `remark` may be NULL. */
void session_verdict_from(const Session *session, const Row *row, Verdict verdict, int attempt,
                          const char *remark);
