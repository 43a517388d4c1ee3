/* Refuses a task that a kernel would pass by doing nothing. That can happen only to an output with
 * an `init`, since any other starts as poison, which matches no wanted value. A function that
 * returns false has set a `task_error`. */
#pragma once

#include "golden/tolerance.h"
#include "runner/format/job.h"

/* Fails if the golden changes an output by so little that its initial values would pass. */
bool idle_check_output(const Job *job, Tolerance *tolerance, Result *result);

/* Fails if the golden has a `check` function that accepts what an idle kernel leaves. */
bool idle_check_function(const Job *job, const Case *c, void *tensor_file, Result *result);

/* True if the golden changes no output of a case at all, and the manifest does not allow for that.
 * `idle_refuse` reports it. */
bool idle_is_wanted(const Case *c, void *tensor_file);
bool idle_refuse(const Case *c, Result *result);

/* A reference kernel is launched as the task's kernels are, so a grid that is too small leaves both
 * idle on the same elements. Fails if the reference left the end of an output's axis untouched. */
bool idle_check_reference(const Job *job, const Case *c, void *tensor_file, Result *result);
