/* The simulated device as it runs. Kernels call in with no context of their own, so it is global.
 */
#pragma once

#include "platforms/sim/module.h"
#include "platforms/sim/run/fiber.h"

/* Marks what images link against, besides <cordon/sim/abi.h>. */
#define SIM_EXPORT __attribute__((visibility("default")))

/* Defines what the image knows as `symbol`. */
#define HOOK(Return, name, symbol, ...)                                                            \
    SIM_EXPORT Return name(__VA_ARGS__) __asm__(symbol);                                           \
    Return name(__VA_ARGS__)
#define HOOK_ALIAS(original, name, symbol, original_symbol)                                        \
    SIM_EXPORT __typeof__(original) name __asm__(symbol) __attribute__((alias(original_symbol)))

/* Where in the image the current function was called. */
#define CALLER __builtin_return_address(0)

enum { MAX_THREADS = CORDON_SIM_MAX_THREADS };

/* A moment and who acted in it: from the top, a clock that ticks whenever threads synchronise, a
 * thread's rank, and three bits for the kind of an access. */
typedef uint64_t Stamp;
enum { STAMP_RANK_SHIFT = 3, STAMP_TICK = MAX_THREADS << STAMP_RANK_SHIFT };

typedef uint64_t Lanes;

typedef struct Thread {
    struct Thread *next; /* in the one queue that holds it */
    Fiber *fiber;
    CordonSimIndex index;
    unsigned rank;

    /* Where it waits, and for what. */
    const void *pc;
    int site;
    CordonSimMeeting meeting;
    Lanes mask;
    uint64_t value, received;
    unsigned source_lane;
    bool source_is_absent;
    unsigned spins; /* turns that it has given up since it last met its warp */

    bool has_returned; /* since its last barrier */
    Stamp released_at, acquired_at;
} Thread;

typedef struct {
    Thread *head, *tail;
} Queue;

typedef struct {
    Lanes alive, waiting, waiting_unmasked;
    Stamp synced_at;                      /* all lanes */
    Stamp heard_at[WARP_SIZE][WARP_SIZE]; /* [a][b]: what b did before this is visible to a */
} Warp;

typedef struct {
    CordonSimIndex index;
    /* Until a thread needs to be known, they run one after another and the rest is not set up. */
    bool is_tracked;
    unsigned started, alive;
    Queue ready, spinning, at_barrier;
    unsigned arrived, stalls;
    uint64_t votes, last_votes;
    const CordonSimIndex *absentee; /* a thread that ran off the end of the kernel */
    Stamp born_at, synced_at;
    GPtrArray *parked_shared;
    Thread threads[MAX_THREADS];
    Warp warps[MAX_THREADS / WARP_SIZE];
} Block;

typedef struct {
    bool is_checking;              /* a kernel runs, and findings are wanted */
    Stamp now, born_at, synced_at; /* copies of the running thread's and block's */
    Stamp clock;
    Block *block; /* NULL while host code runs */
    Thread *thread;

    const CordonSimImage *image;
    bool has_unknown_symbols; /* host code has the address of a variable that is no region */
    const char *image_path;
    const char *where, *kernel_name;
    GRand *random;
    Result *result;
    Fiber *runner; /* waits for the work to end */
} Sim;

extern Sim sim;

extern SIM_EXPORT CordonSimIndex cordon_sim_thread, cordon_sim_block, cordon_sim_block_size,
    cordon_sim_grid_size;

static inline Stamp sim_tick(void)
{
    sim.now += STAMP_TICK;
    return sim.clock += STAMP_TICK;
}

static inline bool sim_in_image(const void *address)
{
    return sim.image && (const char *)address >= sim.image->start &&
           (const char *)address < sim.image->end;
}

static inline void queue_push(Queue *queue, Thread *thread)
{
    thread->next = NULL;
    *(queue->head ? &queue->tail->next : &queue->head) = thread;
    queue->tail = thread;
}
