/* Ends a launch because of something that a thread has done, and says where. */
#pragma once

#include "platforms/sim/run/block.h"

/* One thread at one instruction. */
typedef struct {
    const Warp *warp;
    const Frame *frame;
    const Instruction *in;
    unsigned lane;
} Site;

/* For an instruction of the running frame. */
static inline Site site_of(const Warp *warp, const Instruction *in, unsigned lane)
{
    return (Site){warp, warp->frame, in, lane};
}

static inline Run *run_of(const Warp *warp)
{
    return warp->block->grid->run;
}

/* Each string that these give lasts until the work ends. */

/* "file:line: the text; kernel k, block (0, 0, 0), thread (1, 0, 0), called from file:line" */
const char *finding_text(Site site, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* The user's innermost "file:line", or the launch's if there is none. */
const char *finding_place(Site site);
/* "thread (1, 0, 0)", and unless `block` is NULL, " of block (2, 0, 0)". */
const char *finding_who(const Grid *grid, unsigned rank, const CordonSimIndex *block);
/* " of block (2, 0, 0)" for an access to another block's shared memory, and else "". */
const char *finding_owner(const Access *access);

/* Stops the work with a fault: a postponed one if there is one, and else this. */
_Noreturn void finding_report(Site site, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Stops the work if a fault has been postponed. */
void finding_flush(Grid *grid);
/* Stops the work with a skip. */
_Noreturn void finding_skip(Site site, const char *construct);
/* Stops the work with its result as it stands. */
_Noreturn void finding_stop(Grid *grid);
