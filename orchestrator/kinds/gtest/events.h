/* Reads the events that a GoogleTest program streams while it runs. This module does no I/O. */
#pragma once

#include "base/outcome.h"

/* What a process has reported since it was given its current test. Set `wanted`; zero the rest. */
typedef struct {
    const char *wanted; /* the test's name; NULL to follow no test in particular */
    enum { TEST_AWAITED, TEST_RUNNING, TEST_ENDED } stage;
    bool has_not_passed; /* which GoogleTest says of both a failure and a skip */
    bool has_failed;     /* in a way that only a failure is worded */
    char *message;       /* of its first failure, or else of its skip; or NULL */
    char *fault;         /* the device's error at its end, or NULL */
    char *setup_failure; /* in SetUpTestSuite or an environment, or NULL */
    char *setup_skip;

    /* The rest is of the whole process. */
    bool has_begun, has_finished; /* RUN_ALL_TESTS */
    char *suite;                  /* that it is in, or NULL */
    bool is_in_test;
    bool is_after_test;     /* no other test or suite has begun since one ended */
    bool has_run_others;    /* it has begun a test that was not wanted */
    bool has_failed_others; /* and such a test has failed */
    Result teardown;        /* a failure after a test's end; its outcome is NONE if there is none */
    bool is_paused;
} GtestEvents;

/* Takes one line of the stream. */
void gtest_events_add(GtestEvents *events, const char *line);

/* Forgets the last test, and follows this one. */
void gtest_events_await(GtestEvents *events, const char *wanted);
void gtest_events_clear(GtestEvents *events);

/* The result of the wanted test, which has ended. `output` is the end of what it printed, or NULL.
 */
void gtest_events_judge(const GtestEvents *events, const char *output, Result *result);
