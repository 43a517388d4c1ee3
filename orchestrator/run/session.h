/* A Session is what all the platforms of one run share: the journal, the event loop, the build pool
 * and the selected tasks. The files of run/ and triage/ use it. */
#pragma once

#include "orchestrator/dependency/upstream.h"
#include "orchestrator/device/inventory.h"
#include "orchestrator/device/quarantine.h"
#include "orchestrator/history/cache.h"
#include "orchestrator/kinds/kind.h"
#include "orchestrator/run/run.h"

struct Session {
    const Settings *settings;
    const char *root;
    Journal *journal;
    Loop *loop;
    Builder builder;
    Upstreams *upstreams;
    HistoryCache cache;
    QuarantineList *quarantine;         /* opened by the first platform that needs it */
    GPtrArray *enrolled;                /* every SelectedTask that the journal has been told of */
    GPtrArray *pending[PLATFORM_COUNT]; /* those that had work to do when the run began */

    /* The rest are borrowed, and each may be NULL. */
    HeadStart *head_start;
    json_t *earlier_times;
    Feed *feed;
    PolicyHost *policy_host;
    const TriageHooks *triage;
    Triages *triages;
};

/* Journals the selected tasks, and the verdicts of those that are skipped or broken. Starts to
 * fetch the dependencies. */
Session *session_new(const RunRequest *request, bool compile_only, GError **error);

/* Enrols the feed's tasks up to the next one that has work to do. Returns that one, or NULL. */
const SelectedTask *session_take_fed(Session *session);

/* Tells the feed, if there is one, that the task's verdict is settled. */
void session_settle(const Session *session, const SelectedTask *selected);

/* Waits until every pin and ref is known to exist. That takes no time for those in the cache. */
bool session_await_pins(Session *session, GError **error);

/* Ends the children of a run that cannot start. Returns false. */
bool session_abandon(Session *session);

/* Adds the run to history, waits for the children, and journals the end of the run. */
void session_close(Session *session);
void session_free(Session *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Session, session_free)

/* Whether other runs see the platform's leases and quarantine. Simulated devices are private to a
 * run, unless it names a state directory that it can write. */
bool session_shares_devices(const Session *session, const PlatformInfo *platform);

Inventory *session_take_inventory(Session *session, const PlatformInfo *platform, GError **error);
