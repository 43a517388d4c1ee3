/* Stacks that take turns on one thread of the host. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct Fiber {
    void *context;
    struct Fiber *next_idle;
} Fiber;

/* The process's own stack is one too. */
extern Fiber *fiber_running;

/* Makes a fiber that will run `start`, which must not return, on memory that is writable. */
void fiber_init(Fiber *fiber, char *stack, size_t bytes, void (*start)(void));

/* Boost.Context's switch, which has C linkage but no C header. */
typedef struct {
    void *context, *data;
} Transfer;
Transfer jump_fcontext(void *to, void *data);

static inline void fiber_switch(Fiber *to)
{
    Fiber *from = fiber_running;
    fiber_running = to;
    Transfer back = jump_fcontext(to->context, from);
    ((Fiber *)back.data)->context = back.context;
}
