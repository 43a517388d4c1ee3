#include "platforms/sim/run/fiber.h"

static Fiber process;
Fiber *fiber_running = &process;

#ifdef __x86_64__

/* Boost.Context also saves the floating-point status, and for that the processor must finish all
 * arithmetic in flight. No fiber changes the rounding mode across a switch. It ends in a jump,
 * because a return is expected to go where the fiber that was left came from. */
__asm__(".pushsection .text\n"
        ".globl fiber_swap\n"
        ".hidden fiber_swap\n"
        ".type fiber_swap, @function\n"
        ".p2align 4\n"
        "fiber_swap:\n"
        "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi); mov %rsi, %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "pop %rcx; jmp *%rcx\n"
        ".size fiber_swap, . - fiber_swap\n"
        ".popsection");

void fiber_init(Fiber *fiber, char *stack, size_t bytes, void (*start)(void))
{
    /* What fiber_swap pops, and no return address, which ends a backtrace. */
    struct Frame {
        void *registers[6];
        void (*start)(void);
        void *caller;
    } *frame = (struct Frame *)(void *)(stack + bytes) - 1;
    *frame = (struct Frame){.start = start};
    fiber->context = frame;
}

#else

/* Boost.Context has C linkage but no C header. */
typedef struct {
    void *context, *data;
} Transfer;
Transfer jump_fcontext(void *to, void *data);
void *make_fcontext(void *stack_top, size_t bytes, void (*start)(Transfer));

static void arrive(Transfer from)
{
    *(void **)from.data = from.context;
}

void fiber_swap(void **from, void *to)
{
    arrive(jump_fcontext(to, from));
}

static void begin(Transfer from)
{
    arrive(from);
    fiber_running->start();
}

void fiber_init(Fiber *fiber, char *stack, size_t bytes, void (*start)(void))
{
    fiber->start = start;
    fiber->context = make_fcontext(stack + bytes, bytes, begin);
}

#endif
