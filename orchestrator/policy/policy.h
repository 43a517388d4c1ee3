/* The policy makes every decision of a run on one platform: what runs where, what is retried, and
 * who is to blame for a failure. It does no I/O and reads no clock, so the unit tests can run it
 * against thousands of made-up hosts.
 *
 * The run loop asks for actions until it is told to wait, carries them out, and reports how each
 * one ended. Tasks, devices and attempts are numbered from 0 in the order in which they come. */
#pragma once

#include "base/outcome.h"
#include "orchestrator/policy/verdict.h"

#include <stdint.h>

enum {
    POLICY_MAX_MODELS = 64,
    POLICY_DEFAULT_RETRIES = 2,
    /* A task fails, and is not run again, once this many devices have died under it. */
    POLICY_MAX_DEAD_DEVICES = 2,
};

typedef struct Policy Policy;

/* What the policies of one run share: the locks that tasks hold, and what is running on the host.
 * It lets a task on one platform run with nothing running on any other. */
typedef struct PolicyHost PolicyHost;

typedef struct {
    int window_tasks;    /* how many tasks may be prepared ahead of their turn */
    size_t window_bytes; /* how much memory they may hold; one task is always allowed */
    int per_device;      /* how many first attempts may share a device; 0 counts as 1 */
    int most_per_device; /* how far the policy may raise that while much work is left; or 0 */
    bool check_all;      /* check every device at the start, whether or not it is needed */
} PolicyConfig;

/* How many of the tasks that follow it in its batch a task's first attempt claims for its worker.
 */
typedef enum { CLAIMS_NONE, CLAIMS_SHARE, CLAIMS_ALL } Claims;

/* What the policy needs to know of a task before it runs. */
typedef struct {
    uint64_t models; /* a bit for each device model that it can run on */
    int width;       /* how many devices it needs at once, all of one model */
    int only_device; /* a device that must be among them, or -1 */
    int retries;
    size_t bytes;          /* the memory that it holds while it is prepared */
    int earlier_copies;    /* how many of the tasks just before it are runs of the same test */
    bool runs_alone;       /* nothing else may run on the host while it does */
    bool needs_quiet;      /* nothing else may run on its devices */
    bool has_side_effects; /* it can use files, ports and services, as any command can */
    bool is_untrusted;     /* its code may fail at will, so its failures accuse no device */
    bool may_be_flaky;     /* the run stays green if it is `flaky` */

    bool follows_previous; /* it is in one batch with the task before it; see batches.h */
    Claims claims;
    bool fills_jit_cache;   /* so it needs a CPU for far longer than it needs the device */
    int64_t recorded_us;    /* how long it took in an earlier run, or 0 */
    bool takes_all_devices; /* its width is however many devices of one model can be used */
    bool runs_last;         /* it waits for all other tasks, if it also runs alone */
} TaskFacts;

/* Why an attempt is made. All but the first are cross-checks: they gather evidence about an earlier
 * failure, and are not the task's own attempts. */
typedef enum {
    PURPOSE_OWN,
    PURPOSE_DEVICE,    /* to learn whether a device spoils tasks */
    PURPOSE_ALONE,     /* to learn whether the task always passes with nothing else running */
    PURPOSE_REPLAY,    /* to learn whether it fails again beside the tasks that it failed beside */
    PURPOSE_COMPANION, /* to be one of those tasks */
} Purpose;

/* What is known of an attempt when it ends. */
typedef struct {
    Outcome outcome;
    int culprit;          /* the position of the only device that can be at fault, or -1 */
    bool never_began;     /* its device would not open; the check that follows will say why */
    bool in_trusted_code; /* what failed was a reference kernel, a baseline or a drill */
    bool in_used_process; /* the process had run other tasks, which may have damaged it */
    bool doubts_device;   /* an environment error that stands only if the device passes a check */
    bool was_repeated;    /* it failed in the same way twice, in a process shown to be sound */
    bool was_drilled;     /* a drill struck its device, so it did not kill that device */
    bool is_stuck;        /* one of its processes outlived SIGKILL */

    bool is_small; /* it needed little memory, so the run's tasks can share devices */
    /* Sharing a device cannot have caused its failure, and trusted code then worked there. */
    bool is_own_failure;

    bool lacked_devices;   /* it skipped or failed, and might not with all devices at once */
    bool passed_on_rerun;  /* it failed first, and its own test runner ran it again */
    bool excuses_failures; /* it passed, and showed that other tests caused its earlier failures */
    int64_t own_us;        /* its time without a worker's start and warm-up; 0 if unknown */
} AttemptFacts;

/* Whether it could not have the device, or the device's memory. */
static inline bool attempt_was_turned_away(const AttemptFacts *facts)
{
    return facts->never_began || facts->outcome == OUTCOME_BUSY;
}

/* The part of an attempt that the run loop may read. */
typedef struct {
    int task;
    int width;
    int *devices;
    Purpose purpose;
    bool may_share;     /* other attempts may start on its device */
    bool is_alone;      /* nothing else may run on the host */
    bool was_shared;    /* it did share its device or its process */
    int followers;      /* how many of the next tasks are to run in its worker; see batches.h */
    AttemptFacts facts; /* its outcome is OUTCOME_NONE while it runs */
} Attempt;

