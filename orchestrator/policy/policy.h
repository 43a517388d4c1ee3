/* Every decision of a run on one platform: what runs where, what is retried, and who is to blame.
 * It does no I/O and reads no clock. The caller asks for actions until told to wait, carries them
 * out, and reports how each ended. Tasks, devices and attempts are numbered from 0 as they come. */
#pragma once

#include "base/outcome.h"
#include "orchestrator/policy/verdict.h"

#include <stdint.h>

enum { POLICY_MAX_MODELS = 64, POLICY_DEFAULT_RETRIES = 2 };

typedef struct Policy Policy;

typedef struct {
    int window_tasks;       /* how many tasks may be prepared ahead of their turn */
    size_t window_bytes;    /* and how much memory they may hold; one task is always allowed */
    int per_device;         /* first attempts that may share a device; 0 counts as 1 */
    bool check_all;         /* check every device at the start, needed or not */
    bool strict;            /* `flaky` fails the run, so it deserves a full inquiry */
    GHashTable *held_locks; /* a set to share with other policies, or NULL */
} PolicyConfig;

typedef struct {
    uint64_t models; /* a bit for each device model that it can run on */
    int width;       /* devices that it needs at once, all of one model */
    int only_device; /* one that must be among them, or -1 */
    int retries;
    size_t bytes;          /* held while it is prepared */
    bool is_serial;        /* nothing else runs while it does */
    bool needs_quiet;      /* nothing else runs on its devices */
    bool has_side_effects; /* a second run may fail for having had a first */
} TaskFacts;

typedef struct {
    int task;
    int width;
    int *devices;
    bool is_cross_check; /* run to learn about a device, not to decide the task */
    bool is_shared;      /* others may run on its device, so a failure is not charged */
    Outcome outcome;     /* OUTCOME_NONE while it runs */
    bool was_repeated;   /* it gave a wrong answer twice on its device */
    bool is_hearsay;     /* its code may fail at will, so alone it says nothing of a device */
    bool is_doubted;     /* its devices are checked whatever its outcome */
    bool excused;        /* a failure that is not charged to the task */
    int checks_due;      /* of its devices, before a failure is charged */
    bool confirmed;      /* a cross-check's failure whose device has been cleared */
    int64_t started_ms, duration_ms;
} Attempt;

typedef enum {
    CHECK_HEALTHY,
    CHECK_CONTAINED,   /* healthy, but a contained hardware error hit the last attempt */
    CHECK_BUSY,        /* somebody else has it */
    CHECK_UNOPENED,    /* it would not open, and nothing says why */
    CHECK_ENVIRONMENT, /* the host's software is at fault */
    CHECK_FAILED,      /* hardware evidence, a wrong answer or a hang */
} CheckResult;

/* Why a task got its verdict. */
typedef enum {
    GROUND_ATTEMPT,     /* the outcome of `attempt` */
    GROUND_RACE,        /* `attempt` gave a wrong answer, though another passed */
    GROUND_PREPARATION, /* its build or golden */
    GROUND_NO_DEVICE,
    GROUND_REQUEUED, /* too many attempts were turned away; `attempt` is the last */
    GROUND_STOPPED,
    GROUND_NO_SETUP, /* a task that it needs did not pass */
    GROUND_TOO_LATE, /* its failure was withdrawn after the tasks that follow it had begun */
} Ground;

typedef struct {
    Verdict verdict;
    Ground ground;
    int attempt; /* or -1 */
    /* No open inquiry bears on it. Later hardware evidence can still withdraw a failure. */
    bool settled;
} Judgement;

/* Why a device leaves the run. */
typedef enum {
    CAUSE_CHECK,        /* its last check */
    CAUSE_ATTEMPT,      /* the hardware error of `attempt` */
    CAUSE_CROSS_CHECKS, /* it spoils tasks that pass elsewhere */
    CAUSE_BUSY,
} Cause;

typedef enum {
    ACTION_WAIT,       /* for a result, or until `wake_ms` unless that is INT64_MAX */
    ACTION_PREPARE,    /* `task`; answer with policy_prepared */
    ACTION_RELEASE,    /* what was prepared for `task` */
    ACTION_CHECK,      /* `device`, after `attempt` or -1; answer with policy_checked */
    ACTION_ATTEMPT,    /* `attempt`; answer with policy_attempted */
    ACTION_EXCUSE,     /* `attempt` is not charged to its task, on account of `device` */
    ACTION_QUARANTINE, /* `device`, for `cause` */
    ACTION_SET_ASIDE,  /* `device` is unusable, for `cause`, but not at fault */
    ACTION_VERDICT,    /* `task` has a new `judgement` */
    ACTION_DONE,
} ActionKind;

typedef struct {
    ActionKind kind;
    int task, device, attempt;
    int64_t wake_ms;
    Cause cause;
    int failures, runs, tasks; /* on the device, for CAUSE_CROSS_CHECKS */
    Judgement judgement;
} Action;

Policy *policy_new(const PolicyConfig *config);
void policy_free(Policy *policy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Policy, policy_free)

/* Devices come first. Tasks may be added at any time, even after ACTION_DONE. */
int policy_add_device(Policy *policy, int model);
int policy_add_task(Policy *policy, const TaskFacts *facts);

/* For tasks that were added since the last policy_next. `then` waits until `first` has a settled
 * verdict, and no two tasks with the same lock run at once. The order has no cycle. */
void policy_order(Policy *policy, int first, int then, bool must_pass);
void policy_lock(Policy *policy, int task, int lock);
/* A task that it needs has failed without ever coming to the policy. */
void policy_lack_setup(Policy *policy, int task);

Action policy_next(Policy *policy, int64_t now_ms);
const Attempt *policy_attempt(const Policy *policy, int attempt);

/* Tasks that still want an attempt and are not having one. */
int policy_backlog(const Policy *policy);

void policy_prepared(Policy *policy, int task, Outcome outcome);
void policy_checked(Policy *policy, int device, CheckResult result, int64_t now_ms);

/* Only the device at this position can have caused the failure that is about to be reported. */
void policy_narrow(Policy *policy, int attempt, int position);

/* Sets these two for the failure that is about to be reported. */
void policy_qualify(Policy *policy, int attempt, bool was_repeated, bool is_hearsay);

/* The environment error that is about to be reported stands only if its devices pass a check. */
void policy_doubt(Policy *policy, int attempt);

/* OUTCOME_BUSY for an attempt whose device would not open: the check that follows says why. */
void policy_attempted(Policy *policy, int attempt, Outcome outcome, int64_t now_ms);

/* The check or attempt just asked for cannot start, because another run has leased `device`. */
void policy_defer(Policy *policy, const Action *action, int device, int64_t now_ms);

/* The device is quarantined on evidence that the caller holds. No ACTION_QUARANTINE follows. */
void policy_condemn(Policy *policy, int device);

/* Gives every task a verdict on what is known. Results that arrive later are ignored. */
void policy_stop(Policy *policy);
