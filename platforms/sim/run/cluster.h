/* Blocks that run together, taking turns, and can reach each other's shared memory. In a launch
 * without clusters each block is one. The grid reuses a Cluster for one after another. */
#pragma once

#include "platforms/sim/run/grid.h"

enum { MAX_CLUSTER_BLOCKS = 16 };

typedef struct Cluster {
    struct Block *blocks[MAX_CLUSTER_BLOCKS]; /* by rank */
    unsigned size;
    bool may_wait_for_others;
    bool has_signalled, must_pause; /* see cluster_note_signal */
    /* Waits for an mbarrier or the like that have failed since anything last happened. */
    unsigned idle_polls;
} Cluster;

Cluster *cluster_new(Grid *grid);
void cluster_free(Cluster *cluster);
void cluster_start(Cluster *cluster, uint64_t number);

/* A warp has made a volatile or atomic store to global memory. After its first, a cluster may
 * pause, so that others meet it half done, as they would on a device: a look-back then finds
 * partial sums too. */
void cluster_note_signal(Warp *warp);

/* Returns whether it has ended. If not, it has paused, or seems to wait for another cluster. */
bool cluster_run(Cluster *cluster);
