/* pytest suites. Each node id is a task, which runs in a worker: a real pytest session in a fork of
 * a server that has already imported the heavy packages (runner/pytest). */
#pragma once

#include "orchestrator/build/python.h"
#include "orchestrator/kinds/suite/suite.h"

/* What the tests of a suite share. It is a GLib rc_box, which each of them holds. */
typedef struct {
    Suite suite;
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
    const char *preloads; /* the one that the next worker's server imports from, or "" */
    json_t *listing;      /* as runner/pytest/cordon_listing.py makes it, until it is read */
    int64_t worker_bytes; /* how much a worker's memory may grow before it is replaced */
} PytestSuite;

/* A pytest task's own data. */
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
    return (PytestSuite *)suite_test_of(task)->suite;
}

/* import.c */
extern const Kind PYTEST_KIND;

/* worker.c is cordon's end of a worker. */
extern const SuiteOps PYTEST_OPS;

/* Starts the server that the next worker would use. */
void pytest_start_server(PytestSuite *suite);
