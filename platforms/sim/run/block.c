#include "platforms/sim/run/block.h"

#include "platforms/sim/run/finding.h"
#include "platforms/sim/run/race.h"

#include <sys/mman.h>

enum {
    STACK_BYTES = 640 * 1024, /* a device allows 512 KiB */
    STACK_GUARD_BYTES = 64 * 1024,
    POLLS_PER_TURN = 256,
    SPINS_AWAITED = 256, /* after so many turns, lanes that name no mask go on without this one */
};

CordonSimIndex cordon_sim_thread;
const CordonSimIndex *cordon_sim_last;

static struct {
    CordonSimKernel kernel;
    unsigned count;
    CordonSimIndex order[MAX_THREADS];
    uint16_t rank_at[MAX_THREADS], position_of[MAX_THREADS];
} launch;

static Fiber *scheduler, *idle;
static size_t fiber_count;
static unsigned polls;
static bool untracked_has_returned;

/* A warp's lanes stay together, so that a kernel with only shuffles needs few stacks. Warps follow
 * each other in the direction of the blocks, so that the processor can fetch memory ahead. */
void block_begin_launch(CordonSimKernel kernel, bool is_downwards)
{
    CordonSimIndex size = cordon_sim_block_size;
    polls = 0;
    launch.kernel = kernel;
    launch.count = size.x * size.y * size.z;
    unsigned warp_count = (launch.count + WARP_SIZE - 1) / WARP_SIZE;
    unsigned first_warp = g_rand_int(sim.random) % warp_count;
    unsigned lane_flips = g_rand_int(sim.random) % WARP_SIZE;
    for (unsigned i = 0, position = 0; i < warp_count * WARP_SIZE; i++) {
        unsigned step = is_downwards ? warp_count - i / WARP_SIZE : i / WARP_SIZE;
        unsigned rank = (first_warp + step) % warp_count * WARP_SIZE + (i % WARP_SIZE ^ lane_flips);
        if (rank >= launch.count)
            continue;
        launch.order[position] =
            (CordonSimIndex){rank % size.x, rank / size.x % size.y, rank / size.x / size.y};
        launch.rank_at[position] = (uint16_t)rank;
        launch.position_of[rank] = (uint16_t)position++;
    }
}

static inline void enter(Thread *thread)
{
    sim.thread = thread;
    sim.now = sim.clock | thread->rank << STAMP_RANK_SHIFT;
    cordon_sim_thread = thread->index;
}

void block_blame(Thread *thread)
{
    enter(thread);
}

static inline Thread *start_thread(Block *block)
{
    unsigned position = block->started++;
    Thread *thread = &block->threads[launch.rank_at[position]];
    thread->index = launch.order[position];
    thread->rank = launch.rank_at[position];
    thread->fiber = fiber_running;
    thread->has_returned = false;
    thread->spins = 0;
    enter(thread);
    return thread;
}

static Lanes lane_bit(unsigned rank)
{
    return (Lanes)1 << rank % WARP_SIZE;
}

/* The threads before `position` have ended. */
static void track(Block *block, unsigned position)
{
    block->is_tracked = true;
    block->started = position;
    block->alive = launch.count - position;
    cordon_sim_last = launch.order;
    for (unsigned rank = 0; rank < launch.count; rank += WARP_SIZE)
        block->warps[rank / WARP_SIZE].alive =
            UINT64_MAX >> (64 - MIN(launch.count - rank, WARP_SIZE));
    for (unsigned i = 0; i < position; i++)
        block->warps[launch.rank_at[i] / WARP_SIZE].alive &= ~lane_bit(launch.rank_at[i]);
}

Thread *block_self(void)
{
    if (G_LIKELY(sim.thread))
        return sim.thread;
    if (!sim.block)
        finding_report(NULL, "host code calls a function that only a kernel can");
    CordonSimIndex at = cordon_sim_thread, size = cordon_sim_block_size;
    track(sim.block, launch.position_of[at.x + size.x * (at.y + size.y * at.z)]);
    start_thread(sim.block)->has_returned = untracked_has_returned;
    return sim.thread;
}

static void release_barrier(Block *block)
{
    finding_flush();
    if (block->absentee && sim.is_checking) {
        enter(block->at_barrier.head);
        finding_report(sim.thread->pc,
                       "divergent barrier: thread %s reaches the end of the kernel without it",
                       finding_keep(finding_index(*block->absentee)));
    }
    block->ready = block->at_barrier;
    block->at_barrier.head = NULL;
    block->last_votes = block->votes;
    block->arrived = 0;
    block->votes = 0;
    sim.synced_at = block->synced_at = sim_tick();
}

static inline void end_thread(Block *block, Thread *thread)
{
    if (G_UNLIKELY(race_is_pending))
        race_settle();
    Warp *warp = &block->warps[thread->rank / WARP_SIZE];
    warp->alive &= ~lane_bit(thread->rank);
    if (!thread->has_returned)
        block->absentee = &thread->index;
    if (warp->waiting)
        warp_release(warp);
    if (--block->alive == block->arrived && block->arrived)
        release_barrier(block);
}

static inline bool switch_to_ready(Block *block)
{
    Thread *next = block->ready.head;
    if (!next)
        return false;
    block->ready.head = next->next;
    enter(next);
    if (next->fiber != fiber_running)
        fiber_switch(next->fiber);
    return true;
}

