/* A trial is a copy of the process that goes on differently from the original, to answer a question
 * that running the work once cannot. Nothing that it prints is kept. */
#pragma once

#include "platforms/sim/run/work.h"

typedef struct {
    pid_t copy; /* 0 in the copy */
    Fd answer;  /* the copy writes it, and the original reads it */
} Trial;

/* Returns false, with the work stopped, if the host cannot fork. */
bool trial_start(Run *run, Trial *trial);

/* Ends the copy. */
_Noreturn void trial_answer(const Trial *trial, const void *answer, size_t bytes);

/* Waits for an answer, unless `answer` is NULL, and ends the trial. Returns whether there was one:
 * a copy that was killed, as for lack of memory, says nothing. */
bool trial_finish(const Trial *trial, void *answer, size_t bytes);
