/* Stacks that take turns on one thread of the host. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct Fiber {
    void *context;
    void (*start)(void);
    struct Fiber *next_idle;
} Fiber;

/* The process's own stack is one too. */
extern Fiber *fiber_running;

/* Makes a fiber that will run `start`, which must not return, on memory that is writable. */
void fiber_init(Fiber *fiber, char *stack, size_t bytes, void (*start)(void));

/* Stores the running context in `*from`, and goes on with `to`. */
void fiber_swap(void **from, void *to);

static inline void fiber_switch(Fiber *to)
{
    Fiber *from = fiber_running;
    fiber_running = to;
    fiber_swap(&from->context, to->context);
}
