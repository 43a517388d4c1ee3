/* Asynchronous copies to shared memory, and the barriers in shared memory that can wait for them.
 *
 * A copy takes as long as it may: its destination holds NaNs from when it is issued until its
 * thread waits for it. The checkers are told of a write at both times, since it could happen at
 * either. */
#include "platforms/sim/instructions/rows.h"
#include "platforms/sim/instructions/waits.h"
#include "platforms/sim/run/access.h"

enum { MAX_COPY_BYTES = 16, POISON_BYTE = 0xff };

typedef struct {
    const Instruction *in;
    Lanes lanes; /* whose part is not done yet */
    unsigned bytes;
    Values destinations;
    uint32_t groups[WARP_SIZE];
    char data[WARP_SIZE * MAX_COPY_BYTES];
} Copy;

typedef struct AsyncCopies {
    GQueue pending;                /* Copy, oldest first */
    uint32_t committed[WARP_SIZE]; /* the number of the group that each lane is adding to */
} AsyncCopies;

static AsyncCopies *copies_of(Warp *warp)
{
    return warp->copies ? warp->copies : (warp->copies = g_new0(AsyncCopies, 1));
}

void async_forget(Warp *warp)
{
    if (warp->copies)
        g_queue_clear_full(&warp->copies->pending, g_free);
    g_clear_pointer(&warp->copies, g_free);
}

/* A fourth operand is how many bytes to read, or a predicate that says to read none. The rest are
 * zeros. A last one of 64 bits is a hint for the cache. */
static void read_source(Warp *warp, const Instruction *in, Copy *copy)
{
    const Operand *fourth = &in->operands[3];
    Values sources, sizes;
    access_addresses(warp, &in->operands[1], SPACE_GLOBAL, sources);
    bool is_limited = in->operand_count > 3 + (instruction_choice(in, "L2::cache_hint") == 0);
    warp_read(warp, is_limited ? fourth : &in->operands[2], sizes);
    if (is_limited && fourth->width == WIDTH_PREDICATE)
        EACH_LANE (lane)
            sizes[lane] = sizes[lane] ? 0 : copy->bytes;
    for (Lanes rest = copy->lanes, group = 0; rest; rest &= ~group) {
        uint64_t size = sizes[lowest_lane(rest)];
        group = 0;
        EACH_LANE_IN (lane, rest)
            group |= sizes[lane] == size ? lane_bit(lane) : 0;
        if (size > copy->bytes)
            finding_report(site_of(warp, in, lowest_lane(rest)),
                           "cp.async is told to read %u bytes for a copy of %u", (unsigned)size,
                           copy->bytes);
        char *memory[WARP_SIZE];
        Access access;
        access_begin(&access, warp, in, group, (unsigned)size, ACCESS_PLAIN);
        access.alignment = copy->bytes;
        if (size)
            access_locate(&access, sources, memory);
        EACH_LANE_IN (lane, size ? group : 0)
            memcpy(copy->data + (size_t)lane * copy->bytes, memory[lane], size);
    }
}

static HANDLER(run_copy)
{
    unsigned bytes = *narrow(warp, &in->operands[2]);
    if (bytes != 4 && bytes != 8 && bytes != MAX_COPY_BYTES)
        finding_report(site_of(warp, in, lowest_lane(lanes)), "cp.async copies 4, 8 or 16 bytes");
    AsyncCopies *copies = copies_of(warp);
    Copy *copy = g_new0(Copy, 1);
    g_queue_push_tail(&copies->pending, copy);
    copy->in = in;
    copy->lanes = lanes;
    copy->bytes = bytes;
    memcpy(copy->groups, copies->committed, sizeof copy->groups);
    access_addresses(warp, in->operands, SPACE_SHARED, copy->destinations);
    read_source(warp, in, copy);

    /* Threads may copy the same bytes to one place, and the first may have finished already. */
    char meanwhile[sizeof copy->data];
    memset(meanwhile, POISON_BYTE, sizeof meanwhile);
    EACH_LANE_IN (lane, lanes) {
        const char *data = copy->data + (size_t)lane * bytes;
        const char *there = access_peek(warp, copy->destinations[lane], bytes);
        if (there && memcmp(there, data, bytes) == 0)
            memcpy(meanwhile + (size_t)lane * bytes, data, bytes);
    }
    Access access;
    access_begin(&access, warp, in, lanes, bytes, ACCESS_PLAIN);
    access_write(&access, copy->destinations, meanwhile);
}

static HANDLER(run_commit)
{
    AsyncCopies *copies = copies_of(warp);
    EACH_LANE_IN (lane, lanes)
        copies->committed[lane]++;
}

/* Finishes all copies of the lanes but those of their `kept` newest groups; -1 keeps not even those
 * that have yet to be committed. */
static void finish_copies(Warp *warp, Lanes lanes, int64_t kept)
{
    AsyncCopies *copies = copies_of(warp);
    for (GList *link = copies->pending.head, *next; link; link = next) {
        next = link->next;
        Copy *copy = link->data;
        Lanes due = 0;
        EACH_LANE_IN (lane, lanes & copy->lanes)
            due |= copies->committed[lane] - copy->groups[lane] > kept ? lane_bit(lane) : 0;
        if (!due)
            continue;
        Access access;
        access_begin(&access, warp, copy->in, due, copy->bytes, ACCESS_PLAIN);
        access.is_completion = true;
        access_write(&access, copy->destinations, copy->data);
        if (!(copy->lanes &= ~due)) {
            g_queue_delete_link(&copies->pending, link);
            g_free(copy);
        }
    }
}

