/* A block of threads: its warps, its shared memory, its barriers, and the checkers that watch it.
 * The grid reuses it for one block after another. */
#pragma once

#include "platforms/sim/check/checker.h"
#include "platforms/sim/run/grid.h"
#include "platforms/sim/run/warp.h"

enum { BARRIER_COUNT = 16, MAX_CHECKERS = 4 };

/* Barriers count whole warps, as a device does. */
typedef struct {
    uint32_t arrived, waiting; /* sets of warps */
    unsigned expected;         /* threads; 0 for all that have not ended */
    unsigned voters, votes;
} Barrier;

typedef struct {
    const Checker *checker;
    void *state;
    AccessHook *hook; /* in the lists for one kind of memory, which end with NULL */
} Watcher;

typedef struct Block {
    Grid *grid;
    CordonSimIndex index;
    char *shared; /* with room for a whole register to be loaded from its last word */
    Warp *warps;
    uint32_t live_warps;
    Barrier barriers[BARRIER_COUNT];
    unsigned barrier_count; /* those from this number on have not been used */
    bool may_wait_for_others;
    uint64_t grid_syncs; /* that it has arrived at */
    Watcher watchers[MAX_CHECKERS];
    unsigned watcher_count;
    Watcher on_global[MAX_CHECKERS + 1], on_shared[MAX_CHECKERS + 1];
} Block;

Block *block_new(Grid *grid);
void block_free(Block *block);
void block_start(Block *block, CordonSimIndex index);

/* Returns whether it has ended. If not, it seems to wait for another block. */
bool block_run(Block *block);

/* Some lanes have ended, which may be what others wait for. */
void block_note_exit(Warp *warp, const Instruction *in, Lanes lanes);

static inline void block_tell(const Block *block, Event event)
{
    for (const Watcher *at = block->watchers; at < block->watchers + block->watcher_count; at++)
        if (at->checker->on_event)
            at->checker->on_event(at->state, &event);
}
