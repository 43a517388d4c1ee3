/* A warp executes each instruction for all of its active lanes at once. When lanes part, it keeps a
 * path for each group and always runs the one that is earliest in the code, so they join again
 * where their paths meet. Lanes that wait, at a barrier or in a loop, let the others pass. */
#pragma once

#include "platforms/sim/ptx/kernel.h"

#include <string.h>

enum { MAX_STACK_BYTES = 512 * 1024, POLL_SLOTS = 8 };

/* The loops over lanes in such a function are compiled for several instruction sets, of which the
 * loader picks the best that the processor has. Its address is therefore not one that can be
 * compared. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_ADDRESS__) && __GNUC__ >= 12
#define VECTORISED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define VECTORISED
#endif
#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* A result may be the same register as a source, but never overlaps it in any other way. */
#ifdef __clang__
#define EACH_LANE_AT_ONCE(lane) EACH_LANE (lane)
#else
#define EACH_LANE_AT_ONCE(lane) _Pragma("GCC ivdep") EACH_LANE (lane)
#endif

/* One call of a function, by the lanes that made it together. */
typedef struct Frame {
    const Function *function;
    char *registers;
    uint32_t stack_start, stack_end; /* its part of each lane's stack */
    unsigned depth;
    Lanes lanes; /* that have not left it */
    struct Frame *caller;
    const Instruction *call; /* in the caller */
} Frame;

/* Some lanes and where they are. */
typedef struct {
    const Instruction *at;
    Frame *frame;
    Lanes lanes;
} Path;

/* How far a warp has got with Hopper's asynchronous work. It starts as zeros. */
typedef struct {
    uint32_t bulk_groups, wgmma_groups;     /* that it has committed */
    uint32_t finished_groups, wgmma_fences; /* of wgmma */
    uint32_t wgmma_arrivals, wgmma_count;   /* that it has come to, and done */
    bool has_waited;                        /* for a wgmma, since the last wgmma.fence */
    Lanes bulk_issuers;                     /* that have copies in their bulk groups */
    Lanes cluster_arrivals,
        cluster_waiters;    /* at this phase of the barrier; that are yet to wait */
    struct Origin *origins; /* see check/accumulator.c */
} WarpQueues;

struct Warp {
    char *bases[2]; /* the running frame's registers, and the kernel's constants */
    Frame *frame;
    Lanes active;     /* the running path's lanes, before any guard */
    bool must_switch; /* an instruction has changed which lanes can run */
    Lanes alive, blocked, yielded, carry;
    struct Block *block;
    unsigned index;

    unsigned path_count, waiter_count;
    Lanes meeting, at_barrier; /* the two kinds of blocked lanes */
    unsigned barrier;          /* the number of the one that they wait at */
    unsigned polls, repeated_polls;
    uint64_t polled[POLL_SLOTS];
    Frame root;
    GPtrArray *frames; /* the others */
    char *stack;       /* one lane's after another */
    size_t stack_bytes;
    struct AsyncCopies *copies; /* see instructions/async.c */
    WarpQueues queues;

    Path paths[WARP_SIZE];   /* all but the running one; blocked lanes are past their instruction */
    Path waiters[WARP_SIZE]; /* the instructions that lanes are blocked by */
};

/* Runs until every lane has ended, is blocked or has yielded. */
void warp_run(Warp *warp);

static inline void warp_use_frame(Warp *warp, Frame *frame)
{
    warp->frame = frame;
    warp->bases[0] = frame->registers;
}

/* These are for some of the active lanes. */
void warp_send(Warp *warp, Lanes lanes, const Instruction *to, Frame *frame);
void warp_exit(Warp *warp, const Instruction *in, Lanes lanes);
void warp_block(Warp *warp, const Instruction *in, Lanes lanes);
void warp_yield(Warp *warp, Lanes lanes);
/* The lanes let others run, and then execute the instruction again. */
void warp_retry(Warp *warp, const Instruction *in, Lanes lanes);
/* The lanes have read memory in a way that a loop may be waiting on. A sleep gives
 * SHARED_WINDOW, which is no array's address. */
void warp_poll(Warp *warp, const Instruction *in, Lanes lanes, uint64_t address);

void warp_unblock(Warp *warp, Lanes lanes);

/* Starts a call from the running frame. */
Frame *warp_push_frame(Warp *warp, const Instruction *call, const Function *function, Lanes lanes);
/* The frame is freed when its last lane has left. */
void warp_leave_frame(Warp *warp, Frame *frame, Lanes lanes);
void warp_reserve_stack(Warp *warp, size_t bytes);

/* Operands, for a handler that knows their width. */

ALWAYS_INLINE uint32_t *narrow(const Warp *warp, const Operand *operand)
{
    return (uint32_t *)(warp->bases[operand->is_constant] + operand->at);
}

ALWAYS_INLINE uint64_t *wide(const Warp *warp, const Operand *operand)
{
    return (uint64_t *)(warp->bases[operand->is_constant] + (operand->at + WIDE_AT));
}

ALWAYS_INLINE Lanes *predicate(const Warp *warp, const Operand *operand)
{
    return (Lanes *)(warp->bases[operand->is_constant] + (operand->at + PREDICATE_AT));
}

ALWAYS_INLINE Lanes read_predicate(const Warp *warp, const Operand *operand)
{
    return *predicate(warp, operand) ^ (operand->is_negated ? ALL_LANES : 0);
}

ALWAYS_INLINE void write_predicate(const Warp *warp, const Operand *operand, Lanes lanes,
                                   Lanes value)
{
    *predicate(warp, operand) ^= (*predicate(warp, operand) ^ value) & lanes;
}

/* Operands of any width. A predicate is 0 or 1, and `_` reads as 0 and ignores what is written. */
typedef uint64_t Values[WARP_SIZE];
void warp_read(const Warp *warp, const Operand *operand, Values values);
void warp_write(const Warp *warp, const Operand *operand, Lanes lanes, const Values values);
void warp_write_all(const Warp *warp, const Operand *operand, Lanes lanes, uint64_t value);

/* A table, since compilers vectorise a load from it more readily than a shift by the lane. */
extern const Lanes LANE_BITS[WARP_SIZE];
