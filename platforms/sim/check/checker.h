/* A checker looks for one kind of bug. Each block has its own state for it, and tells it of every
 * access to memory and of everything that orders threads. It reports with run/finding.h. To add
 * one, write a file here and list it in run/block.c. */
#pragma once

#include "platforms/sim/run/region.h"

typedef enum {
    ACCESS_PLAIN,
    ACCESS_COPIED, /* the write of a cp.async, once its thread has waited for it */
    ACCESS_AGREED, /* only checkers use this: a write of the value that was there already */
    /* These are strong in PTX's words: they may meet each other without a race. */
    ACCESS_VOLATILE,
    ACCESS_ATOMIC,
    ACCESS_BLOCK_ATOMIC, /* with the scope of one block */
    ACCESS_COMPARE,      /* atomicCAS, whose loops begin with a plain read */
    ACCESS_MBARRIER,
    /* These are asynchronous: they go on after their instruction, until something waits for them.
     */
    ACCESS_COPYING,    /* the write of a cp.async; a write of the kind ACCESS_COPIED ends it */
    ACCESS_SIGNALLED,  /* a bulk copy that completes on an mbarrier */
    ACCESS_BULK_READ,  /* the source of a bulk copy that completes with its group */
    ACCESS_BULK_WRITE, /* its destination */
    ACCESS_BULK_REDUCE,
    ACCESS_WGMMA,
} AccessKind;

struct Block;

/* An mbarrier, or anything else that has phases. `owner` is NULL for one that the grid shares. */
typedef struct {
    struct Block *owner;
    const void *key;
} Phased;

/* What some lanes of a warp do to one region. It is in bounds and aligned. A write is yet to be
 * made. */
typedef struct {
    Warp *warp;
    const Instruction *in;
    Lanes lanes;
    unsigned bytes, alignment; /* for each lane */
    AccessKind kind;
    bool is_write;
    const char *values; /* that each lane of the warp writes; NULL where they are not known yet */
    /* These are set only for asynchronous accesses in which one lane acts for all: that lane, and
     * for ACCESS_SIGNALLED its mbarrier. */
    unsigned issuer;
    Phased mbarrier;
    bool is_repeat; /* set only for ACCESS_WGMMA: another warp makes the same read for them both */

    Region *region;
    char *memory;        /* of the region, or of its owner's copy of a shared array */
    struct Block *owner; /* of shared memory, which may be another block of the cluster */
    bool is_contiguous;  /* all lanes are known to take part, each right after the one before */
    /* A lane's offset in the region is the sum of these. The origin is 0 in shared memory. */
    size_t origin;
    _Alignas(64) int32_t offsets[WARP_SIZE];
} Access;

static inline bool access_is_strong(AccessKind kind)
{
    return (kind >= ACCESS_VOLATILE && kind <= ACCESS_MBARRIER) || kind == ACCESS_BULK_REDUCE;
}

/* The lane whose thread is responsible for one lane's part of an access. */
static inline unsigned access_thread(const Access *access, unsigned lane)
{
    return access->kind > ACCESS_COPYING ? access->issuer : lane;
}

typedef enum {
    EVENT_START,   /* a new block */
    EVENT_END,     /* its last thread has ended, at `in` */
    EVENT_MEETING, /* the lanes have met, as in a shuffle or __syncwarp */
    EVENT_ARRIVAL, /* the lanes wait at a __syncthreads */
    EVENT_BARRIER, /* the barrier `phased` lets `warps` go */
    EVENT_RETURN,  /* the lanes execute a `return` statement */
    EVENT_EXIT,
    EVENT_FENCE,
    EVENT_PROXY_FENCE,
    /* At `phased`, the warp arrives, a phase completes, or the warp sees that one has. */
    EVENT_PHASE_ARRIVAL,
    EVENT_PHASE_END,
    EVENT_PHASE_WAIT,
    /* The warp's accesses of the kind `queue` so far become its group `number`; or the warp has
     * waited for that group of each of `warps`. */
    EVENT_COMMIT,
    EVENT_GROUP_WAIT,
} EventKind;
enum { EVENT_KIND_COUNT = EVENT_GROUP_WAIT + 1 };

typedef struct {
    EventKind kind;
    Warp *warp; /* NULL for a start or a barrier */
    const Instruction *in;
    Lanes lanes;
    uint32_t warps; /* a set */
    Phased phased;
    AccessKind queue;
    uint32_t number;
} Event;

typedef void AccessHook(void *state, const Access *access);

/* Any member may be NULL. */
typedef struct {
    /* Makes the state for a block, or returns NULL if its kernel gives nothing to check. */
    void *(*watch)(struct Block *block);
    void (*free)(void *state);
    /* The second gets the state of the block that owns the memory. */
    AccessHook *on_global, *on_shared;
    void (*on_event)(void *state, const Event *event);
    unsigned events; /* a bit for each kind that it is to be told of */
} Checker;

extern const Checker barrier_checker, global_race_checker, order_checker, shared_race_checker,
    unwritten_checker;

/* Libraries such as CUB read past the end of their data on purpose, and drop what they get. */
bool unwritten_is_excused(const Access *access);
