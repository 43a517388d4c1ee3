/* Lanes of a warp that meet: for a shuffle, a vote, a match, a reduction or __syncwarp. The last
 * operand is the mask of those that must come. They may do so at different instructions of one
 * kind, so each lane's operands are read where that lane waits. */
#include "platforms/sim/check/shuffle.h"
#include "platforms/sim/instructions/rows.h"
#include "platforms/sim/instructions/waits.h"

#include <inttypes.h>

/* Writes the results of `lanes`, which are at `in`. `values` has the first source of all `group`.
 */
typedef void Exchange(Warp *warp, const Instruction *in, Lanes lanes, Lanes group,
                      const Values values);

enum {
    UP,
    DOWN,
    BUTTERFLY,
    INDEX,
    VOTE_ALL,
    VOTE_ANY,
    VOTE_SAME,
    BALLOT,
    MATCH_ANY,
    MATCH_ALL,
    ELECT,
    SYNC
};

/* The third source has the last lane of a segment in its low byte, and in the next byte the bits of
 * a lane's number that say which segment it is in. Returns the lanes whose source is in their
 * segment. */
ALWAYS_INLINE Lanes find_sources(const Warp *warp, const Instruction *in, int32_t *sources)
{
    const uint32_t *operands = narrow(warp, &in->operands[in->result_count + 1]);
    const uint32_t *controls = narrow(warp, &in->operands[in->result_count + 2]);
    const int mode = in->variant;
    Lanes valid = 0;
    EACH_LANE_AT_ONCE (lane) {
        int32_t operand = operands[lane] % WARP_SIZE, segment = (controls[lane] >> 8) % WARP_SIZE;
        int32_t limit = (lane & segment) | (controls[lane] % WARP_SIZE & ~segment);
        int32_t source = mode == UP          ? lane - operand
                         : mode == DOWN      ? lane + operand
                         : mode == BUTTERFLY ? lane ^ operand
                                             : (lane & segment) | (operand & ~segment);
        int32_t room = mode == UP ? source - limit : limit - source;
        sources[lane] = room >= 0 ? source : lane;
        valid |= room >= 0 ? LANE_BITS[lane] : 0;
    }
    return valid;
}

static void shuffle(Warp *warp, const Instruction *in, Lanes lanes, Lanes group,
                    const Values values)
{
    int32_t sources[WARP_SIZE];
    Lanes valid = find_sources(warp, in, sources);
    Values results;
    EACH_LANE_IN (lane, lanes)
        results[lane] = group & lane_bit(sources[lane])
                            ? values[sources[lane]]
                            : shuffle_undefined_value(site_of(warp, in, lane), sources[lane]);
    warp_write(warp, in->operands, lanes, results);
    if (in->result_count == 2)
        write_predicate(warp, &in->operands[1], lanes, valid);
}

static void vote(Warp *warp, const Instruction *in, Lanes lanes, Lanes group, const Values values)
{
    Lanes ayes = 0;
    EACH_LANE_IN (lane, group)
        ayes |= (Lanes)(values[lane] != 0) << lane;
    const uint64_t results[] = {ayes == group, ayes != 0, ayes == group || !ayes, ayes};
    warp_write_all(warp, in->operands, lanes, results[in->variant - VOTE_ALL]);
}

static void match(Warp *warp, const Instruction *in, Lanes lanes, Lanes group, const Values values)
{
    Values results = {0};
    EACH_LANE_IN (lane, lanes) {
        EACH_LANE_IN (other, group)
            results[lane] |= (uint64_t)!extend(values[lane] ^ values[other], in->type) << other;
        if (in->variant == MATCH_ALL && results[lane] != group)
            results[lane] = 0;
    }
    if (in->result_count == 2)
        write_predicate(warp, &in->operands[1], lanes, results[lowest_lane(lanes)] ? ALL_LANES : 0);
    warp_write(warp, in->operands, lanes, results);
}

static void elect(Warp *warp, const Instruction *in, Lanes lanes, Lanes group, const Values values)
{
    warp_write_all(warp, in->operands, lanes, lowest_lane(group));
    write_predicate(warp, &in->operands[1], lanes, lane_bit(lowest_lane(group)));
}

static void reduce(Warp *warp, const Instruction *in, Lanes lanes, Lanes group, const Values values)
{
    uint64_t result = values[lowest_lane(group)];
    EACH_LANE_IN (lane, group & (group - 1))
        result = in->row->scalar(in, result, values[lane], 0, 0);
    warp_write_all(warp, in->operands, lanes, result);
}

static Exchange *exchange_of(const Instruction *in)
{
    return in->row->scalar            ? reduce
           : in->variant <= INDEX     ? shuffle
           : in->variant <= BALLOT    ? vote
           : in->variant <= MATCH_ALL ? match
           : in->variant == ELECT     ? elect
                                      : NULL;
}

/* The instructions of other families wait only because meeting_converge has said so. */
static bool has_mask(const Instruction *in);

