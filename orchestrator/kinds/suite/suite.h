/* What the kinds share whose tests run many to a process, such as pytest's and GoogleTest's. This
 * folder chooses a test's worker, and finds out whether other tests in that process caused its
 * failure. A kind supplies the workers, through SuiteOps. */
#pragma once

#include "orchestrator/kinds/kind.h"

typedef struct SuiteOps SuiteOps;

/* The first member of a kind's own record of a suite. */
typedef struct {
    const SuiteOps *ops;
    GPtrArray *tests;      /* the Tasks, borrowed, in the order of a plain run */
    int fruitless_retries; /* that have failed in a fresh worker, whatever ran before them */
} Suite;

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
} SuiteJob;

/* How a job ended. It is borrowed for the length of the callback. */
typedef struct {
    Result result;
    AttemptFacts facts; /* those that a worker can know, such as `own_us` */
    bool has_log, lacked_memory;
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
    /* The position of the first test that this one could need before it. May be NULL. */
    guint (*find_first_needed)(const Task *task);
};

/* attempt.c: a Kind's `start` and `start_apart`. */
void suite_start(const AttemptRequest *request, AttemptDone done, void *data);
void suite_start_apart(const AttemptRequest *request, AttemptDone done, void *data);

/* neighbours.c finds out whether other tests cause a test's failure.
 *
 * For a test that passes alone, `culprit` is the test after which it fails, or NULL if none could
 * be shown. For a test that fails alone, it is the first of its batch's earlier tests, if the test
 * passes after those. */
typedef void (*Examined)(const Task *culprit, void *data);

/* Returns false, and never calls back, if there is nothing to examine. */
bool suite_examine(const SuitePlace *place, bool passes_alone, Examined done, void *data);
