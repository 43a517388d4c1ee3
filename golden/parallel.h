#pragma once

#include <stdint.h>

typedef void (*ParallelFunc)(int64_t begin, int64_t end, void *data);

/* Calls `func` on the ranges of `step` that cover [0, count). Each thread gets at least one whole
 * range, so work too small to repay a thread stays on the caller's. */
void parallel_ranges(int64_t count, int64_t step, int threads, ParallelFunc func, void *data);

/* The same with a step that suits a loop over elements, and is a multiple of VECTOR_CHUNK. */
void parallel_for(int64_t count, int threads, ParallelFunc func, void *data);
