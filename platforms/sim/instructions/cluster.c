/* The barrier of a cluster, and addresses in the shared memory of its other blocks. */
#include "platforms/sim/instructions/rows.h"
#include "platforms/sim/instructions/waits.h"
#include "platforms/sim/run/access.h"

static void tell(Warp *warp, const Instruction *in, Lanes lanes, EventKind kind)
{
    Cluster *cluster = warp->block->cluster;
    block_tell(warp->block,
               (Event){kind, warp, in, lanes, .phased = {cluster->blocks[0], cluster}});
}

/* A warp that has threads which are yet to arrive; or NULL. */
static const Warp *find_absentee(const Cluster *cluster)
{
    for (Block *const *block = cluster->blocks; block < cluster->blocks + cluster->size; block++)
        for (const Warp *at = (*block)->warps; at < (*block)->warps + (*block)->grid->warp_count;
             at++)
            if (at->alive & ~at->queues.cluster_arrivals)
                return at;
    return NULL;
}

/* Threads that end also complete the barrier, so it is those that come to it who find that out. */
static const Warp *complete_if_whole(Warp *warp, const Instruction *in, Lanes lanes)
{
    Cluster *cluster = warp->block->cluster;
    const Warp *absentee = find_absentee(cluster);
    if (absentee)
        return absentee;
    for (unsigned rank = 0; rank < cluster->size; rank++)
        for (unsigned i = 0; i < warp->block->grid->warp_count; i++)
            cluster->blocks[rank]->warps[i].queues.cluster_arrivals = 0;
    cluster->idle_polls = 0;
    tell(warp, in, lanes, EVENT_PHASE_END);
    return NULL;
}

static HANDLER(run_arrive)
{
    if (lanes & warp->queues.cluster_arrivals)
        complete_if_whole(warp, in, lanes);
    warp->queues.cluster_arrivals |= lanes;
    warp->queues.cluster_waiters |= lanes;
    tell(warp, in, lanes, EVENT_PHASE_ARRIVAL);
}

static HANDLER(run_wait)
{
    Site site = site_of(warp, in, lowest_lane(lanes));
    if (lanes & ~warp->queues.cluster_waiters)
        finding_report(site,
                       "deadlock: the thread waits at the cluster's barrier, but has not arrived");
    const Warp *absentee =
        lanes & warp->queues.cluster_arrivals ? complete_if_whole(warp, in, lanes) : NULL;
    if (absentee && wait_is_hopeless(warp, WAIT_FOR_WARPS)) {
        unsigned lane = lowest_lane(absentee->alive & ~absentee->queues.cluster_arrivals);
        finding_report(site, "deadlock: %s never arrives at the cluster's barrier",
                       finding_who(warp->block->grid, absentee->index * WARP_SIZE + lane,
                                   &absentee->block->index));
    }
    if (absentee) {
        warp_retry(warp, in, lanes);
        return;
    }
    warp->queues.cluster_waiters &= ~lanes;
    warp->block->has_met_cluster = true;
    tell(warp, in, lanes, EVENT_PHASE_WAIT);
}

/* Code often maps an address for a block that is not there, and then does not use it. */
static HANDLER(run_map)
{
    Values addresses, ranks;
    access_addresses(warp, &in->operands[1], in->space, addresses);
    warp_read(warp, &in->operands[2], ranks);
    EACH_LANE_IN (lane, lanes) {
        uint64_t address =
            access_in_block(site_of(warp, in, lane), addresses[lane], (uint32_t)ranks[lane]);
        addresses[lane] = in->space ? (uint32_t)address : address;
    }
    warp_write(warp, in->operands, lanes, addresses);
}

static HANDLER(run_rank)
{
    Values values;
    access_addresses(warp, &in->operands[1], in->space, values);
    EACH_LANE_IN (lane, lanes)
        values[lane] = access_owner(warp, values[lane])->rank;
    warp_write(warp, in->operands, lanes, values);
}

const InstructionRow CLUSTER_ROWS[] = {
    {"barrier.cluster.arrive", "release relaxed aligned", "", .run = run_arrive},
    {"barrier.cluster.wait", "acquire aligned", "", .run = run_wait},
    {"mapa", "shared::cluster u32 u64", "daa", .run = run_map},
    {"getctarank", "shared::cluster u32 u64", "da", .run = run_rank},
    {0},
};
