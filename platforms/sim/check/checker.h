/* A checker looks for one kind of bug. Each block has its own state for it, and tells it of every
 * access to memory and of everything that orders threads. It reports with run/finding.h. To add
 * one, write a file here and list it in run/block.c. */
#pragma once

#include "platforms/sim/run/region.h"

typedef enum {
    ACCESS_PLAIN,
    ACCESS_VOLATILE,
    ACCESS_ATOMIC,
    ACCESS_COMPARE, /* atomicCAS, whose loops begin with a plain read */
} AccessKind;

/* What some lanes of a warp do to one region. It is in bounds and aligned. A write is yet to be
 * made. */
typedef struct {
    Warp *warp;
    const Instruction *in;
    Lanes lanes;
    unsigned bytes, alignment; /* for each lane */
    AccessKind kind;
    bool is_write;
    bool
        is_completion; /* of an asynchronous write, of which the checkers were told when it began */
    const char *values; /* that each lane of the warp writes; NULL where they are not known yet */

    Region *region;
    char *memory;       /* of the region, or of this block's copy of a shared array */
    bool is_contiguous; /* all lanes are known to take part, each right after the one before */
    /* A lane's offset in the region is the sum of these. The origin is 0 in shared memory. */
    size_t origin;
    _Alignas(64) int32_t offsets[WARP_SIZE];
} Access;

typedef enum {
    EVENT_START,   /* a new block */
    EVENT_MEETING, /* the lanes have met, as in a shuffle or __syncwarp */
    EVENT_ARRIVAL, /* the lanes wait at a __syncthreads */
    EVENT_BARRIER, /* a barrier lets its warps go */
    EVENT_RELEASE, /* what the lanes have done so far is visible to whoever acquires later */
    EVENT_ACQUIRE,
    EVENT_RETURN, /* the lanes execute a `return` statement */
    EVENT_EXIT,
} EventKind;

typedef struct {
    EventKind kind;
    Warp *warp; /* NULL for a start or a barrier */
    const Instruction *in;
    Lanes lanes;
    uint32_t arrived, released; /* of a barrier: sets of warps */
} Event;

struct Block;
typedef void AccessHook(void *state, const Access *access);

/* Any member may be NULL. */
typedef struct {
    /* Makes the state for a block, or returns NULL if its kernel gives nothing to check. */
    void *(*watch)(struct Block *block);
    void (*free)(void *state);
    AccessHook *on_global, *on_shared;
    void (*on_event)(void *state, const Event *event);
} Checker;

extern const Checker barrier_checker, race_checker, unwritten_checker;

/* Libraries such as CUB read past the end of their data on purpose, and drop what they get. */
bool unwritten_is_excused(const Access *access);
