/* Blocks that run together, taking turns, and can reach each other's shared memory. In a launch
 * without clusters each block is one. The grid reuses a Cluster for one after another. */
#pragma once

#include "platforms/sim/run/grid.h"

enum { MAX_CLUSTER_BLOCKS = 16 };

typedef struct Cluster {
    struct Block *blocks[MAX_CLUSTER_BLOCKS]; /* by rank */
    unsigned size;
    bool may_wait_for_others;
    /* Waits for an mbarrier or the like that have failed since anything last happened. */
    unsigned idle_polls;
} Cluster;

Cluster *cluster_new(Grid *grid);
void cluster_free(Cluster *cluster);
void cluster_start(Cluster *cluster, uint64_t number);

/* Returns whether it has ended. If not, it seems to wait for another cluster. */
bool cluster_run(Cluster *cluster);
