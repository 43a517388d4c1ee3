/* Walks the files that a project's tests may read. --watch looks for edits among them, and a pytest
 * suite's fingerprint covers them. */
#pragma once

#include "orchestrator/project/settings.h"

#include <sys/stat.h>

/* Returns false to end the walk. */
typedef bool (*TreeVisit)(const char *path, const struct stat *info, void *data);

/* Visits each regular file at or below the paths once, and follows links. It leaves out what cordon
 * writes, hidden files other than settings, editors' backups, caches and virtual environments.
 * Returns false if `visit` ended the walk. */
bool tree_walk(const Settings *settings, char *const *paths, TreeVisit visit, void *data);
