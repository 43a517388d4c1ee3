/* What the checkers of races in shared and in global memory have in common: which accesses may meet
 * without any order, and how a race is told. */
#pragma once

#include "platforms/sim/check/order.h"

/* One of the two accesses of a race. Its strings last until the work ends. */
typedef struct {
    AccessKind kind;
    bool is_write;
    const char *place; /* the user's innermost line */
    const char *from;  /* the outermost one, if that is another; or NULL */
    const char *who;   /* "thread (1, 0, 0) of block (2, 0, 0)" */
} RaceSide;

/* How far apart the two sides are. */
typedef enum { SAME_WARP, SAME_BLOCK, SAME_CLUSTER, SAME_GRID, SAME_DEVICE } Distance;

static inline bool race_is_allowed(AccessKind earlier, bool was_write, AccessKind kind,
                                   bool is_write, bool is_same_block)
{
    if (!is_write && (!was_write || earlier == ACCESS_AGREED))
        return true;
    if (access_is_strong(earlier) && access_is_strong(kind))
        return is_same_block || (earlier != ACCESS_BLOCK_ATOMIC && kind != ACCESS_BLOCK_ATOMIC);
    return (earlier == ACCESS_COMPARE && !is_write) || (kind == ACCESS_COMPARE && !was_write);
}

/* A write that races is harmless if it changes nothing. */
bool race_changes_nothing(const Access *access, unsigned lane);

/* A stamp's kind and lines. The caller says who made the access. */
RaceSide race_side(Run *run, Stamp stamp, bool is_write);

/* What would have ordered the two sides. */
const char *race_remedy(const Access *access, const RaceSide *earlier, Distance distance);

/* "a bulk copy's read at f.cu:3 by thread (0, 0, 0)" */
const char *race_describe(Run *run, const RaceSide *side);

/* Stops the work with a race between one lane's access and an earlier one. */
_Noreturn void race_report(const Access *access, unsigned lane, const RaceSide *earlier,
                           const char *missing);

/* Adds the two sides to the result, for the picture on the HTML page. */
void race_draw(Run *run, const char *element, const RaceSide *earlier, const RaceSide *later,
               const char *missing);
