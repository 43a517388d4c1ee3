/* One launch of a kernel. Clusters of blocks run one at a time, in an order that the seed chooses,
 * and several are kept only while they wait for each other. */
#pragma once

#include "platforms/sim/run/work.h"

enum { MAX_THREADS = CORDON_SIM_MAX_THREADS, MAX_WARPS = MAX_THREADS / WARP_SIZE };

typedef struct {
    const Kernel *kernel;
    const char *name;
    CordonSimIndex size, block_size;
    size_t shared_bytes; /* dynamic */
    void **arguments;
    bool is_cooperative;
    CordonSimIndex cluster_size; /* zeros leave it to the kernel, until grid_refusal has chosen */
    const void *stream, *caller; /* for a launch from host code */
} GridLaunch;

static inline uint64_t index_volume(CordonSimIndex size)
{
    return (uint64_t)size.x * size.y * size.z;
}

/* The index that has this rank among those of a size. */
static inline CordonSimIndex index_at(CordonSimIndex size, uint64_t rank)
{
    if (rank < size.x)
        return (CordonSimIndex){rank};
    return (CordonSimIndex){rank % size.x, rank / size.x % size.y, rank / size.x / size.y};
}

typedef struct Grid {
    GridLaunch launch;
    Run *run;
    const char *place; /* the user's line of the launch; NULL until a finding needs it */
    unsigned thread_count, warp_count; /* of a block */
    char *parameters, *constants;
    Region *shared_arrays; /* as in the kernel's list; their `memory` is not used */
    unsigned shared_count;
    size_t shared_bytes; /* in all */
    uint32_t thread_index[3][MAX_THREADS];

    /* The seeded order: lanes take turns as `lane ^ lane_flips`. */
    unsigned first_warp, lane_flips;
    bool is_downwards;

    uint64_t syncs, arrivals; /* the grid-wide syncs that are over, and blocks at the next */
    GPtrArray *clusters;      /* all that have been made */
    GHashTable *signals;      /* see check/order.c; or NULL */
    jmp_buf end;              /* for a finding */
} Grid;

/* Why a device would refuse the launch, or NULL. `allowed_shared_bytes` is for dynamic memory. */
char *grid_refusal(const Program *program, GridLaunch *launch, size_t allowed_shared_bytes);

CordonSimIndex grid_block_index(const GridLaunch *launch, uint64_t serial);

/* How many blocks fit on a multiprocessor, as if registers were no limit. */
unsigned grid_occupancy(const Program *program, const Kernel *kernel, unsigned threads,
                        size_t shared_bytes);

/* Returns false if a finding has stopped the work. */
bool grid_run(Run *run, const GridLaunch *launch);
