/* Says which of a project's files can affect the tests of a file, for --changed and --watch.
 *
 * Imports are found by name, which errs towards running more: a Python file leads to every Python
 * file whose name occurs in it as a word, and to its own packages. Whatever no test file leads to,
 * such as data, C sources and settings, counts for all tests. */
#pragma once

#include "orchestrator/project/settings.h"

typedef struct PytestSources PytestSources;

/* Reads the files below `trees`. `test_files` are absolute, and `plugins` are the files that pytest
 * loads for every test. Returns NULL if there is much to read and no option has asked for it. */
PytestSources *pytest_sources_read(const Settings *settings, char *const *trees,
                                   char *const *test_files, char *const *plugins);
void pytest_sources_free(PytestSources *sources);

/* A number that changes with any file that can affect this one of the `test_files`, and with any
 * environment variable that those files name. */
uint64_t pytest_sources_digest(PytestSources *sources, const char *test_file);
