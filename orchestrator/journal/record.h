/* A Record is the state of a run, built by applying its journal's events in order. Reports, the
 * exit code and the history are computed from it alone, so they are the same whether the run has
 * just ended or was killed long ago. */
#pragma once

#include "base/json.h"
#include "orchestrator/policy/verdict.h"

enum { JOURNAL_FORMAT = 2 };

/* The format of a commit id in messages. */
#define SHORT_ID "%.12s"

typedef enum {
    EXIT_NOTHING_FAILED = 0,
    EXIT_TASK_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_NOT_RUN = 3,
    EXIT_NO_TASKS = 4,
    EXIT_SIGNAL_BASE = 128,
} ExitCode;

/* One attempt at a task, from its `start` and `end` events. */
typedef struct {
    int task;
    const char *device; /* interned: ids joined by commas; NULL if it never reached one */
    bool is_cross_check;
    json_t *rerun; /* {purpose, commits} for a rerun in dependency triage; otherwise NULL */
    Result result; /* OUTCOME_NONE if it never ended */
    char *case_name;
    char *log;      /* absolute, or from the run's directory; NULL if nothing was printed */
    char *evidence; /* what the check of its device found afterwards */
    char *excuse;   /* why it is not charged to the task, or NULL */
    int status;     /* a command's, as a shell would give it */
    double start_s, seconds;
    /* Unix times, for --resume: when its run was begun or resumed, and when it began and ended. The
     * last is 0 if it never ended. */
    int64_t run_unix_us, started_unix_us, ended_unix_us;
    bool is_stale; /* the task has changed since, so this attempt does not count */
} AttemptRecord;

/* One selected case of a kernel task. */
typedef struct {
    char *name;
    Verdict verdict; /* VERDICT_NONE means that the task's verdict and texts hold for it too */
    char *message, *detail, *reproduce;
    bool is_unsimulated;
} CaseRecord;

/* One task on one platform: its verdict and its attempts. */
typedef struct {
    char *name;
    const char *platform; /* interned, as are `batch` and `conditions` */
    Verdict verdict;
    char *message, *detail, *reproduce;
    const char *batch;      /* the file of a suite that the test is in; or NULL */
    const char *conditions; /* a digest of its cases, options and host, for --resume; or NULL */
    GPtrArray *attempts;    /* AttemptRecord, borrowed; it includes cross-checks and reruns */
    json_t *rerun;          /* the rerun that its next attempts belong to, or NULL */
    json_t *pinned;         /* {since, dependencies}; used only with VERDICT_PINNED */
    bool is_unchanged;      /* it was skipped because it has passed with the same inputs */
    bool is_unfinished;     /* its reruns have not finished, so the verdict may yet change */
    bool is_unsimulated;    /* it was skipped because it uses something that the simulator lacks */
    bool flaky_fails;       /* nobody asked for retries, so `flaky` fails the run */

    GArray *cases;          /* CaseRecord; NULL unless it is a kernel task */
    guint unselected_cases; /* how many other cases its manifest has */
    const char *case_name;  /* set only in the records of single cases that tests.h makes */

    Hazard hazard;
    bool is_hazard_known; /* an earlier run found the hazard */
    char *hazard_note;    /* the task that it collided with, or the devices that it killed */
} TaskRecord;

/* A device that the run used or considered, in its latest state. */
typedef struct {
    char *platform, *id, *uuid, *model;
    bool is_simulated, is_quarantined;
    char *reason;   /* why it was quarantined or could not be used, or NULL */
    double since_s; /* when it came to this state */
} DeviceRecord;

/* Timed work other than an attempt, for the timeline: a task's build, or a device's probe. */
typedef struct {
    int task;                /* -1 for a probe */
    char *platform, *device; /* NULL for a build */
    Result result;
    double start_s, seconds;
} SpanRecord;

/* The whole run. It owns its tasks, attempts, devices and spans. Events refer to tasks and attempts
 * by their index in these arrays. */
typedef struct {
    char *directory; /* the run's, or NULL */
    GStrv arguments; /* of the command line that began it */
    char *working_directory;
    bool is_strict, is_finished;
    bool is_resumed;
    int64_t run_unix_us, run_ms; /* the time of the latest `run` event, on each clock */
    int signal;
    guint planned; /* tasks */
    double seconds;
    GPtrArray *tasks, *attempts, *devices, *spans;
    GPtrArray *notes;      /* strings, with no duplicates */
    json_t *dependencies;  /* {url, ref, current, pin, working_copy, offline}, by name */
    json_t *shard;         /* the `shard` event if the run is a shard, or NULL */
    json_t *evaluation;    /* the `eval` event of a run whose tasks are candidates, or NULL */
    json_t *earlier_times; /* the times that --baseline gave, or NULL */
    guint counts[VERDICT_COUNT];
} Record;

Record *record_new(const char *directory);
void record_free(Record *record);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Record, record_free)

/* Use these to change verdicts and notes. They keep `counts` right, and drop duplicate notes. */
void record_set_verdict(Record *record, TaskRecord *task, Verdict verdict);
void record_add_note(Record *record, const char *text);

/* Applies one event (see events.c). Returns false if it is malformed or does not fit the record. */
bool record_apply(Record *record, const json_t *event);

/* Marks every attempt and task that has no end as cut short. Call it once the run is over. */
void record_conclude(Record *record);

ExitCode record_exit_code(const Record *record);

/* Whether the verdict of this task or test fails the run. */
static inline bool record_fails_on(const Record *record, const TaskRecord *task)
{
    return task->verdict == VERDICT_FAIL || (task->verdict == VERDICT_FLAKY && task->flaky_fails) ||
           (record->is_strict && (task->verdict == VERDICT_FLAKY ||
                                  task->verdict == VERDICT_PINNED || task->is_unsimulated));
}

/* Whether it is an ordinary attempt, and neither a cross-check nor a rerun in dependency triage. */
static inline bool attempt_is_own(const AttemptRecord *attempt)
{
    return !attempt->is_cross_check && !attempt->rerun;
}

/* Whether the attempt is a failure that counts against its task, and not against a device or
 * host. */
static inline bool attempt_is_charged(const AttemptRecord *attempt)
{
    Outcome outcome = attempt->result.outcome;
    return !attempt->excuse && (outcome_is_ambiguous(outcome) || outcome == OUTCOME_TASK_ERROR ||
                                outcome == OUTCOME_BUILD_ERROR);
}

/* How one case ended in the attempt: OUTCOME_NONE if it was not reached. The Result is borrowed. */
Result attempt_result_for_case(const AttemptRecord *attempt, const char *name);

/* The path of the attempt's log, or NULL if it has none. */
char *record_log_path(const Record *record, const AttemptRecord *attempt);

/* Returns the number of the task's own attempts, and gives their total time and the last of them,
 * which is NULL if there is none. */
guint record_count_attempts(const TaskRecord *task, const AttemptRecord **last, double *seconds);
