/* What is known of a run: the sum of its journal's events. Reports are functions of this alone, so
 * they are the same whether the run has just ended or was killed long ago. */
#pragma once

#include "base/json.h"
#include "orchestrator/policy/verdict.h"

enum { JOURNAL_FORMAT = 2 };

/* Of a commit's id, for people. */
#define SHORT_ID "%.12s"

typedef enum {
    EXIT_NOTHING_FAILED = 0,
    EXIT_TASK_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_NOT_RUN = 3,
    EXIT_NO_TASKS = 4,
    EXIT_SIGNAL_BASE = 128,
} ExitCode;

typedef struct {
    int task;
    char *device; /* ids joined by commas; NULL if it never reached one */
    bool is_cross_check;
    json_t *trial; /* {purpose, commits} if it is a rerun to judge a dependency, or NULL */
    Result result; /* OUTCOME_NONE if it never ended */
    char *case_name;
    char *log;      /* absolute, or from the run's directory; NULL if nothing was printed */
    char *evidence; /* what its device's check saw */
    char *excuse;   /* why it is not charged to the task, or NULL */
    int status;     /* a command's, as a shell would give it */
    double start_s, seconds;
    /* Unix times, for --resume: when its run was begun or resumed, and when it began and ended. The
     * last is 0 if it never ended. */
    int64_t run_unix_us, started_unix_us, ended_unix_us;
    bool is_stale; /* it was made before the task changed, and so counts for nothing */
} AttemptRecord;

/* One selected case of a kernel task. */
typedef struct {
    char *name;
    Verdict verdict; /* VERDICT_NONE means that the task's verdict and texts hold for it too */
    char *message, *detail, *reproduce;
    bool is_unsimulated;
} CaseRecord;

typedef struct {
    char *name, *platform;
    Verdict verdict;
    char *message, *detail, *reproduce;
    char *conditions;    /* a digest of what its result rests on besides files; or NULL */
    GPtrArray *attempts; /* AttemptRecord, borrowed; cross-checks and trials too */
    json_t *trial;       /* that its next attempts belong to, or NULL */
    json_t *pinned;      /* {since, dependencies}; it counts only with that verdict */
    bool is_unchanged;   /* it was skipped because it has passed with the same inputs */
    bool is_unfinished;  /* its trials, so the verdict may yet change */
    bool is_unsimulated; /* it was skipped because it uses something that the simulator lacks */
    bool flaky_fails;    /* nobody asked for retries, so `flaky` fails the run */

    GArray *cases;          /* CaseRecord; NULL unless it is a kernel task */
    guint unselected_cases; /* that its manifest has besides those */
    const char *case_name;  /* only in the record of one case, from tests.h */

    Hazard hazard;
    bool is_hazard_known; /* from an earlier run */
    char *hazard_note;    /* the task that it collided with, or the devices that it killed */
} TaskRecord;

typedef struct {
    char *platform, *id, *uuid, *model;
    bool is_simulated, is_quarantined;
    char *reason;   /* why it was not used to the end, or NULL */
    double since_s; /* when it came to this state */
} DeviceRecord;

/* Work that is no attempt: a task's build, or a device's probe. */
typedef struct {
    int task;                /* -1 for a probe */
    char *platform, *device; /* NULL for a build */
    Result result;
    double start_s, seconds;
} SpanRecord;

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
    GPtrArray *notes;      /* each said once */
    json_t *dependencies;  /* {url, ref, current, pin, working_copy, offline}, by name */
    json_t *shard;         /* the `shard` event of a run that is one share of many, or NULL */
    json_t *evaluation;    /* the `eval` event of a run whose tasks are candidates, or NULL */
    json_t *earlier_times; /* that --baseline held it to, or NULL */
    guint counts[VERDICT_COUNT];
} Record;

Record *record_new(const char *directory);
void record_free(Record *record);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Record, record_free)

/* These keep the counts, and say each note once. */
void record_set_verdict(Record *record, TaskRecord *task, Verdict verdict);
void record_add_note(Record *record, const char *text);

/* events.c: false for an event that cannot be part of this journal. */
bool record_apply(Record *record, const json_t *event);

/* Says of whatever has no end that it was cut short. For a run that is over. */
void record_conclude(Record *record);

ExitCode record_exit_code(const Record *record);

/* Whether the verdict of this task or test fails the run. */
static inline bool record_fails_on(const Record *record, const TaskRecord *task)
{
    return task->verdict == VERDICT_FAIL || (task->verdict == VERDICT_FLAKY && task->flaky_fails) ||
           (record->is_strict && (task->verdict == VERDICT_FLAKY ||
                                  task->verdict == VERDICT_PINNED || task->is_unsimulated));
}

static inline bool attempt_is_own(const AttemptRecord *attempt)
{
    return !attempt->is_cross_check && !attempt->trial;
}

/* A failure that is its task's, and no device's or host's. */
static inline bool attempt_is_charged(const AttemptRecord *attempt)
{
    Outcome outcome = attempt->result.outcome;
    return !attempt->excuse && (outcome_is_ambiguous(outcome) || outcome == OUTCOME_TASK_ERROR ||
                                outcome == OUTCOME_BUILD_ERROR);
}

/* How one case ended in the attempt: OUTCOME_NONE if it was not reached. The Result is borrowed. */
Result attempt_result_for_case(const AttemptRecord *attempt, const char *name);

/* Where its log lies, or NULL. */
char *record_log_path(const Record *record, const AttemptRecord *attempt);

/* The task's own attempts; the last is NULL if there is none. */
guint record_count_attempts(const TaskRecord *task, const AttemptRecord **last, double *seconds);
