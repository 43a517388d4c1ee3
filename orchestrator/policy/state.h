/* The policy's state, for the files of this directory alone. */
#pragma once

#include "orchestrator/policy/policy.h"

enum { CONTROLS_PER_MODEL = 8, REMEMBERED_ONSETS = 4 };

typedef enum { PREPARED_NO, PREPARED_UNDERWAY, PREPARED_YES } Prepared;

typedef struct {
    int task;
    bool must_pass; /* the task that it follows */
} Follower;

typedef struct {
    TaskFacts facts;
    GArray *followers, *locks; /* Follower and int; each may be NULL */
    int blockers;              /* tasks that it still waits for */
    bool lacks_setup;
    bool is_history;  /* its followers have been let go, so it cannot run again */
    GArray *attempts; /* int */
    Prepared prepared;
    Outcome preparation_failure;
    bool in_flight;  /* an attempt is running or awaits its checks */
    bool wants_run;  /* it has no verdict */
    int retry_model; /* the model that it failed on, or -1 */
    GList *link;     /* its place in `waiting` or `ready` */
    GQueue *queue;   /* which of the two, or NULL */
    bool is_dirty;
    Judgement announced;
} PolicyTask;

typedef enum {
    DEVICE_UNCHECKED,
    DEVICE_HEALTHY,
    DEVICE_DOUBTED, /* it would not open; the other devices will show whose fault that is */
    DEVICE_SET_ASIDE,
    DEVICE_QUARANTINED,
} DeviceState;

typedef enum { STEP_HOLD, STEP_CLOSE, STEP_CONVICT, STEP_RUN } StepKind;

typedef struct {
    StepKind kind;
    int task, device;
    int failures, runs, tasks;
} Step;

/* Opened by a failure on a device that then passes its check: could the device be to blame? */
typedef struct {
    bool is_open;
    int onsets[REMEMBERED_ONSETS]; /* positions in the device's history, the current one first */
    int onset_count;
    int spent_runs;
    int64_t spent_ms;
    int running; /* its cross-check, or -1 */
    Step step;
} Inquiry;

typedef struct {
    int model;
    DeviceState state;
    enum { DOING_NOTHING, DOING_CHECK, DOING_ATTEMPT, DOING_SHARED } doing;
    int sharers;
    int failed_attempt; /* the one that awaits its check, or -1 */
    GArray *history;    /* int: its finished attempts */
    int last_pass;      /* attempt, or -1 */
    int last_used;      /* attempt, or -1 */
    int contained_errors;
    int64_t not_before_ms;
    int64_t busy_since_ms, deferred_since_ms; /* or -1 */
    int64_t deferred_at_ms;
    bool is_reserved; /* within one pass of the scheduler */
    Inquiry inquiry;
} PolicyDevice;

struct Policy {
    PolicyConfig config;
    GArray *tasks;                       /* PolicyTask */
    GArray *devices;                     /* PolicyDevice */
    GPtrArray *attempts;                 /* Attempt */
    GQueue actions;                      /* Action: decided and not yet handed out */
    GQueue dirty;                        /* tasks to judge again */
    GQueue waiting;                      /* tasks that want a run and are not prepared */
    GQueue ready;                        /* tasks that want a run and are */
    GArray *controls[POLICY_MAX_MODELS]; /* int: the quickest attempts that passed, one a task */
    GArray *kept;                        /* int: tasks prepared for cross-checks */
    int undecided, preparing, window_tasks;
    size_t window_bytes;
    int blocked, running;
    GHashTable *held_locks;
    bool is_serial; /* the task that is running is */
    bool any_device_opened, inquiries_are_stale, is_stopped;
};

static inline PolicyTask *task_at(const Policy *policy, int task)
{
    return &g_array_index(policy->tasks, PolicyTask, task);
}

static inline PolicyDevice *device_at(const Policy *policy, int device)
{
    return &g_array_index(policy->devices, PolicyDevice, device);
}

static inline int device_count(const Policy *policy)
{
    return (int)policy->devices->len;
}

/* An entry of a task's attempts or of a device's history. */
static inline Attempt *attempt_in(const Policy *policy, const GArray *list, guint position)
{
    return policy->attempts->pdata[g_array_index(list, int, position)];
}

static inline bool device_is_usable(const PolicyDevice *device)
{
    return device->state == DEVICE_UNCHECKED || device->state == DEVICE_HEALTHY;
}

/* A failure that neither the host nor an earlier run of the task could explain. */
static inline bool failure_is_telling(const PolicyTask *task, const Attempt *attempt)
{
    return outcome_is_wrong_answer(attempt->outcome) && !attempt->is_hearsay &&
           !task->facts.has_side_effects;
}

/* It failed on devices that then passed their checks. */
static inline bool attempt_stands(const Attempt *attempt)
{
    return outcome_is_ambiguous(attempt->outcome) && !attempt->excused && !attempt->checks_due;
}

static inline int attempt_model(const Policy *policy, const Attempt *attempt)
{
    return device_at(policy, attempt->devices[0])->model;
}

static inline bool attempt_used(const Attempt *attempt, int device)
{
    for (int i = 0; i < attempt->width; i++)
        if (attempt->devices[i] == device)
            return true;
    return false;
}

/* judge.c: a task's verdict from its attempts. Sets `retry_model`. */
Judgement judge_task(const Policy *policy, PolicyTask *task);

/* schedule.c */
bool schedule_is_possible(const Policy *policy, const PolicyTask *task);
/* Fills `chosen` with the best devices for the task, free or not. False when there are too few. */
bool schedule_choose(const Policy *policy, const PolicyTask *task, int64_t now_ms, int *chosen);
/* For a cross-check: `device`, then the others of its model that passed last, but not `suspect`. A
 * failure then points at `device`. `chosen` may be NULL. False when there are too few. */
bool schedule_choose_company(const Policy *policy, const PolicyTask *task, int device, int suspect,
                             int *chosen);
bool schedule_is_free(const PolicyDevice *device, int64_t now_ms);

/* Whether a first attempt at the task may share a device, and whether this one has room for it. */
bool schedule_shares(const Policy *policy, const PolicyTask *task);
bool schedule_has_room(const Policy *policy, const PolicyDevice *device, int64_t now_ms);

/* order.c */
void order_release_followers(Policy *policy, PolicyTask *task);
bool order_allows(const Policy *policy, const PolicyTask *task);
void order_note_running(Policy *policy, const PolicyTask *task, bool is_running);

/* inquiry.c */
void inquiry_open(PolicyDevice *device, int attempt);
/* Whether an inquiry into the attempt is still open on any of its devices. */
bool inquiry_bears_on(const Policy *policy, int attempt);
Step inquiry_review(const Policy *policy, int device);
void inquiry_note_pass(Policy *policy, int attempt);

/* policy.c */
void policy_emit(Policy *policy, Action action);
void policy_mark_dirty(Policy *policy, int task);
void policy_dequeue(PolicyTask *task);
/* The attempt no longer occupies its devices or holds its locks. */
void policy_vacate(Policy *policy, const Attempt *attempt);

/* results.c: judges the tasks and reviews the inquiries that results have touched. */
void results_digest(Policy *policy);
