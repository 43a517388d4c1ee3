/* Looks for a Spawn's patterns in its child's output. The supervisor feeds it the output with the
 * secrets still in it, so that hiding one never changes a verdict. */
#pragma once

#include "runner/format/spawn.h"

typedef struct Search Search;

Search *search_new(const Spawn *spawn);
void search_append(Search *search, const char *bytes, size_t count);

/* Whether the last of the patterns matches the output so far. */
bool search_has_found_last(Search *search);

/* Sets the ending's `matched` and `undecided`, and frees the search. */
void search_finish(Search *search, Ending *ending);
