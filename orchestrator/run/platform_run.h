/* A PlatformRun is one platform's part of a run: its devices, its tasks, and the policy that pairs
 * them. The files of run/ and triage/ use it. */
#pragma once

#include "orchestrator/history/fingerprint.h"
#include "orchestrator/run/session.h"

/* What the run knows of one device. The policy knows it by its `index`. */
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

/* What the policy schedules as one task. A selected task usually has one TaskRun. With --repeat or
 * --each-device it has several, which are siblings, and it gets the worst of their verdicts. */
struct TaskRun {
    PlatformRun *run;
    const SelectedTask *selected;
    int index;
    int first_sibling, siblings; /* it counts among them itself */
    int repeat;                  /* which one of --repeat it is, from 0 */
    uint64_t models;             /* a bit for each device model that it may run on */
    int only_device;             /* or -1 */
    Preparation *preparation;    /* while it is prepared */
    char *identity;              /* of its first preparation that passed, or NULL */
    char *build_log;
    int64_t prepare_started_us;
    int build_attempt;         /* its number in the journal if its preparation failed, or -1 */
    int late_attempt;          /* likewise, if its worker reported a failure afterwards */
    char *excuse;              /* what an attempt showed of its earlier failures, or NULL */
    bool lacked_memory;        /* in its last attempt, beside other tasks */
    bool awaits_runner;        /* it has not begun, and can use an early runner */
    Fingerprint *fingerprint;  /* while it is being taken */
    int64_t unchanged_since_s; /* the time of its last pass, if --changed skips it */
    FaultLine fault_line;      /* the first sibling's serves them all */
    Decision decision;
};

struct PlatformRun {
    Session *session;
    const PlatformInfo *platform;
    Inventory *inventory;
    QuarantineList *quarantine; /* NULL when the devices are private to the run */
    Policy *policy;
    GPtrArray *devices, *task_runs; /* by the policy's numbers */
    GArray *attempts;               /* int: the journal's number for each of the policy's */
    GQueue examined;                /* the TaskRuns whose fingerprints are being taken */
    int awaiting_runner;            /* how many TaskRuns have `awaits_runner` */
    int fault_lines_left;           /* of --fault-lines */
    bool is_stopped, is_done;
};

/* platform_run.c sets it up. */
PlatformRun *platform_run_new(Session *session, const PlatformInfo *platform, GError **error);
/* Adds the task, or hands it to triage if it uses dependencies. */
void platform_run_admit(PlatformRun *run, const SelectedTask *selected);
void platform_run_add_task(PlatformRun *run, const SelectedTask *selected);
/* Adds one more run of a task that failed, on the devices where it failed. */
void platform_run_add_rerun(PlatformRun *run, const SelectedTask *selected, uint64_t models,
                            int only_device);
void platform_run_close(PlatformRun *run);
void platform_run_free(PlatformRun *run);

/* order.c tells the policy which tasks follow which. */
void platform_run_order_tasks(PlatformRun *run);

/* dispatch.c carries out the policy's actions. Returns when to call it again, or INT64_MAX. */
int64_t platform_run_dispatch(PlatformRun *run);

/* preparing.c prepares a task, and tells the policy how that went. */
void platform_run_prepare(PlatformRun *run, TaskRun *task_run);

/* changed.c takes over after a preparation that has passed. It tells the policy once it knows
 * whether --changed skips the task. */
void changed_examine(TaskRun *task_run);
/* Does a little of that work. Returns whether it has told the policy anything. */
bool changed_advance(PlatformRun *run);

/* device_state.c sets up the run's devices, checks them and quarantines them. */
bool device_states_open(PlatformRun *run, GError **error);
void device_state_free(DeviceState *state);
/* Brings the device state up to date with the quarantine list. Returns whether it may be used. */
bool device_state_consult_list(DeviceState *state);
void device_state_check(DeviceState *state, int after_attempt);
void device_state_retire(DeviceState *state, const Action *action);

/* decisions.c puts the policy's decisions into words, and into the journal. */
void platform_run_announce(PlatformRun *run, TaskRun *task_run, Decision decision);
/* The LateFailure of every attempt. `data` is its TaskRun. */
void platform_run_fail_late(const Result *result, const DeviceHandle *handle, void *data);
void platform_run_excuse(const PlatformRun *run, const Action *action);
void platform_run_excuse_collision(const PlatformRun *run, const Action *action);

/* task_run.c answers questions about a TaskRun and its siblings. */
TaskRun *task_run_sibling(const TaskRun *task_run, int position);
/* The sibling with the worst verdict. NULL until all have verdicts, and settled ones if so asked.
 */
const TaskRun *task_run_worst_sibling(const TaskRun *task_run, bool must_be_settled);
/* The journal's number of the attempt on which its decision rests, or -1. */
int task_run_cause(const TaskRun *task_run);
/* The model on which that attempt ran, or all of its models if there is none. */
uint64_t task_run_failed_models(const TaskRun *task_run);
/* Once all siblings have verdicts: marks a failure as a race if a repeat passed on its model. */
void task_run_find_races(const TaskRun *task_run);
/* Such as "3 of 20 repeats did not pass", or NULL if there is nothing to add. */
char *task_run_describe_repeats(const TaskRun *task_run);
