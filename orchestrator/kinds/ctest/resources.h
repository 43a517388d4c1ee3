/* CTest's RESOURCE_GROUPS property, at the time of an attempt. A test is loaded with resource ids
 * that count its GPUs from 0 (ctest_assign_resources), since nobody knows yet which it will get. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Adds a task's `own` settings, with resource id N replaced by ids[N]. Either list may be NULL.
 * Returns whether any id was replaced. */
bool ctest_add_with_resource_ids(GStrvBuilder *settings, char *const *own, char *const *ids);
