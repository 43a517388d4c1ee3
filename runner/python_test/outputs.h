/* Compares the outputs of Python code with the reference's, by the rules of golden/. */
#pragma once

#include "runner/format/python_job.h"
#include "runner/python_test/bundle.h"

/* One set of inputs and the reference's outputs for it. Each array has a Bundle for each rank. */
typedef struct {
    GPtrArray *inputs, *wanted;
} Trial;

/* The layout of the wanted outputs, for team_fetch. */
json_t *outputs_describe(const Trial *trial);

/* Whether the outputs that each rank has `described` have the wanted names, dtypes and shapes. */
bool outputs_check_form(const PythonJob *job, const Trial *trial, const json_t *described,
                        Result *result);

/* Whether the bundles, which have the layout of the wanted ones, have their values too. */
bool outputs_check_values(const PythonJob *job, const Trial *trial, const GPtrArray *got,
                          Result *result);

/* Whether the runs that filled the bundles left alone the inputs that the reference does. */
bool outputs_check_inputs(const PythonJob *job, const Trial *trial, const GPtrArray *got,
                          Result *result);

/* The greatest error among the elements that are outside their tolerance, or 0. It is infinite if
 * one of those is an integer. */
double outputs_find_worst_error(const PythonJob *job, const Trial *trial, const GPtrArray *got);

/* Whether the values are within the default tolerances for arithmetic in f16, or differ by next to
 * nothing beside their output's largest value. No more than that is ever put down to rounding. */
bool outputs_are_close(const PythonJob *job, const Trial *trial, const GPtrArray *got);

/* Whether a candidate that returned these, the outputs for other inputs, would pass. */
bool outputs_would_pass(const PythonJob *job, const Trial *trial, const GPtrArray *others);

/* Refuses wanted outputs that make a useless test. */
bool outputs_review(const PythonJob *job, const Trial *trial, Result *result);

/* Returns a warning if a copy of an input would pass for each wanted output, and otherwise NULL. */
char *outputs_find_copies(const PythonJob *job, const Trial *trial);
