/* Reads the list of tests that a GoogleTest program writes. This module does no I/O. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* A test in a program's list. */
typedef struct {
    char *name;
    guint suite; /* a number that the tests of one test suite share */
    /* Any tests of one segment can share a process: they fit in one filter, and every version of
     * GoogleTest runs them in the list's order. */
    guint segment;
} ListedTest;

/* Return the ListedTests in what --gtest_list_tests has written: to its JSON file, or on standard
 * output. The first returns NULL if the text is no such file, as with versions before 1.8.1. */
GArray *gtest_read_json_list(const char *text);
GArray *gtest_read_text_list(const char *text);

bool gtest_is_disabled(const char *name);
