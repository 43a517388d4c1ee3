/* Parallel loops, with which this directory generates, converts and compares large tensors. */
#pragma once

#include <stdint.h>

typedef void (*ParallelFunc)(int64_t begin, int64_t end, void *data);

/* Splits [0, count) into ranges of `step`, and calls `func` on each. No thread is started for less
 * than one whole range, so small work stays on the calling thread. */
void parallel_ranges(int64_t count, int64_t step, int threads, ParallelFunc func, void *data);

/* The same with a step that suits a loop over elements, and is a multiple of VECTOR_CHUNK. */
void parallel_for(int64_t count, int threads, ParallelFunc func, void *data);
