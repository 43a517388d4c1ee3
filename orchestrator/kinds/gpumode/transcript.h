/* What an evaluator writes to POPCORN_FD, which is lines of `key: value`, and what that amounts to.
 * The submission runs in the evaluator's processes, so a pass needs every part of a whole answer.
 */
#pragma once

#include "orchestrator/kinds/gpumode/stage.h"
#include "runner/format/spawn.h"

/* The exit codes that evaluators share. */
enum {
    EVALUATOR_USAGE = 2,
    EVALUATOR_CUDA_FAILED = 110,
    EVALUATOR_NO_DESCRIPTOR = 111,
    EVALUATOR_CHECK_FAILED = 112,
    EVALUATOR_BAD_CASE = 113,
};

typedef struct Transcript Transcript;

/* Borrows the stage. */
Transcript *transcript_new(const Stage *stage);
void transcript_free(Transcript *transcript);
void transcript_add(Transcript *transcript, const char *bytes, size_t size);

/* The first case that has neither passed nor been timed, or else the last. */
guint transcript_position(const Transcript *transcript);

/* Whether it has failed and said all that it will about that, so the rest need not run. */
bool transcript_is_settled(const Transcript *transcript);

/* Sets the result, with the metrics if it is a timed pass. `ending` is NULL for an evaluator that
 * cordon ended; the result is then left alone unless the transcript shows a failure. */
void transcript_judge(const Transcript *transcript, const Ending *ending, Result *result);
