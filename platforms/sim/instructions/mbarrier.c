/* Barriers in shared memory, which count arrivals and the bytes of asynchronous copies. */
#include "platforms/sim/instructions/rows.h"
#include "platforms/sim/instructions/waits.h"
#include "platforms/sim/run/access.h"

enum { MAX_COUNT = (1 << 20) - 1 };

/* PTX leaves the layout open. An arrival returns a copy as its token. */
typedef struct {
    uint64_t pending : 20, expected : 20, phase : 1;
    int64_t bytes : 23; /* that are expected and have not come */
} MemoryBarrier;
G_STATIC_ASSERT(sizeof(MemoryBarrier) == sizeof(uint64_t));

/* A variant is a set of these. The operand is a count of bytes if either of the last two is there.
 */
enum { ARRIVES = 1, DROPS = 2, AFTER_COPIES = 4, EXPECTS = 8, COMPLETES = 16 };

/* One lane's use of an mbarrier. */
typedef struct {
    Site site;
    uint64_t address;
    Phased phased;
} Use;

static MemoryBarrier *barrier_of(const Use *use)
{
    return (MemoryBarrier *)use->phased.key;
}

static const char *name_of(const Use *use)
{
    return access_describe(use->site.warp, use->address);
}

static void tell(const Use *use, EventKind kind)
{
    Warp *warp = (Warp *)use->site.warp;
    block_tell(warp->block,
               (Event){kind, warp, use->site.in, lane_bit(use->site.lane), .phased = use->phased});
}

static void update(const Use *use, uint32_t arrivals, int64_t bytes)
{
    MemoryBarrier *barrier = barrier_of(use);
    bytes += barrier->bytes;
    if (arrivals > barrier->pending)
        finding_report(use->site,
                       "too many arrivals at the mbarrier %s: its phase has room for %u more of "
                       "%u, and waits for %" G_GINT64_FORMAT " bytes",
                       name_of(use), (unsigned)barrier->pending, (unsigned)barrier->expected,
                       bytes);
    if (ABS(bytes) > MAX_COUNT)
        finding_report(use->site, "the mbarrier %s cannot count %" G_GINT64_FORMAT " bytes",
                       name_of(use), bytes);
    use->site.warp->block->cluster->idle_polls = 0;
    barrier->bytes = bytes;
    barrier->pending -= arrivals;
    if (barrier->pending || barrier->bytes)
        return;
    *barrier = (MemoryBarrier){barrier->expected, barrier->expected, !barrier->phase};
    tell(use, EVENT_PHASE_END);
}

static void locate(Warp *warp, const Instruction *in, Lanes lanes, bool is_write, Values addresses,
                   char **memory)
{
    access_addresses(warp, &in->operands[in->result_count], in->space, addresses);
    EACH_LANE_IN (lane, lanes)
        if (addresses[lane] >> 32 != SHARED_WINDOW >> 32)
            finding_report(site_of(warp, in, lane), "an mbarrier must be in shared memory");
    Access access;
    access_begin(&access, warp, in, lanes, sizeof(MemoryBarrier), ACCESS_MBARRIER);
    access_locate(&access, addresses, memory);
    access.is_write = is_write;
    if (is_write)
        access_locate(&access, addresses, memory);
    finding_flush(warp->block->grid);
}

static Use use_of(Site site, uint64_t address, const char *memory)
{
    return (Use){site, address, {access_owner(site.warp, address), memory}};
}

Phased mbarrier_find(Site site, uint64_t address)
{
    Values addresses = {0};
    char *memory[WARP_SIZE];
    Access access;
    addresses[site.lane] = address;
    access_begin(&access, (Warp *)site.warp, site.in, lane_bit(site.lane), sizeof(MemoryBarrier),
                 ACCESS_MBARRIER);
    access_locate(&access, addresses, memory);
    finding_flush(site.warp->block->grid);
    return use_of(site, address, memory[site.lane]).phased;
}

void mbarrier_complete(Site site, uint64_t address, Phased barrier, size_t bytes)
{
    update(&(Use){site, address, barrier}, 0, -(int64_t)bytes);
}

static HANDLER(run_initialize)
{
    Values addresses, counts;
    MemoryBarrier barriers[WARP_SIZE];
    access_addresses(warp, in->operands, in->space, addresses);
    warp_read(warp, &in->operands[1], counts);
    EACH_LANE_IN (lane, lanes) {
        uint32_t count = (uint32_t)counts[lane];
        if (!count || count > MAX_COUNT)
            finding_report(site_of(warp, in, lane), "an mbarrier cannot count %u arrivals", count);
        barriers[lane] = (MemoryBarrier){count, count};
    }
    Access access;
    access_begin(&access, warp, in, lanes, sizeof *barriers, ACCESS_PLAIN);
    access_write(&access, addresses, barriers);
}

