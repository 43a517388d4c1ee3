/* The rules by which --bisect chooses commits and judges them. search.c carries them out. */
#pragma once

#include "base/outcome.h"
#include "orchestrator/triage/blame.h"

/* A search that meets more commits which cannot be judged than this gives a range instead. */
enum { BISECT_MAX_SKIPS = 32 };

typedef enum { MARK_SKIP, MARK_GOOD, MARK_BAD } Mark;

/* There are `count` suspects, oldest first: the commit before them is good, and the last is bad.
 * Returns which to try, or -1 when every other one is skipped, or too many are. */
int bisect_choose(const bool *is_skipped, int count);

/* Decides whether a run shows its commit to be good, bad or unusable. `seen` is the run's failure,
 * if it has one, and `sought` is the failure that began the search. A commit that does not build is
 * bad only if that is the failure being sought. */
Mark bisect_mark(Finding finding, const Result *seen, const Result *sought);

/* Returns a failure's first error without its line numbers, which change from commit to commit. */
char *bisect_gist(const Result *failure);
