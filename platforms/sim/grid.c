/* Runs the threads of a grid as fibers, one block at a time. */
#include "platforms/sim/module.h"

#include <cordon/sim/abi.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>

/* Boost.Context's switch, which has C linkage but no C header. */
typedef struct {
    void *context, *data;
} Transfer;
Transfer jump_fcontext(void *to, void *data);
void *make_fcontext(void *stack_top, size_t bytes, void (*start)(Transfer));

enum { STACK_BYTES = 256 * 1024 };

typedef enum { THREAD_READY, THREAD_AT_BARRIER, THREAD_AT_SHUFFLE, THREAD_DONE } ThreadState;

typedef struct {
    void *context;
    ThreadState state;
    unsigned long long mask, value, received;
    unsigned source_lane;
} Thread;

CordonSimPlace cordon_sim_place;
_Alignas(128) char cordon_sim_dynamic_shared[SIM_MAX_SHARED_BYTES];

/* Kernels call in with no context of their own, so the running block is global. */
static struct {
    SimKernel kernel;
    void **arguments;
    char *stacks;
    Thread threads[SIM_MAX_THREADS];
    Thread *running;
    void *scheduler;
    sigjmp_buf on_signal;
} block;

static void wait_in(ThreadState state)
{
    block.running->state = state;
    block.scheduler = jump_fcontext(block.scheduler, NULL).context;
}

void cordon_sim_barrier(void)
{
    wait_in(THREAD_AT_BARRIER);
}

unsigned long long cordon_sim_shuffle(unsigned long long mask, unsigned long long value,
                                      unsigned source_lane)
{
    Thread *self = block.running;
    *self = (Thread){.mask = mask, .value = value, .source_lane = source_lane};
    wait_in(THREAD_AT_SHUFFLE);
    return self->received;
}

static void thread_main(Transfer from)
{
    block.scheduler = from.context;
    block.kernel(block.arguments);
    wait_in(THREAD_DONE);
}

static bool release_shuffles(Thread *warp, unsigned lanes)
{
    for (unsigned i = 0; i < lanes; i++)
        for (unsigned j = 0; warp[i].state == THREAD_AT_SHUFFLE && j < lanes; j++)
            if (warp[i].mask >> j & 1 && warp[j].state == THREAD_AT_BARRIER)
                return false;
    bool released = false;
    for (unsigned i = 0; i < lanes; i++) {
        if (warp[i].state == THREAD_AT_SHUFFLE) {
            warp[i].received = warp[warp[i].source_lane < lanes ? warp[i].source_lane : i].value;
            warp[i].state = THREAD_READY;
            released = true;
        }
    }
    return released;
}

/* Returns false when the threads wait for each other in vain. */
static bool run_block(unsigned count)
{
    CordonSimIndex size = cordon_sim_place.block_size;
    for (unsigned i = 0; i < count; i++)
        block.threads[i] = (Thread){
            .context = make_fcontext(block.stacks + (i + 1UL) * STACK_BYTES - i % 64 * 64UL,
                                     STACK_BYTES / 2, thread_main)};
    for (;;) {
        unsigned in_state[THREAD_DONE + 1] = {0};
        for (unsigned i = 0; i < count; i++) {
            Thread *thread = block.running = &block.threads[i];
            cordon_sim_place.thread =
                (CordonSimIndex){i % size.x, i / size.x % size.y, i / size.x / size.y};
            cordon_sim_place.lane = i % SIM_WARP_SIZE;
            if (thread->state == THREAD_READY)
                thread->context = jump_fcontext(thread->context, NULL).context;
            in_state[thread->state]++;
        }
        if (in_state[THREAD_DONE] == count)
            return true;
        bool released = !in_state[THREAD_AT_SHUFFLE];
        for (unsigned i = 0; !in_state[THREAD_AT_SHUFFLE] && i < count; i++)
            if (block.threads[i].state == THREAD_AT_BARRIER)
                block.threads[i].state = THREAD_READY;
        for (unsigned i = 0; i < count; i += SIM_WARP_SIZE)
            released |= release_shuffles(&block.threads[i], MIN(SIM_WARP_SIZE, count - i));
        if (!released)
            return false;
    }
}

static void on_signal(int number)
{
    siglongjmp(block.on_signal, number);
}

static void handle_signals(void (*handler)(int))
{
    static char stack[64 * 1024];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    static const int SIGNALS[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    for (size_t i = 0; i < G_N_ELEMENTS(SIGNALS); i++)
        sigaction(SIGNALS[i], &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK},
                  NULL);
}

static const char *run_blocks(const KernelLaunch *launch)
{
    int number = sigsetjmp(block.on_signal, 1);
    if (number)
        return number == SIGABRT ? "an assertion failed" : g_strsignal(number);
    CordonSimIndex *at = &cordon_sim_place.block;
    for (at->z = 0; at->z < launch->grid[2]; at->z++)
        for (at->y = 0; at->y < launch->grid[1]; at->y++)
            for (at->x = 0; at->x < launch->grid[0]; at->x++)
                if (!run_block(launch->block[0] * launch->block[1] * launch->block[2]))
                    return "its threads wait for each other at different places";
    return NULL;
}

bool sim_run_grid(SimKernel kernel, const KernelLaunch *launch, Result *result)
{
    if (!block.stacks)
        block.stacks = mmap(NULL, (size_t)SIM_MAX_THREADS * STACK_BYTES, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (block.stacks == MAP_FAILED)
        return result_set(result, OUTCOME_ENVIRONMENT_ERROR, "no memory for the threads' stacks");
    block.kernel = kernel;
    block.arguments = launch->arguments;
    cordon_sim_place =
        (CordonSimPlace){.block_size = {launch->block[0], launch->block[1], launch->block[2]},
                         .grid_size = {launch->grid[0], launch->grid[1], launch->grid[2]}};
    handle_signals(on_signal);
    const char *fault = run_blocks(launch);
    handle_signals(SIG_DFL);
    const CordonSimPlace *at = &cordon_sim_place;
    return !fault || result_set(result, OUTCOME_FAULT,
                                "%s: kernel %s, block (%u, %u, %u), thread (%u, %u, %u): %s",
                                launch->where, launch->name, at->block.x, at->block.y, at->block.z,
                                at->thread.x, at->thread.y, at->thread.z, fault);
}
