/* Happens-before within one launch, after the PTX memory model. The race checkers stamp each
 * access, and later ask here whether a stamp is ordered before a thread. The answer follows from
 * barriers, fences, flags and waits alone, and not from the order in which the simulator ran the
 * threads.
 *
 * Lanes of one warp are told apart. Towards other warps, a warp acts as one: when any of its lanes
 * releases or acquires, all do. */
#pragma once

#include "platforms/sim/check/vector_clock.h"
#include "platforms/sim/run/finding.h"

/* An access. From the top: whether it is asynchronous; a block's rank in the cluster; the cluster's
 * time, which ticks when threads synchronise; the thread's rank; the rest of the access's kind; and
 * its place. A bare time is later than the synchronous stamps of rank 0 from before its tick.
 *
 * ACCESS_SIGNALLED has its mbarrier's block and number in place of the thread's. */
typedef uint64_t Stamp;
enum { KIND_SHIFT = 16, RANK_SHIFT = 19, TIME_SHIFT = 29, MEMBER_SHIFT = 59 };
#define TICK ((Stamp)1 << TIME_SHIFT)
#define ASYNC_BIT ((Stamp)1 << 63)
#define MEMBER_BITS ((Stamp)(MAX_CLUSTER_BLOCKS - 1) << MEMBER_SHIFT)
#define RANK_BITS ((Stamp)(MAX_THREADS - 1) << RANK_SHIFT)
#define WARP_BITS ((Stamp)(MAX_THREADS - WARP_SIZE) << RANK_SHIFT)

static inline uint32_t stamp_time(Stamp stamp)
{
    return (stamp & ~(ASYNC_BIT | MEMBER_BITS)) >> TIME_SHIFT;
}

static inline unsigned stamp_rank(Stamp stamp)
{
    return (stamp & RANK_BITS) >> RANK_SHIFT;
}

static inline unsigned stamp_member(Stamp stamp)
{
    return (stamp & MEMBER_BITS) >> MEMBER_SHIFT;
}

static inline uint32_t stamp_place(Stamp stamp)
{
    return stamp % (1 << KIND_SHIFT);
}

/* A place that is too great for its bits becomes the one that has no line. */
static inline Stamp stamp_of_place(uint32_t place)
{
    return place >> KIND_SHIFT ? 0 : place;
}

static inline AccessKind stamp_kind(Stamp stamp)
{
    return (stamp >> KIND_SHIFT) % ACCESS_COPYING + (stamp & ASYNC_BIT ? ACCESS_COPYING : 0);
}

static inline Stamp stamp_with_kind(Stamp stamp, AccessKind kind)
{
    return (stamp & ~(ASYNC_BIT | (Stamp)(ACCESS_COPYING - 1) << KIND_SHIFT)) |
           (Stamp)(kind % ACCESS_COPYING) << KIND_SHIFT | (kind >= ACCESS_COPYING ? ASYNC_BIT : 0);
}

/* Sets of accesses that a warp has learnt of. Each has a time for each warp of the grid, and for
 * each thing that works asynchronously. */
typedef enum {
    KNOWN,     /* those that are ordered before the warp */
    PUBLISHED, /* those that a fence has made visible to the whole device */
    PROXIED,   /* those that a proxy fence has made visible to bulk copies and wgmma */
    OBSERVED,  /* those that the warp will know after its next fence */
    /* Those that are ordered before it if they are loads. A load has its value by the next barrier,
     * so a flag after that needs no fence. CUB's selections in place count on this. */
    LOADED,
    CLOCK_COUNT,
} ClockName;

typedef struct {
    VectorClock *clocks[CLOCK_COUNT];
} Knowledge;

enum { QUEUE_COUNT = 3, REMEMBERED_GROUPS = 16 };

typedef struct {
    Stamp synced_at; /* all lanes */
    Stamp fenced_at;
    Stamp taught_at; /* when it last came to have something that a flag can pass on */
    Knowledge knowledge;
    Stamp (*heard_at)[WARP_SIZE]; /* [a][b]: what b did before this is visible to a; or NULL */
    VectorClock *(*groups)[REMEMBERED_GROUPS]; /* by queue, what each group completes; or NULL */
} WarpOrder;

/* The newest copy that completes on one mbarrier. */
typedef struct {
    unsigned member, rank;
} Issuer;

typedef struct Order {
    Block *block;
    struct Order *leader; /* the first block's, which keeps the cluster's time */
    Stamp time, next_time;
    Stamp born_at, synced_at;
    bool has_knowledge;  /* some warp's is not empty */
    GHashTable *signals; /* what has been released at each place in its shared memory */
    GArray *issuers;     /* by the number of an mbarrier */
    WarpOrder warps[];
} Order;

/* The number of the access's mbarrier in its block. */
unsigned order_note_copy(const Access *access);

/* The stamp of an access by lane 0, or by its issuer. The member is left 0. */
ALWAYS_INLINE Stamp order_stamp(const Access *access)
{
    Order *leader = access->warp->block->order->leader;
    leader->next_time = leader->time + TICK;
    unsigned rank = G_UNLIKELY(access->kind == ACCESS_SIGNALLED)
                        ? order_note_copy(access)
                        : access->warp->index * WARP_SIZE + access_thread(access, 0);
    return stamp_with_kind(
        leader->time | (Stamp)rank << RANK_SHIFT | stamp_of_place(access->in->place), access->kind);
}

/* Whether a set has an access of the block with this serial number. The stamp has no member. */
bool order_includes(const VectorClock *clock, uint64_t serial, Stamp earlier);

/* Whether such an access happens before what a lane does now. */
static inline bool order_precedes(uint64_t serial, Stamp earlier, const Warp *warp, unsigned lane)
{
    const Order *order = warp->block->order;
    const WarpOrder *own = &order->warps[warp->index];
    unsigned rank = stamp_rank(earlier);
    if (serial == warp->block->serial && !(earlier & ASYNC_BIT)) {
        if (earlier < order->synced_at)
            return true;
        if (rank / WARP_SIZE == warp->index &&
            (rank % WARP_SIZE == lane || earlier < own->synced_at ||
             (own->heard_at && earlier < own->heard_at[lane][rank % WARP_SIZE])))
            return true;
    }
    return own->knowledge.clocks[KNOWN] &&
           order_includes(own->knowledge.clocks[KNOWN], serial, earlier);
}

/* The same for a load from global memory. */
static inline bool order_has_loaded(uint64_t serial, Stamp earlier, const Warp *warp)
{
    return order_includes(warp->block->order->warps[warp->index].knowledge.clocks[LOADED], serial,
                          earlier);
}

/* Lets a volatile or atomic access, once it has been checked, acquire or release. */
void order_note_strong(const Access *access);

/* Whether a strong read tells its thread anything. That of a reduction does not. */
static inline bool order_observes(const Access *access)
{
    return !access->is_write && !(access->in->flags & FLAG_UNUSED);
}
