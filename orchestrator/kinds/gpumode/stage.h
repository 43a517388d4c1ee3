/* The runs of a problem's evaluator that make up one attempt. */
#pragma once

#include "orchestrator/kinds/gpumode/problem.h"

typedef struct {
    ProblemMode mode;
    GStrv lines;            /* the cases, a trial after another */
    char *const *published; /* one trial's, with the problem's own seeds; borrowed */
    guint trial_size;       /* how many those are */
    int64_t timeout_ms;     /* for each trial */
    char *seed;             /* for POPCORN_SEED, or NULL */
} Stage;

/* An array of Stage, which borrows from the problem. The same submission gives the same array.
 * Unless `timeout_ms` is 0, it replaces the problem's time limits. */
GPtrArray *stages_new(const Submission *submission, int64_t timeout_ms);

/* The same, cut down to one case. */
Stage *stage_narrow(const Stage *stage, guint line);
void stage_free(Stage *stage);

/* The word that the evaluator takes, and the one that starts the keys of its answer. */
const char *stage_mode_name(const Stage *stage);
const char *stage_topic(const Stage *stage);
