/* The decisions of a search for the first bad commit. */
#pragma once

#include "base/outcome.h"
#include "orchestrator/triage/blame.h"

/* A search that meets more commits which cannot be judged than this gives a range instead. */
enum { BISECT_MAX_SKIPS = 32 };

typedef enum { MARK_SKIP, MARK_GOOD, MARK_BAD } Mark;

/* There are `count` suspects, oldest first: the commit before them is good, and the last is bad.
 * Returns which to try, or -1 when every other one is skipped, or too many are. */
int bisect_choose(const bool *is_skipped, int count);

/* What a run says of its commit. `seen` is its failure, if it has one, and `sought` the failure
 * that began the search. A commit that does not build is bad only if that is the very failure. */
Mark bisect_mark(Finding finding, const Result *seen, const Result *sought);

/* A failure's gist: its first error, without the places that move from commit to commit. */
char *bisect_gist(const Result *failure);
