#include "platforms/sim/run/fiber.h"

void *make_fcontext(void *stack_top, size_t bytes, void (*start)(Transfer));

static Fiber process;
Fiber *fiber_running = &process;

static void (*starting)(void);

/* Takes its function, and goes straight back to fiber_init. */
static void begin(Transfer from)
{
    void (*start)(void) = starting;
    ((Fiber *)from.data)->context = from.context;
    fiber_switch(from.data);
    start();
}

void fiber_init(Fiber *fiber, char *stack, size_t bytes, void (*start)(void))
{
    starting = start;
    fiber->context = make_fcontext(stack + bytes, bytes, begin);
    fiber_switch(fiber);
}