/* Where each lane that waits for a meeting is, and its mask. */
typedef struct {
    const Path *waiters[WARP_SIZE];
    Values masks;
} Arrivals;

static void list_arrivals(Warp *warp, Arrivals *arrivals)
{
    Frame *running = warp->frame;
    for (const Path *waiter = warp->waiters; waiter < warp->waiters + warp->waiter_count;
         waiter++) {
        const Instruction *in = waiter->at;
        Values masks;
        warp_use_frame(warp, waiter->frame);
        if (has_mask(in))
            warp_read(warp, &in->operands[in->operand_count - 1], masks);
        EACH_LANE_IN (lane, waiter->lanes) {
            arrivals->waiters[lane] = waiter;
            arrivals->masks[lane] = has_mask(in) ? (Lanes)masks[lane] : ALL_LANES;
        }
    }
    warp_use_frame(warp, running);
}

/* The lanes that `lane` waits for and that have not come to meet it. */
static Lanes find_missing(const Warp *warp, const Arrivals *arrivals, unsigned lane)
{
    Lanes wanted = arrivals->masks[lane] & warp->alive, missing = wanted & ~warp->meeting;
    const Path *own = arrivals->waiters[lane];
    EACH_LANE_IN (other, missing ? 0 : wanted) {
        const Path *theirs = arrivals->waiters[other];
        bool is_alike = has_mask(own->at) ? theirs->at->row == own->at->row
                                          : theirs->at == own->at && theirs->frame == own->frame;
        if (!is_alike || arrivals->masks[other] != arrivals->masks[lane])
            missing |= lane_bit(other);
    }
    return missing;
}

static void release(Warp *warp, const Arrivals *arrivals, Lanes group)
{
    const Path *first = arrivals->waiters[lowest_lane(group)];
    Exchange *exchange = has_mask(first->at) ? exchange_of(first->at) : NULL;
    Values values, own;
    for (int pass = 0; exchange && pass < 2; pass++) {
        for (Lanes rest = group, lanes = 0; rest; rest &= ~lanes) {
            const Path *waiter = arrivals->waiters[lowest_lane(rest)];
            lanes = waiter->lanes & group;
            warp_use_frame(warp, waiter->frame);
            if (pass) {
                exchange(warp, waiter->at, lanes, group, values);
                continue;
            }
            warp_read(warp, &waiter->at->operands[waiter->at->result_count], own);
            EACH_LANE_IN (lane, lanes)
                values[lane] = own[lane];
        }
    }
    warp_use_frame(warp, first->frame);
    if (has_mask(first->at))
        block_tell(warp->block, (Event){EVENT_MEETING, warp, first->at, group});
    else
        first->at->run(warp, first->at, group);
}

void meeting_settle(Warp *warp)
{
    Frame *running = warp->frame;
    Arrivals arrivals;
    list_arrivals(warp, &arrivals);
    Lanes released = 0;
    for (Lanes rest = warp->meeting; rest; rest &= (rest - 1) & ~released) {
        unsigned lane = lowest_lane(rest);
        if (find_missing(warp, &arrivals, lane))
            continue;
        release(warp, &arrivals, arrivals.masks[lane] & warp->alive);
        released |= arrivals.masks[lane] & warp->alive;
    }
    warp_use_frame(warp, running);
    warp_unblock(warp, released);
}

static void wait_for_others(Warp *warp, const Instruction *in, Lanes lanes)
{
    warp_block(warp, in, lanes);
    warp->meeting |= lanes;
    meeting_settle(warp);
}

bool meeting_converge(Warp *warp, const Instruction *in, Lanes lanes)
{
    if (G_LIKELY(lanes == warp->alive)) {
        block_tell(warp->block, (Event){EVENT_MEETING, warp, in, lanes});
        return true;
    }
    wait_for_others(warp, in, lanes);
    return false;
}

void meeting_report_deadlock(Warp *warp)
{
    Arrivals arrivals;
    list_arrivals(warp, &arrivals);
    unsigned lane = lowest_lane(warp->meeting);
    unsigned absent = lowest_lane(find_missing(warp, &arrivals, lane));
    const Path *own = arrivals.waiters[lane], *other = arrivals.waiters[absent];
    Site site = {warp, own->frame, own->at, lane};
    const char *place = finding_place((Site){warp, other->frame, other->at, absent});
    if (!has_mask(own->at))
        finding_report(site, "the whole warp must execute `%s` together, but lane %u waits at %s",
                       own->at->opcode, absent, place);
    if (warp->meeting & lane_bit(absent))
        finding_report(site,
                       "wrong mask: 0x%" PRIx64 " names lane %u, which waits at %s with the mask "
                       "0x%" PRIx64,
                       arrivals.masks[lane], absent, place, arrivals.masks[absent]);
    finding_report(site,
                   "wrong mask: 0x%" PRIx64 " names lane %u, which goes on to the barrier at %s",
                   arrivals.masks[lane], absent, place);
}

