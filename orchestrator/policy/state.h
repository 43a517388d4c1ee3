/* The policy's state, and the bookkeeping that every part of the policy uses. It is private to this
 * directory. */
#pragma once

#include "orchestrator/policy/policy.h"

enum { CONTROLS_PER_MODEL = 8, REMEMBERED_ONSETS = 4 };

/* What an attempt's ending means for blame. */
typedef enum {
    ENDING_NONE, /* it is still running, or the run was stopped */
    ENDING_PASS,
    ENDING_FINAL,       /* a skip or an error that no retry could change */
    ENDING_TURNED_AWAY, /* the device was busy or would not open */
    ENDING_HARDWARE,    /* the device reported an error of its own */
    ENDING_WRONG,       /* a wrong answer or a memory fault */
    ENDING_FAILURE,     /* a crash, a timeout or a slowdown */
} AttemptEnding;

typedef struct {
    Attempt public;
    int id;
    AttemptEnding ending;
    bool had_company; /* another attempt ran on the host at the same time */
    bool excused;     /* it failed, but that is not charged to the task */
    bool confirmed;   /* it failed on a device that has since been cleared */
    int checks_due;   /* how many of its devices must be checked before a failure is charged */
    int64_t started_ms, duration_ms;
    int64_t start_order, end_order; /* among all the starts and ends on the host */
} PolicyAttempt;

typedef enum { PREPARED_NO, PREPARED_UNDERWAY, PREPARED_YES } Prepared;

/* A task that waits for another one's verdict. */
typedef struct {
    int task;
    bool must_pass; /* it is `not_run` unless the other one passes */
} Follower;

/* What the search for a collision knows beyond the task's attempts. */
typedef struct {
    bool is_pending;   /* the task is in Policy.collisions */
    bool is_abandoned; /* its failure cannot be replayed */
    int replays;       /* that have ended */
    int quiet_replays; /* those in which neither it nor a companion failed */
} CollisionSearch;

typedef struct {
    TaskFacts facts;
    GArray *followers, *locks; /* Follower and int; each may be NULL */
    int blockers;              /* how many tasks it still waits for */
    bool is_held;              /* it waits for the task before it in its batch */
    int preferred_device;      /* on which that one ran, or -1 */
    int claim_end;             /* the task after the last of the claim that it is in; or 0 */
    int64_t claimed_ms;        /* when that claim was made */
    int64_t pace_us;           /* what the tasks just before it in its batch took, if it claims */
    bool lacks_setup;
    bool released_followers; /* so it cannot run again */
    GArray *attempts;        /* int */
    Prepared prepared;
    Outcome preparation_failure;
    bool in_flight;  /* an attempt is running or awaits its checks */
    bool wants_run;  /* it has no verdict */
    int retry_model; /* the model that it failed on, or -1 */
    GQueue *queue;   /* `waiting`, `ready` or `deferred`; or NULL */
    GList *link;     /* its place there */
    bool is_dirty;   /* it is in Policy.dirty */
    Decision announced;
    CollisionSearch search;
    /* These three are kept in the first copy of a test, for all its copies. */
    bool collides;     /* it has been shown to fail beside other tasks */
    int nearby_deaths; /* how many devices died during or just after its attempts */
    bool is_harmless;  /* a device passed a check after one of its attempts */
} PolicyTask;

typedef enum {
    DEVICE_UNCHECKED,
    DEVICE_HEALTHY,
    DEVICE_DOUBTED, /* it is dead or will not open; the other devices will show whose fault it is */
    DEVICE_SET_ASIDE,
    DEVICE_QUARANTINED,
} DeviceStanding;

typedef enum { STEP_HOLD, STEP_CLOSE, STEP_CONVICT, STEP_RUN } StepKind;

/* What a device diagnosis wants next. */
typedef struct {
    StepKind kind;
    int task, device;          /* of the cross-check, for STEP_RUN */
    bool is_alone;             /* nothing else may run during it */
    bool is_urgent;            /* ordinary work must wait for it */
    int failures, runs, tasks; /* on the device, for STEP_CONVICT */
} Step;

