/* pytest suites. Each node id is a task, which runs in a worker: a real pytest session in a fork of
 * a server that has already imported the heavy packages (runner/pytest). */
#pragma once

#include "orchestrator/build/python.h"
#include "orchestrator/kinds/command/command.h"
#include "orchestrator/kinds/pytest/sources.h"
#include "orchestrator/kinds/suite/suite.h"

/* What the tests of a suite share. It is a GLib rc_box, which each of them holds. */
typedef struct {
    Suite suite;
    char *root, *directory; /* the project's, and the one that pytest runs in */
    GStrv arguments;        /* pytest's */
    int64_t worker_bytes;   /* how much a worker's memory may grow before it is replaced */

    /* The fork servers outlive the run that lists the tests, so they are not that run's children.
     * `servers` is the suite's own pool, unless --watch keeps one. */
    WorkerPool *servers, own_servers;
    char *bytecode; /* a directory */
    /* Files of runner/pytest/cordon_preload.py: the list of modules that is kept between runs, the
     * modules that proved unsafe, and this run's own list. */
    char *kept_imports, *unsafe_imports, *new_imports;
    const char *preloads; /* the one that the next worker's server imports from, or "" */
    bool is_learning;     /* there was no list from an earlier run */

    json_t
        *listing; /* as runner/pytest/cordon_listing.py makes it; its tests go once they are read */
    GStrv trees;  /* the directories that the suite's code comes from */
    PytestSources *sources; /* or NULL */
    bool has_read_sources;
} PytestSuite;

/* The data of the task that stands for a suite until its tests are listed. */
typedef struct {
    CommandTask command; /* its `argv` holds pytest's arguments */
    PytestSuite *suite;  /* NULL until it is needed */
} PytestListing;

/* The data of any other pytest task. */
typedef struct {
    SuiteTest test;
    enum { JOB_TEST, JOB_LISTING, JOB_COVERAGE } job;
} PytestTest;

static inline PytestTest *pytest_of(const Task *task)
{
    return task->data;
}

static inline PytestSuite *pytest_suite_of(const Task *task)
{
    return task->is_suite ? ((PytestListing *)task->data)->suite
                          : (PytestSuite *)suite_test_of(task)->suite;
}

/* kind.c says where the tasks come from. */
extern const Kind PYTEST_KIND;

/* listing.c. A suite's servers are started first, so that they load while its devices are checked.
 */
void pytest_begin_listing(const Task *task);
void pytest_list(const AttemptRequest *request, AttemptDone done, void *data);

/* servers.c. The task gives the `env` and the versions of the dependencies. */
GStrv pytest_environment(const Task *task);
void pytest_acquire_server(const Task *task, OnceDone ready, void *data);
/* Starts the server that the next worker would use. If `is_fresh`, an earlier one is not used. */
void pytest_start_server(const Task *task, bool is_fresh);

/* worker.c is cordon's end of a worker. */
extern const SuiteOps PYTEST_OPS;
