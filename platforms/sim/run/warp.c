/* Lanes of a warp that meet: for a shuffle, a vote, a match, a reduction or __syncwarp. */
#include "platforms/sim/run/block.h"
#include "platforms/sim/run/finding.h"
#include "platforms/sim/run/race.h"
#include "platforms/sim/run/undefined.h"

#include <inttypes.h>

static Thread *lanes_of(const Warp *warp)
{
    return &sim.block->threads[(warp - sim.block->warps) * WARP_SIZE];
}

static unsigned lowest(Lanes lanes)
{
    return (unsigned)__builtin_ctzll(lanes);
}

static uint64_t combine(CordonSimMeeting meeting, uint64_t a, uint64_t b)
{
    switch (meeting) {
    case CORDON_SIM_ADD:
        return a + b;
    case CORDON_SIM_MIN:
        return (uint64_t)MIN((int64_t)a, (int64_t)b);
    case CORDON_SIM_MAX:
        return (uint64_t)MAX((int64_t)a, (int64_t)b);
    case CORDON_SIM_AND:
        return a & b;
    case CORDON_SIM_XOR:
        return a ^ b;
    case CORDON_SIM_OR:
    case CORDON_SIM_BALLOT:
    case CORDON_SIM_SYNC:
    case CORDON_SIM_SHUFFLE:
    case CORDON_SIM_MATCH:
        break;
    }
    return a | b;
}

static Lanes alike(const Thread *lanes, Lanes group, uint64_t value)
{
    Lanes found = 0;
    for (Lanes rest = group; rest; rest &= rest - 1)
        found |= lanes[lowest(rest)].value == value ? rest & -rest : 0;
    return found;
}

static void release(Warp *warp, Lanes group)
{
    Thread *lanes = lanes_of(warp);
    CordonSimMeeting meeting = lanes[lowest(group)].meeting;
    uint64_t all = lanes[lowest(group)].value;
    for (Lanes rest = group & (group - 1); rest && meeting > CORDON_SIM_SHUFFLE; rest &= rest - 1)
        all = combine(meeting, all, lanes[lowest(rest)].value);
    for (Lanes rest = group; rest; rest &= rest - 1) {
        Thread *lane = &lanes[lowest(rest)];
        lane->source_is_absent = meeting == CORDON_SIM_SHUFFLE && !(group >> lane->source_lane & 1);
        lane->received = meeting == CORDON_SIM_SHUFFLE ? lanes[lane->source_lane].value
                         : meeting == CORDON_SIM_MATCH ? alike(lanes, group, lane->value)
                                                       : all;
        queue_push(&sim.block->ready, lane);
    }
    warp->waiting &= ~group;
    warp->waiting_unmasked &= ~group;
    if (sim.is_checking)
        race_synchronise(warp, group);
}

/* The lanes that `lane` waits for and that have not come to meet it. */
static Lanes missing(const Warp *warp, const Thread *lane)
{
    const Thread *lanes = lanes_of(warp);
    Lanes absent = lane->mask & warp->alive & (~warp->waiting | warp->waiting_unmasked);
    for (Lanes rest = absent ? 0 : lane->mask & warp->alive; rest; rest &= rest - 1) {
        const Thread *other = &lanes[lowest(rest)];
        absent |= other->mask != lane->mask || other->meeting != lane->meeting ? rest & -rest : 0;
    }
    return absent;
}

/* Branches are taken to join again at the later address, so the earliest group goes first. */
bool warp_release_unmasked(Warp *warp)
{
    const Thread *lanes = lanes_of(warp), *first = NULL;
    for (Lanes rest = warp->waiting_unmasked; rest; rest &= rest - 1)
        if (!first || lanes[lowest(rest)].pc < first->pc)
            first = &lanes[lowest(rest)];
    Lanes group = 0;
    for (Lanes rest = warp->waiting_unmasked; first && rest; rest &= rest - 1) {
        const Thread *lane = &lanes[lowest(rest)];
        group |= lane->site == first->site && lane->meeting == first->meeting ? rest & -rest : 0;
    }
    if (group)
        release(warp, group);
    return group;
}

void warp_release(Warp *warp)
{
    for (Lanes rest = warp->waiting & ~warp->waiting_unmasked; rest; rest &= rest - 1) {
        const Thread *lane = &lanes_of(warp)[lowest(rest)];
        if (warp->waiting & rest & -rest && !missing(warp, lane))
            release(warp, lane->mask & warp->alive);
    }
    if (warp->waiting == warp->alive)
        warp_release_unmasked(warp);
}

void warp_report_deadlock(Warp *warp)
{
    if (!warp->waiting)
        return;
    Thread *lanes = lanes_of(warp), *lane = &lanes[lowest(warp->waiting)];
    unsigned absent = lowest(missing(warp, lane));
    const Thread *other = &lanes[absent];
    const char *place = finding_keep(finding_place(other->pc));
    block_blame(lane);
    if (warp->waiting >> absent & 1)
        finding_report(lane->pc,
                       "wrong mask: 0x%" PRIx64 " names lane %u, which waits at %s with the mask "
                       "0x%" PRIx64,
                       lane->mask, absent, place, other->mask);
    finding_report(lane->pc,
                   "wrong mask: 0x%" PRIx64 " names lane %u, which goes on to the barrier at %s",
                   lane->mask, absent, place);
}

static void arrive(Thread *self, CordonSimMeeting meeting, Lanes mask, int site, const void *pc)
{
    Warp *warp = &sim.block->warps[self->rank / WARP_SIZE];
    Lanes own = (Lanes)1 << self->rank % WARP_SIZE;
    if (race_is_pending)
        race_settle();
    if (!site && !(mask & own))
        finding_report(NULL, "wrong mask: 0x%" PRIx64 " leaves out lane %u, which uses it%s", mask,
                       self->rank % WARP_SIZE,
                       !IS_CUDA && mask == UINT32_MAX ? " (a wave has 64 lanes)" : "");
    self->meeting = meeting;
    self->mask = mask;
    self->site = site;
    self->spins = 0;
    self->pc = pc;
    warp->waiting |= own;
    warp->waiting_unmasked |= site ? own : 0;
    if (!site && !missing(warp, self))
        release(warp, mask & warp->alive);
    else if (warp->waiting == warp->alive)
        warp_release_unmasked(warp);
}

void cordon_sim_meet(CordonSimMeeting meeting, CordonSimBits mask, int site, CordonSimBits value,
                     unsigned source_lane)
{
    Thread *self = block_self();
    self->value = meeting == CORDON_SIM_BALLOT ? value << self->rank % WARP_SIZE : value;
    self->source_lane = source_lane % WARP_SIZE;
    arrive(self, meeting, mask, site, CALLER);
    block_wait();
}

CordonSimBits cordon_sim_received(void)
{
    const Thread *self = sim.thread;
    return self->source_is_absent ? undefined_value(self->pc, self->source_lane) : self->received;
}

void warp_keep_step(const void *pc)
{
    arrive(block_self(), CORDON_SIM_SYNC, 0, (int)((const char *)pc - sim.image->start), pc);
    block_wait();
}
