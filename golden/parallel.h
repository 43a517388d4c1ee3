#pragma once

#include <stdint.h>

typedef void (*ParallelFunc)(int64_t begin, int64_t end, void *data);

/* Calls `func` on disjoint ranges that cover [0, count), each beginning on a multiple of
 * VECTOR_CHUNK. Work too small to repay a thread stays on the caller's. */
void parallel_for(int64_t count, int threads, ParallelFunc func, void *data);
