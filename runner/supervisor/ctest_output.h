/* Turns a test's output into the text that CTest would search for its regular expressions. CTest
 * reads by lines: a NUL ends one too, carriage returns at the end of one are dropped, the last one
 * gets a newline, and those that only give CTest details or a label are left out. The rules are in
 * CMake's cmProcess.cxx and cmCTestRunTest.cxx. */
#pragma once

#include <glib.h>

/* Adds whole lines to `text`, and keeps the rest in `partial_line` for the next call. */
void ctest_output_append(GString *text, GString *partial_line, const char *bytes, size_t count);
void ctest_output_finish(GString *text, GString *partial_line);