static HANDLER(run_meeting)
{
    Values masks;
    warp_read(warp, &in->operands[in->operand_count - 1], masks);
    bool is_complete = true;
    EACH_LANE_IN (lane, lanes) {
        Lanes mask = (Lanes)masks[lane];
        if (!(mask & lane_bit(lane)))
            finding_report(site_of(warp, in, lane),
                           "wrong mask: 0x%" PRIx64 " leaves out lane %u, which uses it%s",
                           (uint64_t)mask, (unsigned)lane,
                           !IS_CUDA && mask == UINT32_MAX ? " (a wave has 64 lanes)" : "");
        is_complete &= (mask & warp->alive) == lanes && mask == (Lanes)masks[lowest_lane(lanes)];
    }
    if (!is_complete) {
        wait_for_others(warp, in, lanes);
        return;
    }
    Exchange *exchange = exchange_of(in);
    if (exchange) {
        Values values;
        warp_read(warp, &in->operands[in->result_count], values);
        exchange(warp, in, lanes, lanes, values);
    }
    block_tell(warp->block, (Event){EVENT_MEETING, warp, in, lanes});
}

/* The usual shuffle is of a whole warp. */
VECTORISED static HANDLER(run_shuffle)
{
    const Operand *mask = &in->operands[in->operand_count - 1];
    Lanes common = lanes;
    if (mask->is_constant || mask->width == (IS_CUDA ? WIDTH_NARROW : WIDTH_WIDE)) {
        const Lanes *masks = IS_CUDA ? (void *)narrow(warp, mask) : (void *)wide(warp, mask);
        EACH_LANE_AT_ONCE (lane)
            common &= masks[lane];
    } else {
        common = 0;
    }
    if (common != ALL_LANES) {
        run_meeting(warp, in, lanes);
        return;
    }
    int32_t sources[WARP_SIZE];
    uint32_t values[WARP_SIZE], *result = narrow(warp, in->operands);
    Lanes valid = find_sources(warp, in, sources);
    memcpy(values, narrow(warp, &in->operands[in->result_count]), sizeof values);
    EACH_LANE_AT_ONCE (lane)
        result[lane] = values[sources[lane]];
    if (in->result_count == 2)
        *predicate(warp, &in->operands[1]) = valid;
    block_tell(warp->block, (Event){EVENT_MEETING, warp, in, lanes});
}

/* A second result is a predicate. */
static bool prepare_results(Instruction *in)
{
    unsigned count = in->group_sizes[0];
    return (count == 1 || (count == 2 && in->operands[1].width == WIDTH_PREDICATE)) &&
           (count == 2 || in->variant != ELECT) &&
           (in->variant > INDEX || in->operands->width == WIDTH_NARROW);
}

static HANDLER(run_active_mask)
{
    warp_write_all(warp, in->operands, lanes, lanes);
}

#define SHUFFLE(mode, variant)                                                                     \
    {                                                                                              \
        "shfl.sync." mode, "b32", "Daaaa", NULL, run_shuffle, variant, prepare_results             \
    }
#define VOTE(mode, variant)                                                                        \
    {                                                                                              \
        "vote.sync." mode, "pred b32 b64", "dpa", NULL, run_meeting, variant                       \
    }
#define MATCH(mode, variant)                                                                       \
    {                                                                                              \
        "match.sync." mode, "b32 b64", "Daa", NULL, run_meeting, variant, prepare_results          \
    }
#define REDUCE(name, types, scalar, variant)                                                       \
    {                                                                                              \
        "redux.sync." name, types, "daa", scalar, run_meeting, variant                             \
    }

const InstructionRow MEETING_ROWS[] = {
    SHUFFLE("up", UP),
    SHUFFLE("down", DOWN),
    SHUFFLE("bfly", BUTTERFLY),
    SHUFFLE("idx", INDEX),
    VOTE("all", VOTE_ALL),
    VOTE("any", VOTE_ANY),
    VOTE("uni", VOTE_SAME),
    VOTE("ballot", BALLOT),
    MATCH("any", MATCH_ANY),
    MATCH("all", MATCH_ALL),
    REDUCE("add", "u32 s32", integer_add, 0),
    REDUCE("min", "u32 s32", integer_extreme, 0),
    REDUCE("max", "u32 s32", integer_extreme, 1),
    REDUCE("and", "b32", integer_and, 0),
    REDUCE("or", "b32", integer_or, 0),
    REDUCE("xor", "b32", integer_xor, 0),
    {"elect.sync", "", "Da", NULL, run_meeting, ELECT, prepare_results},
    {"bar.warp.sync", "", "a", NULL, run_meeting, SYNC},
    {"activemask", "b32 b64", "d", .run = run_active_mask},
    {0},
};

static bool has_mask(const Instruction *in)
{
    return (uintptr_t)in->row - (uintptr_t)MEETING_ROWS < sizeof MEETING_ROWS;
}
