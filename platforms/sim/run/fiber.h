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
Transfer ontop_fcontext(void *to, void *data, Transfer (*on_arrival)(Transfer));

/* Keeps the context of the fiber that was left. */
Transfer fiber_arrive(Transfer from);

/* Unlike jump_fcontext, this form ends in a return, which keeps the processor's guesses right. */
static inline void fiber_switch(Fiber *to)
{
    Fiber *from = fiber_running;
    fiber_running = to;
    ontop_fcontext(to->context, from, fiber_arrive);
}
