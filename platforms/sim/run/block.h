/* A block of threads: its warps, its shared memory, its barriers, and the checkers that watch it.
 * It is reused for one block after another, as its cluster is. */
#pragma once

#include "platforms/sim/check/checker.h"
#include "platforms/sim/run/cluster.h"
#include "platforms/sim/run/warp.h"

enum { BARRIER_COUNT = 16, MAX_CHECKERS = 5 };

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
    Cluster *cluster;
    unsigned rank;   /* in the cluster */
    uint64_t serial; /* its number in the grid, counted cluster by cluster */
    CordonSimIndex index;
    char *shared; /* with room for a whole register to be loaded from its last word */
    Warp *warps;
    uint32_t live_warps;
    Barrier barriers[BARRIER_COUNT];
    unsigned barrier_count; /* those from this number on have not been used */
    bool has_met_cluster;   /* at a barrier, and so knows that the other blocks have started */
    uint64_t grid_syncs;    /* that it has arrived at */
    Watcher watchers[MAX_CHECKERS];
    unsigned watcher_count;
    uint8_t listeners[EVENT_KIND_COUNT]; /* sets of those */
    Watcher on_global[MAX_CHECKERS + 1], on_shared[MAX_CHECKERS + 1];
    struct Order *order; /* see check/order.h */
} Block;

Block *block_new(Grid *grid, Cluster *cluster, unsigned rank);
void block_free(Block *block);
void block_start(Block *block, uint64_t serial);

/* Some lanes have ended, which may be what others wait for. */
void block_note_exit(Warp *warp, const Instruction *in, Lanes lanes);

static inline void block_tell(const Block *block, Event event)
{
    for (unsigned rest = block->listeners[event.kind]; rest; rest &= rest - 1) {
        const Watcher *at = &block->watchers[__builtin_ctz(rest)];
        at->checker->on_event(at->state, &event);
    }
}
