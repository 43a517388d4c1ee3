/* Collects how each case of a kernel task ended during one attempt. The cases share a process, but
 * a fault ends that process, so an attempt can take several rounds of processes to get through
 * them.
 */
#pragma once

#include "orchestrator/kinds/kernel/batches.h"

typedef struct {
    const GPtrArray *names; /* of the cases */
    int ranks;
    json_t *ended;      /* the Result of each case that has one, by name */
    json_t *referenced; /* the names of the cases whose reference kernel has run */
    json_t *passes;     /* how many ranks have passed each case in this round, by name */
} CaseResults;

/* `known` holds the results of the cases that did not build, and may be NULL. */
CaseResults case_results_new(const SelectedTask *selected, json_t *known);
void case_results_clear(CaseResults *cases);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CaseResults, case_results_clear)

/* The batch's cases for the next round, as a Job's `wanted_cases`; NULL if none is left. */
char *case_results_wanted(const CaseResults *cases, const Batch *batch, bool for_reference);

/* Takes what one rank's process reported, which may be NULL. Returns whether any case passed. */
bool case_results_add_rank(CaseResults *cases, json_t *reported, bool of_reference);
void case_results_set(CaseResults *cases, const char *name, const Result *result);
void case_results_end_round(CaseResults *cases);

/* Sets the result to that of the worst case, and returns its name. The result also gets the cases'
 * timings, and each case's own result unless they all passed. */
const char *case_results_sum_up(const CaseResults *cases, Result *result);
