/* A block's sixteen barriers. Lanes wait for the rest of their warp, and then the warp arrives. */
#include "platforms/sim/instructions/rows.h"
#include "platforms/sim/instructions/waits.h"

enum { SYNC, ARRIVE, COUNT, ALL, ANY };

static uint64_t first_value(const Warp *warp, const Operand *operand, Lanes lanes)
{
    return narrow(warp, operand)[lowest_lane(lanes)];
}

static unsigned number_of(const Warp *warp, const Instruction *in, Lanes lanes)
{
    return first_value(warp, &in->operands[in->result_count], lanes) % BARRIER_COUNT;
}

static Barrier *use_barrier(Block *block, unsigned number)
{
    block->barrier_count = MAX(block->barrier_count, number + 1);
    return &block->barriers[number];
}

static unsigned expected_threads(const Warp *warp, const Instruction *in, Lanes lanes)
{
    bool has_count = in->operand_count - 2 * in->result_count == 2;
    return has_count ? first_value(warp, &in->operands[in->result_count + 1], lanes) : 0;
}

static void release_warp(Warp *warp, const Barrier *barrier)
{
    Frame *running = warp->frame;
    for (const Path *waiter = warp->waiters; waiter < warp->waiters + warp->waiter_count;
         waiter++) {
        int kind = waiter->at->variant;
        if (kind < COUNT)
            continue;
        warp_use_frame(warp, waiter->frame);
        warp_write_all(warp, waiter->at->operands, waiter->lanes,
                       kind == COUNT ? barrier->votes
                       : kind == ALL ? barrier->votes == barrier->voters
                                     : barrier->votes != 0);
        warp_use_frame(warp, running);
    }
    warp_unblock(warp, warp->at_barrier);
}

static void release_if_complete(Block *block, Barrier *barrier)
{
    bool is_complete =
        barrier->expected
            ? (unsigned)__builtin_popcount(barrier->arrived) * WARP_SIZE >= barrier->expected ||
                  barrier->arrived == (barrier->arrived | block->live_warps)
            : barrier->arrived == block->live_warps;
    if (!barrier->arrived || !is_complete)
        return;
    block->cluster->idle_polls = 0;
    block_tell(block,
               (Event){EVENT_BARRIER, .warps = barrier->waiting, .phased = {block, barrier}});
    for (uint32_t rest = barrier->waiting; rest; rest &= rest - 1)
        release_warp(&block->warps[__builtin_ctz(rest)], barrier);
    *barrier = (Barrier){0};
}

static void arrive_if_whole(Warp *warp)
{
    if (!warp->at_barrier || warp->at_barrier != warp->alive)
        return;
    Barrier *barrier = &warp->block->barriers[warp->barrier];
    barrier->arrived |= 1U << warp->index;
    barrier->waiting |= 1U << warp->index;
    release_if_complete(warp->block, barrier);
}

static HANDLER(run_barrier)
{
    unsigned number = number_of(warp, in, lanes);
    if (warp->at_barrier && number != warp->barrier)
        finding_report(site_of(warp, in, lowest_lane(lanes)),
                       "divergent barrier: other lanes of the warp wait at barrier %u",
                       warp->barrier);
    Barrier *barrier = use_barrier(warp->block, warp->barrier = number);
    barrier->expected = expected_threads(warp, in, lanes);
    if (in->result_count) {
        barrier->voters += __builtin_popcountll(lanes);
        barrier->votes += __builtin_popcountll(
            lanes & read_predicate(warp, &in->operands[in->operand_count - 1]));
    }
    /* `barrier`, unlike `bar`, allows threads to wait at different instructions. */
    if (!number && !barrier->expected && in->opcode[strlen("bar")] == '.')
        block_tell(warp->block, (Event){EVENT_ARRIVAL, warp, in, lanes});
    warp_block(warp, in, lanes);
    warp->at_barrier |= lanes;
    arrive_if_whole(warp);
}

static HANDLER(run_arrive)
{
    if (!meeting_converge(warp, in, lanes))
        return;
    Barrier *barrier = use_barrier(warp->block, number_of(warp, in, lanes));
    barrier->expected = expected_threads(warp, in, lanes);
    barrier->arrived |= 1U << warp->index;
    block_tell(warp->block,
               (Event){EVENT_PHASE_ARRIVAL, warp, in, lanes, .phased = {warp->block, barrier}});
    release_if_complete(warp->block, barrier);
}

bool wait_is_hopeless(const Warp *warp, WaitKind kind)
{
    enum { PATIENCE = 100000 };
    return ++warp->block->cluster->idle_polls > PATIENCE * kind;
}

void barrier_note_exit(Warp *warp)
{
    arrive_if_whole(warp);
    Block *block = warp->block;
    for (Barrier *at = block->barriers; !warp->alive && at < block->barriers + block->barrier_count;
         at++)
        if (at->waiting)
            release_if_complete(block, at);
}

void barrier_report_deadlock(Warp *warp)
{
    const Path *waiter = warp->waiters;
    const Barrier *barrier = &warp->block->barriers[warp->barrier];
    finding_report((Site){warp, waiter->frame, waiter->at, lowest_lane(waiter->lanes)},
                   "deadlock: barrier %u has %d warps and waits for more, but the others wait at "
                   "another barrier",
                   warp->barrier, __builtin_popcount(barrier->arrived));
}

/* A reduction's last operand is its predicate. */
static bool prepare_reduction(Instruction *in)
{
    const Operand *last = &in->operands[in->operand_count - 1];
    return (last->width == WIDTH_PREDICATE || last->is_constant) &&
           (in->operand_count == 3 || in->operands[2].width >= WIDTH_NARROW);
}

#define WORDS "cta aligned u32 pred"
#define BARRIERS(name)                                                                             \
    {name ".sync", WORDS, "a?a", .run = run_barrier},                                              \
        {name ".arrive", WORDS, "aa", NULL, run_arrive, ARRIVE},                                   \
        {name ".red.popc", WORDS, "das?p", NULL, run_barrier, COUNT, prepare_reduction},           \
        {name ".red.and", WORDS, "das?p", NULL, run_barrier, ALL, prepare_reduction},              \
    {                                                                                              \
        name ".red.or", WORDS, "das?p", NULL, run_barrier, ANY, prepare_reduction                  \
    }

const InstructionRow BARRIER_ROWS[] = {BARRIERS("bar"), BARRIERS("barrier"), {0}};