/* An image with hooks runs one thread a call, and any other as many as it can. */
static void run_untracked(Block *block)
{
    cordon_sim_last = launch.order + launch.count;
    const CordonSimIndex *end = sim.image->has_hooks ? cordon_sim_last : launch.order + 1;
    for (const CordonSimIndex *thread = launch.order; thread < end; thread++) {
        cordon_sim_thread = *thread;
        untracked_has_returned = false;
        launch.kernel(thread);
        if (block->is_tracked) {
            end_thread(block, sim.thread);
            return;
        }
        if (!untracked_has_returned)
            block->absentee = thread;
    }
    block->started = launch.count;
}

static void fiber_main(void)
{
    for (;;) {
        Block *block = sim.block;
        if (!block->is_tracked)
            run_untracked(block);
        while (!block->ready.head && block->started < launch.count) {
            Thread *thread = start_thread(block);
            launch.kernel(&launch.order[block->started - 1]);
            end_thread(block, thread);
        }
        fiber_running->next_idle = idle;
        idle = fiber_running;
        if (!switch_to_ready(block))
            fiber_switch(scheduler);
    }
}

static Fiber *fiber_new(void)
{
    static Fiber fibers[MAX_WAITING_THREADS];
    static Region *stacks;
    size_t count = fiber_count++;
    if (!stacks)
        stacks = region_new(SPACE_PRIVATE, "stack", (size_t)MAX_WAITING_THREADS * STACK_BYTES, 0);
    char *stack = stacks ? stacks->base + count * STACK_BYTES + STACK_GUARD_BYTES : NULL;
    size_t bytes = STACK_BYTES - STACK_GUARD_BYTES;
    if (!stack || mprotect(stack, bytes, PROT_READ | PROT_WRITE) != 0)
        finding_blame_host("the threads' stacks");
    /* Stacks that began alike would compete for the same lines of the cache. */
    fiber_init(&fibers[count], stack, bytes - count % 199 * 320, fiber_main);
    return &fibers[count];
}

void block_abandon(void)
{
    idle = NULL;
    fiber_count = 0;
}

static void switch_to_idle(void)
{
    Fiber *fiber = idle ? idle : fiber_new();
    idle = fiber->next_idle;
    fiber_switch(fiber);
}

static inline void give_way(Block *block)
{
    if (G_LIKELY(switch_to_ready(block)))
        return;
    if (block->started < launch.count)
        switch_to_idle();
    else
        fiber_switch(scheduler);
}

void block_wait(void)
{
    give_way(sim.block);
}

void cordon_sim_barrier(int site, int vote)
{
    Thread *self = block_self();
    Block *block = sim.block;
    const Thread *first = block->at_barrier.head;
    if (G_UNLIKELY(first && first->site != site && sim.is_checking))
        finding_report(NULL, "divergent barrier: thread %s waits at another one, at %s",
                       finding_keep(finding_index(first->index)),
                       finding_keep(finding_place(first->pc)));
    if (G_UNLIKELY(race_is_pending))
        race_settle();
    self->site = site;
    self->pc = CALLER;
    self->has_returned = false;
    block->votes += vote ? 1 : 1ULL << 32;
    queue_push(&block->at_barrier, self);
    if (++block->arrived == block->alive)
        release_barrier(block);
    give_way(block);
}

CordonSimBits cordon_sim_votes(void)
{
    return sim.block->last_votes;
}

void cordon_sim_return(void)
{
    *(sim.thread ? &sim.thread->has_returned : &untracked_has_returned) = true;
}

void block_poll(void)
{
    if (++polls < POLLS_PER_TURN)
        return;
    polls = 0;
    Thread *self = block_self();
    if (race_is_pending)
        race_settle();
    self->spins++;
    queue_push(&sim.block->spinning, self);
    give_way(sim.block);
}

void block_note_progress(void)
{
    polls = 0;
}

void block_init(Block *block, CordonSimIndex index)
{
    block->index = index;
    block->is_tracked = false;
    block->started = block->alive = block->stalls = 0;
    block->absentee = NULL;
    block->born_at = block->synced_at = sim_tick();
}

/* No thread is ready. Returns false if it is time for another block. */
static bool unstall(Block *block)
{
    unsigned warp_count = (launch.count + WARP_SIZE - 1) / WARP_SIZE;
    bool released = false, is_awaited[MAX_THREADS / WARP_SIZE] = {false};
    for (const Thread *thread = block->spinning.head; thread; thread = thread->next)
        is_awaited[thread->rank / WARP_SIZE] |= thread->spins < SPINS_AWAITED;
    for (unsigned i = 0; i < warp_count; i++)
        released |= !is_awaited[i] && warp_release_unmasked(&block->warps[i]);
    if (released)
        return true;
    for (unsigned i = 0; !block->spinning.head && i < warp_count; i++)
        warp_report_deadlock(&block->warps[i]);
    block->ready = block->spinning;
    block->spinning.head = NULL;
    return ++block->stalls % 4 != 0;
}

bool block_run(Block *block)
{
    scheduler = fiber_running;
    sim.block = block;
    sim.thread = NULL;
    sim.born_at = block->born_at;
    sim.synced_at = block->synced_at;
    cordon_sim_block = block->index;
    cordon_sim_last = launch.order;
    do {
        if (!switch_to_ready(block))
            switch_to_idle();
    } while (block->alive && unstall(block));
    finding_flush();
    return !block->alive;
}