/* A diagnosis asks whether a device is to blame for failures, though it passes its checks. */
typedef struct {
    bool is_open;
    /* Where in the device's history this diagnosis and the last few began, the latest first. */
    int onsets[REMEMBERED_ONSETS];
    int onset_count;
    int spent_runs; /* on cross-checks, over the whole run */
    int64_t spent_ms;
    int running; /* its cross-check, or -1 */
    Step step;
} Diagnosis;

typedef struct {
    int model;
    DeviceStanding state;
    enum { DOING_NOTHING, DOING_CHECK, DOING_ATTEMPT, DOING_SHARED } doing;
    int sharers;
    PolicyAttempt *lone_sharer; /* one that may share it and has not yet had to; or NULL */
    GArray *history;            /* int: its finished attempts */
    GArray *awaiting_check;     /* int: the failed attempts that its next check will settle */
    GArray *fatal_attempts;     /* int: those during which it died */
    int last_pass, last_used;   /* attempts, or -1 */
    guint checked_history;      /* the length of its history at its last passed check */
    int contained_errors;
    int64_t check_order;  /* when its last check began, in Policy.check_events */
    int64_t doubt_order;  /* when it came into doubt, likewise */
    bool is_dead;         /* the check that put it in doubt was CHECK_DEAD */
    bool has_second_look; /* another device opened while it would not, so one more check decides */
    int64_t not_before_ms;
    int64_t busy_since_ms, deferred_since_ms; /* or -1 */
    int64_t deferred_at_ms;
    bool is_reserved; /* within one pass of the scheduler */
    Diagnosis diagnosis;
} PolicyDevice;

/* One task of a replay. */
typedef struct {
    Policy *policy;
    const PolicyAttempt *original; /* gives the task and its devices */
    int64_t offset_ms;             /* when it starts, from the replay's beginning */
    const PolicyAttempt *attempt;  /* NULL until it has started */
    bool is_dropped;
} ReplayMember;

/* A replay runs a failed task again beside the tasks that it failed beside, and nothing else. */
typedef struct {
    GArray *members;  /* ReplayMember, the failed task first; empty when there is no replay */
    int64_t began_ms; /* -1 until every member is ready to start */
} Replay;

struct PolicyHost {
    GPtrArray *policies;
    GHashTable *held_locks;
    int running;            /* attempts, on all platforms */
    int64_t attempt_events; /* how many times an attempt has started or ended */
    PolicyAttempt *lone;    /* a running attempt that has had no company yet, or NULL */
    bool is_exclusive;      /* the running attempt must stay alone */
    const Policy *draining; /* a policy that waits for the host to fall idle, or NULL */
    Replay replay;
    int64_t collision_ms;    /* spent on cross-checks for collisions */
    int64_t failed_alone_ms; /* spent on retries that failed alone, since one last passed */
};

struct Policy {
    PolicyHost *host;
    PolicyConfig config;
    GArray *tasks;       /* PolicyTask */
    GArray *devices;     /* PolicyDevice */
    GPtrArray *attempts; /* PolicyAttempt */
    GQueue actions;      /* Action: decided, and not yet handed out */

    /* Queues of tasks, by number. */
    GQueue dirty;      /* their verdicts must be decided again */
    GQueue waiting;    /* they want a run and are not prepared */
    GQueue ready;      /* they want a run and are prepared */
    GQueue deferred;   /* they are prepared, and will run alone once other work has run out */
    GQueue collisions; /* they failed beside others and passed alone, so cross-checks are due */

    GArray *controls[POLICY_MAX_MODELS]; /* int: the quickest attempts that passed, one a task */
    GArray *kept;                        /* int: tasks that are prepared for cross-checks */
    GQueue running;                      /* PolicyAttempt */
    int64_t timed_attempts, timed_us;    /* over the attempts that have an `own_us` */
    int wanted_per_device;               /* what `config.per_device` is on its way up to */
    int64_t next_sharer_ms;              /* when that may next rise */
    int64_t guessed_us;                  /* what a task is known to need at least, before those */
    int undecided, preparing, blocked, held, window_tasks;
    size_t window_bytes;
    int64_t check_events; /* how many times a check has begun or put a device in doubt */
    bool has_claims;      /* any that may be revoked */
    bool diagnoses_are_stale, is_stopped;
};