static HANDLER(run_update)
{
    const int kind = in->variant;
    Values addresses, values;
    char *memory[WARP_SIZE];
    bool has_operand = in->operand_count > in->result_count + 1;
    if (has_operand)
        warp_read(warp, &in->operands[in->result_count + 1], values);
    if (kind & AFTER_COPIES)
        async_finish_copies(warp, lanes);
    locate(warp, in, lanes, true, addresses, memory);
    const char *released_at = NULL;
    EACH_LANE_IN (lane, lanes) {
        Use use = use_of(site_of(warp, in, lane), addresses[lane], memory[lane]);
        uint32_t operand = has_operand ? (uint32_t)values[lane] : 1;
        uint32_t arrivals = !(kind & ARRIVES) ? 0 : kind & EXPECTS ? 1 : operand;
        if (kind & (ARRIVES | AFTER_COPIES) && memory[lane] != released_at)
            tell(&use, EVENT_PHASE_ARRIVAL);
        released_at = memory[lane];
        memcpy(&values[lane], memory[lane], sizeof(MemoryBarrier));
        barrier_of(&use)->expected -= kind & DROPS ? arrivals : 0;
        update(&use, arrivals, kind & EXPECTS ? operand : kind & COMPLETES ? -(int64_t)operand : 0);
    }
    if (in->result_count)
        warp_write(warp, in->operands, lanes, values);
}

/* Other warps may be stuck only because of a wrong count of bytes, so that is reported sooner. */
static void check_progress(const Use *use)
{
    const MemoryBarrier *barrier = barrier_of(use);
    if (!wait_is_hopeless(use->site.warp, barrier->pending ? WAIT_FOR_ARRIVALS : WAIT_FOR_BYTES))
        return;
    if (!barrier->pending)
        finding_report(
            use->site,
            "deadlock: the copies that complete on the mbarrier %s have brought %d bytes "
            "%s than expect_tx has announced",
            name_of(use), (int)ABS(barrier->bytes), barrier->bytes < 0 ? "more" : "fewer");
    finding_report(
        use->site,
        "deadlock: this waits for the phase with parity %d of the mbarrier %s, which has "
        "had %u of its %u arrivals and gets no more; check the parity and the count",
        (int)barrier->phase, name_of(use), (unsigned)(barrier->expected - barrier->pending),
        (unsigned)barrier->expected);
}

/* The variant says whether the operand is a parity, and not a token. */
static HANDLER(run_test)
{
    Values addresses, values;
    char *memory[WARP_SIZE];
    warp_read(warp, &in->operands[2], values);
    locate(warp, in, lanes, false, addresses, memory);
    const char *acquired_at = NULL;
    Lanes failed = 0;
    EACH_LANE_IN (lane, lanes) {
        MemoryBarrier token;
        memcpy(&token, &values[lane], sizeof token);
        values[lane] = ((MemoryBarrier *)memory[lane])->phase !=
                       (in->variant ? values[lane] % 2 : token.phase);
        failed |= values[lane] ? 0 : lane_bit(lane);
        if (!values[lane] || memory[lane] == acquired_at)
            continue;
        Use use = use_of(site_of(warp, in, lane), addresses[lane], acquired_at = memory[lane]);
        tell(&use, EVENT_PHASE_WAIT);
    }
    warp_write(warp, in->operands, lanes, values);
    if (!failed)
        return;
    unsigned lane = lowest_lane(failed);
    Use use = use_of(site_of(warp, in, lane), addresses[lane], memory[lane]);
    check_progress(&use);
    warp_yield(warp, warp->active);
}

#define WORDS "b64 cta cluster relaxed" SHARED_WORDS
#define UPDATE(name, shape, variant)                                                               \
    {                                                                                              \
        name, WORDS "release noComplete", shape, NULL, run_update, variant                         \
    }
#define TEST(name, shape)                                                                          \
    {name, WORDS "acquire", shape, NULL, run_test},                                                \
    {                                                                                              \
        name ".parity", WORDS "acquire", shape, NULL, run_test, true                               \
    }

const InstructionRow MBARRIER_ROWS[] = {
    {"mbarrier.init", WORDS, "as", .run = run_initialize},
    UPDATE("mbarrier.arrive", "da?s", ARRIVES),
    UPDATE("mbarrier.arrive.expect_tx", "das", ARRIVES | EXPECTS),
    UPDATE("mbarrier.arrive_drop", "da?s", ARRIVES | DROPS),
    UPDATE("mbarrier.arrive_drop.expect_tx", "das", ARRIVES | DROPS | EXPECTS),
    UPDATE("mbarrier.expect_tx", "as", EXPECTS),
    UPDATE("mbarrier.complete_tx", "as", COMPLETES),
    UPDATE("cp.async.mbarrier.arrive", "a", AFTER_COPIES),
    UPDATE("cp.async.mbarrier.arrive.noinc", "a", AFTER_COPIES | ARRIVES),
    TEST("mbarrier.test_wait", "das"),
    TEST("mbarrier.try_wait", "das?s"),
    {"mbarrier.inval", WORDS, "a", .run = run_nothing},
    {0},
};