/* What a device's probe and its management library showed. */
typedef enum {
    CHECK_HEALTHY,
    CHECK_CONTAINED,   /* it is healthy, but a contained hardware error hit the last attempt */
    CHECK_BUSY,        /* somebody else has it */
    CHECK_UNOPENED,    /* it would not open, and nothing says why */
    CHECK_DEAD,        /* it hangs, or it would not open and is reported lost or broken */
    CHECK_ENVIRONMENT, /* the host's software is at fault */
    CHECK_FAILED,      /* it responds, but with a hardware error or a wrong answer */
} CheckResult;

/* Why a task got its verdict. */
typedef enum {
    REASON_ATTEMPT,       /* the outcome of `attempt` */
    REASON_RACE,          /* `attempt` gave a wrong answer, though another one passed */
    REASON_KILLS_DEVICES, /* too many devices died under it; `attempt` killed the last */
    REASON_PREPARATION,   /* its build or its golden failed */
    REASON_NO_DEVICE,
    REASON_REQUEUED, /* too many attempts were turned away; `attempt` is the last */
    REASON_STOPPED,
    REASON_NO_SETUP, /* a task that it needs did not pass */
    REASON_TOO_LATE, /* its failure was excused after the tasks that follow it had begun */
} VerdictReason;

typedef struct {
    Verdict verdict;
    VerdictReason reason;
    int attempt; /* or -1 */
    /* No cross-check that could change it is still to come. Even so, a failure is withdrawn if its
     * device later shows a hardware error. */
    bool settled;
} Decision;

/* Why a device leaves the run. */
typedef enum {
    CAUSE_CHECK,        /* what its last check showed */
    CAUSE_ATTEMPT,      /* the hardware error of `attempt` */
    CAUSE_STUCK,        /* a process of `attempt` could not be killed */
    CAUSE_CROSS_CHECKS, /* it spoils tasks that pass elsewhere */
    CAUSE_BUSY,
    CAUSE_HOST, /* it failed its check, and so did every other device */
} Cause;

/* The evidence that a task fails only beside other tasks. */
typedef struct {
    int passes_alone, failures_beside, runs_beside;
    int companion; /* the task that most likely caused it, or -1 if that is of another platform */
} Collision;

typedef enum {
    ACTION_WAIT,       /* for a result, or until `wake_ms` unless that is INT64_MAX */
    ACTION_PREPARE,    /* `task`; answer with policy_prepared */
    ACTION_RELEASE,    /* what was prepared for `task` */
    ACTION_CHECK,      /* `device`, after `attempt` or -1; answer with policy_checked */
    ACTION_ATTEMPT,    /* `attempt`; answer with policy_attempted */
    ACTION_EXCUSE,     /* `attempt` is not charged to its task, on account of `device`, or if
                        * that is -1 of what a later attempt showed */
    ACTION_COLLISION,  /* `attempt` is not charged to its task, on account of `collision` */
    ACTION_QUARANTINE, /* `device`, for `cause` */
    ACTION_SET_ASIDE,  /* `device` is unusable, for `cause`, but not at fault */
    ACTION_VERDICT,    /* `task` has a new `decision` */
    ACTION_DONE,
} ActionKind;

typedef struct {
    ActionKind kind;
    int task, device, attempt;
    bool needs_new_process; /* for a check: one that already has the device open proves nothing */
    int64_t wake_ms;
    Cause cause;
    int failures, runs, tasks; /* on the device, for CAUSE_CROSS_CHECKS */
    Collision collision;
    Decision decision;
} Action;

/* The host must outlive its policies. */
PolicyHost *policy_host_new(void);
void policy_host_free(PolicyHost *host);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PolicyHost, policy_host_free)

Policy *policy_new(PolicyHost *host, const PolicyConfig *config);
void policy_free(Policy *policy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Policy, policy_free)

/* Devices come first. Tasks may be added at any time, even after ACTION_DONE. */
int policy_add_device(Policy *policy, int model);
int policy_add_task(Policy *policy, const TaskFacts *facts);

/* These three are for tasks that were added since the last policy_next. `then` waits until `first`
 * has a settled verdict; the order must have no cycle. No two tasks with the same lock run at once.
 * A task that lacks its set-up is `not_run`. */
void policy_order(Policy *policy, int first, int then, bool must_pass);
void policy_lock(Policy *policy, int task, int lock);
void policy_lack_setup(Policy *policy, int task);

Action policy_next(Policy *policy, int64_t now_ms);
const Attempt *policy_attempt(const Policy *policy, int attempt);

/* How many tasks are waiting for an attempt. */
int policy_backlog(const Policy *policy);

/* How many attempts the task has had, cross-checks included. */
int policy_count_attempts(const Policy *policy, int task);

/* The attempt of the task, or of a copy of it, during which the device died; or -1. */
int policy_fatal_attempt(const Policy *policy, int device, int task);

void policy_prepared(Policy *policy, int task, Outcome outcome);
void policy_checked(Policy *policy, int device, CheckResult result, int64_t now_ms);
void policy_attempted(Policy *policy, int id, const AttemptFacts *facts, int64_t now_ms);

/* The check or attempt just asked for cannot start, because another run has leased `device`. */
void policy_defer(Policy *policy, const Action *action, int device, int64_t now_ms);

/* The device is already on the quarantine list. No ACTION_QUARANTINE follows. */
void policy_exclude(Policy *policy, int device);

/* Gives every task a verdict on what is known. Results that arrive later are ignored. */
void policy_stop(Policy *policy);