static HANDLER(run_wait)
{
    finish_copies(warp, lanes, in->operand_count ? (int64_t)*narrow(warp, in->operands) : -1);
}

/* The 64 bits of an mbarrier, whose layout PTX leaves open. An arrival returns a copy as its token.
 */
typedef struct {
    uint32_t pending;
    uint32_t expected : 31, phase : 1;
} MemoryBarrier;
G_STATIC_ASSERT(sizeof(MemoryBarrier) == sizeof(uint64_t));

enum { INIT, ARRIVE, DROP, TEST, TEST_PARITY, AFTER_COPIES, ARRIVE_AFTER_COPIES };

/* Returns the instruction's result. */
static uint64_t update_barrier(MemoryBarrier *barrier, int kind, uint64_t operand)
{
    uint64_t token = 0;
    memcpy(&token, barrier, sizeof token);
    MemoryBarrier earlier;
    memcpy(&earlier, &operand, sizeof earlier);
    if (kind == TEST || kind == TEST_PARITY)
        return barrier->phase != (kind == TEST ? earlier.phase : operand % 2);
    if (kind == INIT)
        *barrier = (MemoryBarrier){(uint32_t)operand, (uint32_t)operand};
    if (kind == INIT || kind == AFTER_COPIES)
        return 0;
    barrier->expected -= kind == DROP ? (uint32_t)operand : 0;
    if (!(barrier->pending -= (uint32_t)operand))
        *barrier = (MemoryBarrier){barrier->expected, barrier->expected, !barrier->phase};
    return token;
}

static HANDLER(run_memory_barrier)
{
    int kind = in->variant;
    bool is_test = kind == TEST || kind == TEST_PARITY;
    const Operand *address = &in->operands[in->result_count];
    Values addresses, values;
    access_addresses(warp, address, in->space, addresses);
    bool has_operand = in->operand_count > in->result_count + 1;
    if (has_operand)
        warp_read(warp, address + 1, values);
    if (kind >= AFTER_COPIES)
        finish_copies(warp, lanes, -1);

    char *memory[WARP_SIZE];
    Access access;
    access_begin(&access, warp, in, lanes, sizeof(MemoryBarrier),
                 kind == INIT ? ACCESS_PLAIN : ACCESS_ATOMIC);
    if (kind != INIT)
        access_locate(&access, addresses, memory);
    access.is_write = true;
    if (!is_test)
        access_locate(&access, addresses, memory);
    Lanes passed = 0;
    EACH_LANE_IN (lane, lanes) {
        values[lane] =
            update_barrier((MemoryBarrier *)memory[lane], kind, has_operand ? values[lane] : 1);
        passed |= is_test && values[lane] ? lane_bit(lane) : 0;
    }
    if (in->result_count)
        warp_write(warp, in->operands, lanes, values);
    if (kind != INIT)
        block_tell(warp->block, (Event){is_test ? EVENT_ACQUIRE : EVENT_RELEASE, warp, in,
                                        is_test ? passed : lanes});
    if (is_test && passed != lanes)
        warp_poll(warp, in, lanes, addresses[lowest_lane(lanes)]);
}

static HANDLER(run_invalidate)
{
}

#define WORDS "b64 shared shared::cta cta cluster "
#define MEMORY_BARRIER(name, words, shape, variant)                                                \
    {                                                                                              \
        name, WORDS words, shape, NULL, run_memory_barrier, variant                                \
    }

const InstructionRow ASYNC_ROWS[] = {
    {"cp.async.global", "ca cg shared shared::cta" CACHE_WORDS, "aaa?ss", .run = run_copy},
    {"cp.async.commit_group", "", "", .run = run_commit},
    {"cp.async.wait_group", "", "a", .run = run_wait},
    {"cp.async.wait_all", "", "", .run = run_wait},
    MEMORY_BARRIER("cp.async.mbarrier.arrive", "", "a", AFTER_COPIES),
    MEMORY_BARRIER("cp.async.mbarrier.arrive.noinc", "", "a", ARRIVE_AFTER_COPIES),
    MEMORY_BARRIER("mbarrier.init", "", "as", INIT),
    MEMORY_BARRIER("mbarrier.arrive", "release noComplete", "da?s", ARRIVE),
    MEMORY_BARRIER("mbarrier.arrive_drop", "release noComplete", "da?s", DROP),
    MEMORY_BARRIER("mbarrier.test_wait", "acquire", "das", TEST),
    MEMORY_BARRIER("mbarrier.test_wait.parity", "acquire", "das", TEST_PARITY),
    MEMORY_BARRIER("mbarrier.try_wait", "acquire", "das?s", TEST),
    MEMORY_BARRIER("mbarrier.try_wait.parity", "acquire", "das?s", TEST_PARITY),
    {"mbarrier.inval", WORDS, "a", .run = run_invalidate},
    {0},
};
