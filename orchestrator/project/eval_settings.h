/* What the user asked of `cordon eval`, beyond the options of a run. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum { MODE_TEST, MODE_BENCHMARK, MODE_LEADERBOARD, MODE_PROFILE } EvalMode;

extern const char *const EVAL_MODE_NAMES[];

/* The counts, the budget and the reward are 0 when they were not given. */
typedef struct {
    int mode;  /* EvalMode */
    int score; /* a Score, or -1 */
    int trials, runs;
    int64_t budget_ms;
    double reward;
    double atol, rtol;         /* negative when they were not given */
    GStrv required, forbidden; /* patterns for a candidate's sources; may be NULL */
    bool is_trusted;           /* candidates run outside the sandbox */
    bool is_unconfirmed;       /* a GPU MODE evaluator's verdicts and times stand as they are */
    bool is_dry; /* candidates run once, and their outputs are saved and not compared */
    int ranks;
    char *inputs; /* the file that makes the inputs of each rank, or NULL */
} EvalSettings;
