/* What the kinds share whose tests run many to a process, such as pytest's and GoogleTest's. This
 * folder chooses a test's worker, and finds out whether other tests in that process caused its
 * failure. A kind supplies the workers, through SuiteOps. */
#pragma once

#include "orchestrator/kinds/kind.h"

typedef struct SuiteOps SuiteOps;

/* A test that has passed or skipped in a process, and how to fail it after all. */
typedef struct {
    const Task *task;
    LateFailure late;
} PassedTest;

/* Tests that are to be rechecked before the next attempt at `heir` on the platform. */
typedef struct {
    const Task *heir;
    const PlatformInfo *platform;
    GArray *passed; /* PassedTest */
} DueRecheck;

/* The first member of a kind's own record of a suite. */
typedef struct {
    const SuiteOps *ops;
    GPtrArray *tests;      /* the Tasks, borrowed, in the order of a plain run */
    int fruitless_retries; /* that have failed in a fresh worker, whatever ran before them */
    GArray *rechecks;      /* DueRecheck */
} Suite;

Suite suite_make(const SuiteOps *ops);
void suite_clear(Suite *suite);

/* The first member of a task's `data`. */
typedef struct {
    Suite *suite;
    guint position;  /* in the suite's `tests` */
    int64_t took_us; /* in its last attempt */
    /* The Tasks that its worker had run when it first failed; NULL until then. */
    GPtrArray *failed_after;
    char *failure;     /* the message of that failure */
    bool was_examined; /* for the effect of other tests, which is done once */
} SuiteTest;

static inline SuiteTest *suite_test_of(const Task *task)
{
    return task->data;
}

void suite_test_clear(SuiteTest *test);

/* Where a task's workers run, and with which options. */
typedef struct {
    const Task *task;
    const Settings *settings;
    DeviceHandle *const *handles;
    int width;
} SuitePlace;

/* The first member of a kind's worker. */
typedef struct {
    Worker worker;
    Suite *suite;
    DeviceHandle **handles;
    int width;
    GPtrArray *history; /* the Tasks that it has run */
    LateFailure late;   /* for the last of them; all zeros if its failures do not count */
    GArray *passed;     /* PassedTest: those that need the process to end well; or NULL */
} SuiteWorker;

/* Starts the process, which the caller then holds. Its type's `on_end` must call
 * suite_worker_leave, and its `clear` suite_worker_clear. */
void suite_worker_start(SuiteWorker *worker, const SuitePlace *place, const WorkerType *type,
                        const char *key, const Spawn *spawn);
void suite_worker_leave(SuiteWorker *worker);
void suite_worker_clear(SuiteWorker *worker);

/* One test in a worker. */
typedef struct {
    const Task *task;
    int64_t timeout_ms;
    const char *log;  /* or NULL */
    LateFailure late; /* all zeros in an experiment, whose results are no verdicts */
    bool is_last;     /* no other test needs this worker afterwards */
} SuiteJob;

/* How a job ended. It is borrowed for the length of the callback. */
typedef struct {
    Result result;
    AttemptFacts facts; /* those that a worker can know, such as `own_us` */
    bool has_log, lacked_memory;
    bool has_finding; /* the result is a sanitizer's */
} JobEnd;
typedef void (*JobDone)(JobEnd *end, void *data);

struct SuiteOps {
    /* For messages: the way to run the suite without cordon, and what a batch of its tests is. */
    const char *plain_run, *batch_name;
    /* A plain run gives each test a process, so other tests can neither break nor help it there. */
    bool is_plainly_isolated;

    /* How well an idle worker of the suite suits the attempt; 0 if it must not be used. */
    guint (*rate)(const SuiteWorker *worker, const AttemptRequest *request, bool is_retry);
    /* `plan` has the Tasks that the worker will be given, in order, as far as they are known. */
    SuiteWorker *(*start)(const SuitePlace *place, const char *key, const GPtrArray *plan);
    /* Adds the task to the worker's `history` before it calls back. Afterwards the worker has no
     * `key` if it cannot take another job. */
    void (*run)(SuiteWorker *worker, const SuiteJob *job, JobDone done, void *data);
    /* Runs the tests in one new process, to its end. The result is a failure only if the process
     * fails in a way that no test's own result would show. */
    void (*run_together)(const SuitePlace *place, Task *const *tests, guint count, JobDone done,
                         void *data);
    /* The position of the first test that this one could need before it. May be NULL. */
    guint (*find_first_needed)(const Task *task);
};

/* attempt.c makes one attempt. The second function is a Kind's `start_apart`. */
void suite_attempt(const AttemptRequest *request, AttemptDone done, void *data);
void suite_start_apart(const AttemptRequest *request, AttemptDone done, void *data);

/* recheck.c. This is a Kind's `start`: it makes the recheck that is due, if there is one, and then
 * the attempt. */
void suite_start(const AttemptRequest *request, AttemptDone done, void *data);

/* The job's test has passed or skipped, provided that its process ends well. */
void suite_note_pass(SuiteWorker *worker, const SuiteJob *job);

/* The process will not end well, so the tests that have passed in it need another that does. */
void suite_give_up(SuiteWorker *worker, const Task *heir);

/* The run has been stopped, so the tests that still need a process to end well must run again if it
 * is resumed. */
void suite_withdraw_unchecked(SuiteWorker *worker);

/* neighbours.c finds out whether other tests cause a test's failure.
 *
 * For a test that passes alone, `culprit` is the test after which it fails, or NULL if none could
 * be shown. For a test that fails alone, it is the first of its batch's earlier tests, if the test
 * passes after those. */
typedef void (*Examined)(const Task *culprit, void *data);

/* Returns false, and never calls back, if there is nothing to examine. */
bool suite_examine(const SuitePlace *place, bool passes_alone, Examined done, void *data);