static inline PolicyTask *task_at(const Policy *policy, int task)
{
    return &g_array_index(policy->tasks, PolicyTask, task);
}

/* The first copy of the test that the task is a run of. */
static inline PolicyTask *first_copy(const Policy *policy, int task)
{
    return task_at(policy, task - task_at(policy, task)->facts.earlier_copies);
}

static inline PolicyDevice *device_at(const Policy *policy, int device)
{
    return &g_array_index(policy->devices, PolicyDevice, device);
}

static inline int device_count(const Policy *policy)
{
    return (int)policy->devices->len;
}

static inline PolicyAttempt *attempt_at(const Policy *policy, int attempt)
{
    return policy->attempts->pdata[attempt];
}

/* The attempt at a position in a list of attempt numbers. */
static inline PolicyAttempt *attempt_in(const Policy *policy, const GArray *list, guint position)
{
    return attempt_at(policy, g_array_index(list, int, position));
}

static inline bool device_is_usable(const PolicyDevice *device)
{
    return device->state == DEVICE_UNCHECKED || device->state == DEVICE_HEALTHY;
}

/* Whether it ended in a way that a task and a device can both cause. */
static inline bool attempt_failed(const PolicyAttempt *attempt)
{
    return attempt->ending == ENDING_WRONG || attempt->ending == ENDING_FAILURE;
}

static inline bool attempt_is_in_replay(const PolicyAttempt *attempt)
{
    return attempt->public.purpose == PURPOSE_REPLAY ||
           attempt->public.purpose == PURPOSE_COMPANION;
}

/* Whether it failed on devices that then passed their checks, and nothing excuses it. Failures in a
 * replay are provoked, so they count against no task and no device. */
static inline bool attempt_stands(const PolicyAttempt *attempt)
{
    return attempt_failed(attempt) && !attempt->excused && !attempt->checks_due &&
           !attempt_is_in_replay(attempt);
}

/* Whether only the device or the code itself can have caused a failure: not the host, another
 * task, or an earlier run of the same task. */
static inline bool failure_is_telling(const Policy *policy, const PolicyAttempt *attempt)
{
    const TaskFacts *facts = &task_at(policy, attempt->public.task)->facts;
    return attempt->public.facts.in_trusted_code ||
           (attempt->ending == ENDING_WRONG && !facts->is_untrusted && !facts->has_side_effects &&
            !attempt->public.was_shared);
}

static inline int attempt_model(const Policy *policy, const PolicyAttempt *attempt)
{
    return device_at(policy, attempt->public.devices[0])->model;
}

static inline bool attempt_used(const PolicyAttempt *attempt, int device)
{
    for (int i = 0; i < attempt->public.width; i++)
        if (attempt->public.devices[i] == device)
            return true;
    return false;
}

/* How many tasks want an ordinary attempt and are not having one. */
static inline int state_backlog(const Policy *policy)
{
    return (int)(policy->waiting.length + policy->ready.length) + policy->preparing + policy->held;
}

/* Whether `other` is a usable device of the same model as `device`. */
bool state_is_peer(const Policy *policy, int device, int other);
int state_count_peers(const Policy *policy, int device);
int state_count_doubted(const Policy *policy);

/* A task can pass and still leave its device dead. So before it is first used in a cross-check, the
 * device on which it passed is checked. This is that device, or -1 if there is none to check. */
int state_unverified_device(const Policy *policy, int task);

/* Whether the task may be run again as a cross-check. */
bool state_may_cross_check(const Policy *policy, int task);

void state_emit(Policy *policy, Action action);
void state_mark_dirty(Policy *policy, int task);
void state_enqueue(Policy *policy, int task, GQueue *queue, bool at_front);
void state_dequeue(PolicyTask *task);
