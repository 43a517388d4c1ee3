/* Tasks from a CTest build tree, with the meanings that CTest gives their properties. */
#pragma once

#include "orchestrator/project/task.h"

/* Returns Tasks in CTest's order. A property that is not honoured adds a line to `warnings`. */
GPtrArray *ctest_import(const char *build_directory, GPtrArray *warnings, GError **error);

/* ctest_program.c */

/* What `ctest --show-only=json-v1` says of the tree, which is an absolute path. */
json_t *ctest_list(const char *directory, GError **error);

/* Makes the command one that has CTest run and judge this test alone, at the top of the tree. */
void ctest_delegate(CommandTask *command, const char *name);

/* ctest_values.c: what single properties mean. */

/* A PCRE pattern that matches where any of a list of CMake's regular expressions does. */
char *ctest_translate_patterns(char *const *patterns);

/* Applies one ENVIRONMENT_MODIFICATION to `settings`, which are as Spawn takes them. `base` holds
 * the settings of ENVIRONMENT alone. */
bool ctest_modify_environment(GStrv *settings, char *const *base, const char *modification);

/* Gives the task the GPUs that the groups need, and their CTEST_RESOURCE_GROUP_* variables. Returns
 * false if they need anything else. `groups` may be NULL. */
bool ctest_assign_resources(const json_t *groups, Task *task);

/* ctest_order.c: DEPENDS and fixtures. `properties` has an object for each task. */
void ctest_order_tasks(const GPtrArray *tasks, const json_t *properties);
