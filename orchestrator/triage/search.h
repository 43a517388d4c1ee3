/* Searches one dependency's history for the first commit at which a task fails. triage.c makes the
 * runs that it asks for. */
#pragma once

#include "orchestrator/dependency/version.h"
#include "orchestrator/triage/bisect.h"

typedef struct Search Search;

/* The task passes at the commits `passing`, where the dependency at `position` is at its pin, and
 * fails with `failure` when that one alone is current. `setting` is text that differs whenever the
 * same files would be compiled differently. */
Search *search_new(Upstreams *upstreams, const Task *task, char *const *passing, int position,
                   const Result *failure, const char *setting);
void search_free(Search *search);

/* The commits for the next run, as in Version. NULL when the search is over or must wait; in the
 * second case, call again whenever the loop has woken. */
char *const *search_next(Search *search);

/* Gives the search the result of that run. */
void search_tell(Search *search, Finding finding, const Result *failure);

/* Returns NULL until the search is over, and then {first_bad}, {suspects} or {problem}. */
json_t *search_result(const Search *search);
