/* cp.async, with which each thread copies a few bytes to shared memory.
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
    Lanes idle = 0;
    EACH_LANE_IN (lane, lanes) {
        const char *there = access_peek(warp, copy->destinations[lane], bytes);
        if (there && memcmp(there, copy->data + (size_t)lane * bytes, bytes) == 0)
            idle |= lane_bit(lane);
    }
    char meanwhile[sizeof copy->data];
    memset(meanwhile, POISON_BYTE, sizeof meanwhile);
    Access access;
    access_begin(&access, warp, in, idle, bytes, ACCESS_COPIED);
    if (idle)
        access_write(&access, copy->destinations, copy->data);
    access_begin(&access, warp, in, lanes & ~idle, bytes, ACCESS_COPYING);
    if (access.lanes)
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
        access_begin(&access, warp, copy->in, due, copy->bytes, ACCESS_COPIED);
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

void async_finish_copies(Warp *warp, Lanes lanes)
{
    finish_copies(warp, lanes, -1);
}

const InstructionRow ASYNC_ROWS[] = {
    {"cp.async.global", "ca cg shared shared::cta" CACHE_WORDS, "aaa?ss", .run = run_copy},
    {"cp.async.commit_group", "", "", .run = run_commit},
    {"cp.async.wait_group", "", "a", .run = run_wait},
    {"cp.async.wait_all", "", "", .run = run_wait},
    {0},
};
