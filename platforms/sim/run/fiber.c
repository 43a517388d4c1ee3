#include "platforms/sim/run/fiber.h"

Transfer jump_fcontext(void *to, void *data);
void *make_fcontext(void *stack_top, size_t bytes, void (*start)(Transfer));

static Fiber process;
Fiber *fiber_running = &process;

static void (*starting)(void);

Transfer fiber_arrive(Transfer from)
{
    ((Fiber *)from.data)->context = from.context;
    return from;
}

/* Takes its function, and goes straight back to fiber_init. */
static void begin(Transfer from)
{
    void (*start)(void) = starting;
    fiber_switch(fiber_arrive(from).data);
    start();
}

void fiber_init(Fiber *fiber, char *stack, size_t bytes, void (*start)(void))
{
    starting = start;
    Fiber *maker = fiber_running;
    fiber_running = fiber;
    jump_fcontext(make_fcontext(stack + bytes, bytes, begin), maker);
}
