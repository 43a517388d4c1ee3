/* pytest suites. Each node id is a task, which runs in a worker: a real pytest session in a fork of
 * a server that has already imported the heavy packages (runner/pytest). */
#pragma once

#include "orchestrator/build/python.h"
#include "orchestrator/kinds/kind.h"

/* What the tests of a suite share. It is a GLib rc_box, which each of them holds. */
typedef struct {
    /* The fork servers outlive the run that lists the tests, so they are not that run's children.
     */
    Children *children;
    WorkerPool servers;
    Task *listing_task;
    GStrv arguments;   /* pytest's */
    GStrv environment; /* the servers' and the workers', as in Spawn */
    char *bytecode;    /* a directory */
    /* Files of runner/pytest/cordon_preload.py: the list of modules that is kept between runs, the
     * modules that proved unsafe, and this run's own list. */
    char *kept_imports, *unsafe_imports, *new_imports;
    const char *preloads;  /* the one that the next worker's server imports from, or "" */
    json_t *listing;       /* as runner/pytest/cordon_listing.py makes it, until it is read */
    GPtrArray *tests;      /* the Tasks, borrowed, in pytest's order */
    int64_t worker_bytes;  /* how much a worker's memory may grow before it is replaced */
    int fruitless_retries; /* that have failed in a fresh worker, whatever ran before them */
} PytestSuite;

/* A pytest task's own data. */
typedef struct {
    PytestSuite *suite;
    enum { JOB_TEST, JOB_LISTING, JOB_COVERAGE } job;
    guint position;  /* in the suite's `tests` */
    int64_t took_us; /* in its last attempt */
    /* The Tasks that its worker had run when it first failed; NULL until then. */
    GPtrArray *failed_after;
    char *failure;     /* the message of that failure */
    bool was_examined; /* for the effect of other tests, which is done once */
} PytestTest;

static inline PytestTest *pytest_of(const Task *task)
{
    return task->data;
}

/* import.c */
extern const Kind PYTEST_KIND;

/* worker.c is cordon's end of a worker. */
typedef struct PytestWorker PytestWorker;

/* How a job ended. It is borrowed for the length of the callback. */
typedef struct {
    Result result;
    const json_t *answer; /* the worker's own, or NULL if it has died */
    bool has_log, is_stuck;
} JobEnd;
typedef void (*JobDone)(JobEnd *end, void *data);

struct PytestWorker {
    Worker worker;
    PytestSuite *suite;
    DeviceHandle **handles;
    int width;
    const PlatformInfo *platform;
    GPtrArray *history;  /* the Tasks that it has run */
    LateFailure late;    /* for the last of them; all zeros if its failures do not count */
    int64_t first_bytes; /* its memory after its first job */
    char *trace;         /* the Python stack that it left as it died, or NULL */
    Result start_error;  /* why it has no fork */
    bool is_listing;

    /* The job that it has; `done` is NULL while it has none. */
    const Task *task;
    int64_t timeout_ms;
    char *log;
    json_t *answer;
    JobDone done;
    void *data;
};

/* Starts a worker on these devices. The caller holds it, and gives it back with worker_give_back.
 */
PytestWorker *pytest_worker_start(const Task *task, DeviceHandle *const *handles, int width,
                                  const char *key);

/* `log` may be NULL. Afterwards the worker has no `key` if it cannot take another job. */
void pytest_worker_run(PytestWorker *worker, const Task *task, int64_t timeout_ms, const char *log,
                       JobDone done, void *data);

/* Starts the server that the next worker would use. */
void pytest_start_server(PytestSuite *suite);

/* attempt.c */
void pytest_start(const AttemptRequest *request, AttemptDone done, void *data);

/* neighbours.c finds out whether other tests cause a test's failure. */
typedef struct {
    const Task *task;
    const Settings *settings;
    DeviceHandle *const *handles;
    int width;
} Examination;

/* For a test that passes alone: `culprit` is the test after which it fails, or NULL if none could
 * be shown. For a test that fails alone: it is the first of the file's earlier tests, if the test
 * passes after those. */
typedef void (*Examined)(const Task *culprit, void *data);

/* Returns false, and never calls back, if there is nothing to examine. */
bool pytest_examine(const Examination *examination, bool passes_alone, Examined done, void *data);
