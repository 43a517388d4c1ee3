/* A lane is one platform's part of a run: its devices, its tasks and the policy that pairs them.
 * For this directory alone. */
#pragma once

#include "orchestrator/device/station.h"
#include "orchestrator/policy/policy.h"
#include "orchestrator/run/fingerprint.h"
#include "orchestrator/run/session.h"

typedef struct Lane Lane;

/* A device of the policy. */
typedef struct {
    Lane *lane;
    int index, model;
    Station *station;
    bool on_probation; /* its cool-off has ended, and it has yet to pass the long probe */
    bool is_quarantined;
    int checked_attempt; /* that its running check follows, or -1 */
    char *finding;       /* of its last check, or NULL */
    char *retirement;    /* why it left the run, or NULL */
} Slot;

/* A task of the policy: a row or, with --each-device or --repeat, one run of a row. */
typedef struct {
    Lane *lane;
    const Row *row;
    int index;
    int first_sibling, siblings; /* the units of its row, itself among them */
    uint64_t models;
    int only_device; /* or -1 */
    Preparation *preparation;
    char *image_keys; /* of its first preparation that passed, or NULL */
    char *build_log;
    int64_t prepare_started_us;
    int build_attempt;         /* in the journal, if its preparation failed */
    bool awaits_runner;        /* it is a kernel task that has not begun */
    Fingerprint *fingerprint;  /* while it is being taken */
    int64_t unchanged_since_s; /* the time of its last pass, if --changed skips it */
    Decision decision;
} Unit;

struct Lane {
    Session *session;
    const PlatformInfo *platform;
    Inventory *inventory;
    QuarantineList *quarantine; /* NULL when the devices are private to the run */
    Policy *policy;
    GPtrArray *slots, *units;
    GArray *attempts; /* int: the journal's number for each of the policy's */
    GQueue examined;  /* Unit: those whose fingerprints are being taken */
    int awaiting_runner;
    bool is_stopped, is_done;
};

/* lane.c */
Lane *lane_new(Session *session, const PlatformInfo *platform, GError **error);
/* Adds the row, or an inquest into it if it uses dependencies. */
void lane_admit(Lane *lane, const Row *row);
void lane_add_row(Lane *lane, const Row *row);
/* One more run of a row that failed, where it failed. */
void lane_add_rerun(Lane *lane, const Row *row, uint64_t models, int only_device);
void lane_close(Lane *lane);
void lane_free(Lane *lane);

/* order.c: tells the policy which of the units follow, or lock out, which. */
void lane_order_units(Lane *lane);

/* dispatch.c: carries out the policy's actions. Returns when to call again, or INT64_MAX. */
int64_t lane_dispatch(Lane *lane);

/* preparing.c */
void lane_prepare(Lane *lane, Unit *unit);

/* slot.c */
Slot *slot_new(Lane *lane, guint index, const char *lease_directory, GError **error);
void slot_free(Slot *slot);
/* Brings the slot up to date with the quarantine list. Returns whether it may be used. */
bool slot_consult_list(Slot *slot);
void slot_check(Slot *slot, int after_attempt);
void slot_retire(Slot *slot, const Action *action);

/* verdicts.c: puts the policy's decision into words, and into the journal. */
void lane_announce(Lane *lane, Unit *unit, Decision decision);
/* The worst-judged unit of its row; NULL until all have verdicts, settled ones if so asked. */
const Unit *lane_worst_sibling(const Unit *unit, bool must_be_settled);
/* The journal's attempt on which its decision rests, or -1; and the models that this speaks of. */
int lane_cause(const Unit *unit);
uint64_t lane_failed_models(const Unit *unit);
void lane_excuse(const Lane *lane, const Action *action);
void lane_excuse_collision(const Lane *lane, const Action *action);
