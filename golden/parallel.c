#include "golden/parallel.h"

#include "golden/vector.h"

#include <glib.h>
#include <stdatomic.h>

enum { RANGE_ELEMENTS = 1024 * VECTOR_CHUNK };

typedef struct {
    atomic_int_fast64_t next;
    int64_t count, step;
    ParallelFunc func;
    void *data;
} Loop;

static void *take_ranges(void *data)
{
    Loop *loop = data;
    int64_t begin;
    while ((begin = atomic_fetch_add(&loop->next, loop->step)) < loop->count)
        loop->func(begin, MIN(begin + loop->step, loop->count), loop->data);
    return NULL;
}

void parallel_ranges(int64_t count, int64_t step, int threads, ParallelFunc func, void *data)
{
    Loop loop = {.count = count, .step = step, .func = func, .data = data};
    g_autoptr(GPtrArray) helpers = g_ptr_array_new();
    for (int64_t i = 1; i < MIN(threads, count / step); i++) {
        /* A container's process limit may refuse a thread; the others then do its share. */
        GThread *helper = g_thread_try_new("elements", take_ranges, &loop, NULL);
        if (helper)
            g_ptr_array_add(helpers, helper);
    }
    take_ranges(&loop);
    for (guint i = 0; i < helpers->len; i++)
        g_thread_join(helpers->pdata[i]);
}

void parallel_for(int64_t count, int threads, ParallelFunc func, void *data)
{
    parallel_ranges(count, RANGE_ELEMENTS, threads, func, data);
}
