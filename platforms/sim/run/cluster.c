#include "platforms/sim/run/cluster.h"

#include "platforms/sim/instructions/waits.h"
#include "platforms/sim/run/finding.h"

enum { STALLS_PER_TURN = 4 };

Cluster *cluster_new(Grid *grid)
{
    Cluster *cluster = g_new0(Cluster, 1);
    cluster->size = (unsigned)index_volume(grid->launch.cluster_size);
    for (unsigned rank = 0; rank < cluster->size; rank++)
        cluster->blocks[rank] = block_new(grid, cluster, rank);
    return cluster;
}

void cluster_free(Cluster *cluster)
{
    for (unsigned rank = 0; rank < cluster->size; rank++)
        block_free(cluster->blocks[rank]);
    g_free(cluster);
}

void cluster_start(Cluster *cluster, uint64_t number)
{
    cluster->idle_polls = 0;
    cluster->has_signalled = false;
    for (unsigned rank = 0; rank < cluster->size; rank++)
        block_start(cluster->blocks[rank], number * cluster->size + rank);
}

static _Noreturn void report_deadlock(Block *block)
{
    for (unsigned i = 0; i < block->grid->warp_count; i++)
        if (block->warps[i].meeting)
            meeting_report_deadlock(&block->warps[i]);
    barrier_report_deadlock(&block->warps[__builtin_ctz(block->live_warps)]);
}

/* Gives each warp that can run a turn. Returns whether any of them has yielded. */
static bool run_round(Block *block)
{
    const Grid *grid = block->grid;
    bool has_run = false, has_yielded = false;
    /* In the direction of the blocks, so that the processor can fetch memory ahead. */
    unsigned step = grid->is_downwards ? grid->warp_count - 1 : 1, index = grid->first_warp;
    for (unsigned i = 0; i < grid->warp_count; i++) {
        Warp *warp = &block->warps[index];
        index += step;
        index -= index >= grid->warp_count ? grid->warp_count : 0;
        if (!(warp->alive & ~warp->blocked))
            continue;
        warp_run(warp);
        has_run = true;
        has_yielded |= warp->yielded != 0;
        warp->yielded = 0;
    }
    if (!has_run)
        report_deadlock(block);
    return has_yielded;
}

void cluster_note_signal(Warp *warp)
{
    Cluster *cluster = warp->block->cluster;
    if (!cluster->has_signalled && (cluster->must_pause = g_rand_boolean(run_of(warp)->random)))
        warp_yield(warp, warp->active);
    cluster->has_signalled = true;
}

bool cluster_run(Cluster *cluster)
{
    Grid *grid = cluster->blocks[0]->grid;
    cluster->may_wait_for_others = cluster->must_pause = false;
    bool is_live = true;
    for (unsigned stalls = 0; is_live && !cluster->must_pause && stalls < STALLS_PER_TURN;) {
        bool has_yielded = is_live = false;
        for (unsigned i = 0; i < cluster->size; i++) {
            Block *block = cluster->blocks[grid->is_downwards ? cluster->size - 1 - i : i];
            has_yielded |= block->live_warps && run_round(block);
            is_live |= block->live_warps != 0;
        }
        stalls += has_yielded && cluster->may_wait_for_others;
    }
    finding_flush(grid);
    return !is_live;
}
