/* GoogleTest programs. Each test is a task. A worker is the unchanged program, started with a
 * filter of many tests and with a library (runner/gtest/hook.c) that holds it between them.
 *
 * A program can also fail outside its tests: in a teardown, in its main function or in a leak check
 * at exit. So every test that passes must have run in a process that ended well. The first failure
 * ends a process, and the tests that had passed in it are then rechecked (suite/recheck.c). */
#pragma once

#include "orchestrator/kinds/command/command.h"
#include "orchestrator/kinds/gtest/events.h"
#include "orchestrator/kinds/gtest/list.h"
#include "orchestrator/kinds/suite/suite.h"

/* What the tests of a program share. It is a GLib rc_box, which each of them holds. */
typedef struct {
    Suite suite;
    GStrv argv;        /* without the flags that cordon sets or ignores */
    GStrv environment; /* the task's own settings */
    char *directory;
    bool runs_disabled; /* the user has asked for DISABLED_ tests too */
    GArray *listed;     /* ListedTest; NULL until it has been listed */
    bool has_hook;      /* the library works in it, which it does not in a static program */
    bool is_unruly;     /* it ignores the filter or the order, so each test gets a process */
    GQueue workers;     /* those that are alive */
} GtestProgram;

/* The data of a task that stands for a whole program. An attempt at it lists the tests. */
typedef struct {
    CommandTask command;
    GtestProgram *program;
} GtestListing;

/* The data of a test. */
typedef struct {
    SuiteTest test;
    const ListedTest *listed;
    bool has_failed_outside; /* an attempt at it has failed, but not in the test itself */
} GtestTest;

static inline GtestProgram *gtest_program_of(const Task *task)
{
    return task->is_suite ? ((GtestListing *)task->data)->program
                          : (GtestProgram *)suite_test_of(task)->suite;
}

static inline const ListedTest *gtest_listed_of(const Task *test)
{
    return ((const GtestTest *)test->data)->listed;
}

/* kind.c */
extern const Kind GTEST_KIND;

/* A task that stands for the program, outside any manifest. */
Task *gtest_listing_new(const char *name, const char *directory, char *const *argv,
                        char *const *environment);

/* Makes the task, whatever its kind was, the next test of the program's suite. */
void gtest_adopt(GtestProgram *program, const ListedTest *listed, Task *task);

/* program.c says how a program is started. */
GtestProgram *gtest_program_new(char *const *argv, char *const *environment, const char *directory);
void gtest_program_unref(GtestProgram *program);

/* Adds a line for each flag or variable of the user's that cordon overrides. */
void gtest_warn_of_ignored(char *const *argv, char *const *environment, GPtrArray *warnings);

/* Whether there is any such flag, or such a variable in `environment` itself. */
bool gtest_overrides_any(char *const *argv, char *const *environment);

/* The environment of a process of the program, as in Spawn. */
GStrv gtest_environment(const SuitePlace *place);

/* The command line that runs these tests, which are of one segment. */
GStrv gtest_argv(const GtestProgram *program, Task *const *tests, guint count);

/* listing.c */
void gtest_list(const AttemptRequest *request, AttemptDone done, void *data);

/* worker.c. The second table is for tests that come from CTest. */
extern const SuiteOps GTEST_OPS, GTEST_CTEST_OPS;

/* Ends the workers that wait to run this test but will not be given it. */
void gtest_abandon_workers(const AttemptRequest *request);
