/* A platform run is one platform's part of a run: its devices, its tasks and the policy that pairs
 * them. For this directory alone. */
#pragma once

#include "orchestrator/device/handle.h"
#include "orchestrator/history/fingerprint.h"
#include "orchestrator/policy/policy.h"
#include "orchestrator/run/session.h"

typedef struct PlatformRun PlatformRun;

/* A device of the policy. */
typedef struct {
    PlatformRun *run;
    int index, model;
    DeviceHandle *handle;
    bool on_probation; /* its cool-off has ended, and it has yet to pass the long probe */
    bool is_quarantined;
    int checked_attempt; /* that its running check follows, or -1 */
    char *finding;       /* of its last check, or NULL */
    char *retirement;    /* why it left the run, or NULL */
} DeviceState;

/* A task of the policy: a row or, with --each-device or --repeat, one run of a row. */
typedef struct {
    PlatformRun *run;
    const Row *row;
    int index;
    int first_sibling, siblings; /* the task runs of its row, itself among them */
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
} TaskRun;

struct PlatformRun {
    Session *session;
    const PlatformInfo *platform;
    Inventory *inventory;
    QuarantineList *quarantine; /* NULL when the devices are private to the run */
    Policy *policy;
    GPtrArray *devices, *task_runs;
    GArray *attempts; /* int: the journal's number for each of the policy's */
    GQueue examined;  /* TaskRun: those whose fingerprints are being taken */
    int awaiting_runner;
    bool is_stopped, is_done;
};

/* lane.c */
PlatformRun *platform_run_new(Session *session, const PlatformInfo *platform, GError **error);
/* Adds the row, or a triage into it if it uses dependencies. */
void platform_run_admit(PlatformRun *run, const Row *row);
void platform_run_add_row(PlatformRun *run, const Row *row);
/* One more run of a row that failed, where it failed. */
void platform_run_add_rerun(PlatformRun *run, const Row *row, uint64_t models, int only_device);
void platform_run_close(PlatformRun *run);
void platform_run_free(PlatformRun *run);

/* order.c: tells the policy which of the task runs follow, or lock out, which. */
void platform_run_order_units(PlatformRun *run);

/* dispatch.c: carries out the policy's actions. Returns when to call again, or INT64_MAX. */
int64_t platform_run_dispatch(PlatformRun *run);

/* preparing.c */
void platform_run_prepare(PlatformRun *run, TaskRun *task_run);

/* slot.c */
DeviceState *device_state_new(PlatformRun *run, guint index, const char *lease_directory,
                              GError **error);
void device_state_free(DeviceState *state);
/* Brings the device state up to date with the quarantine list. Returns whether it may be used. */
bool device_state_consult_list(DeviceState *state);
void device_state_check(DeviceState *state, int after_attempt);
void device_state_retire(DeviceState *state, const Action *action);

/* verdicts.c: puts the policy's decision into words, and into the journal. */
void platform_run_announce(PlatformRun *run, TaskRun *task_run, Decision decision);
/* The worst-judged task run of its row; NULL until all have verdicts, settled ones if so asked. */
const TaskRun *platform_run_worst_sibling(const TaskRun *task_run, bool must_be_settled);
/* The journal's attempt on which its decision rests, or -1; and the models that this speaks of. */
int platform_run_cause(const TaskRun *task_run);
uint64_t platform_run_failed_models(const TaskRun *task_run);
void platform_run_excuse(const PlatformRun *run, const Action *action);
void platform_run_excuse_collision(const PlatformRun *run, const Action *action);
