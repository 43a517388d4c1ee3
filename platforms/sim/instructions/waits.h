/* What a block needs of the instructions that make lanes wait. */
#pragma once

#include "platforms/sim/run/finding.h"

/* meeting.c */

/* Lets each group go on whose lanes have all arrived or ended. */
void meeting_settle(Warp *warp);
_Noreturn void meeting_report_deadlock(Warp *warp);

/* For an instruction that the whole warp must execute together. If this returns false, the lanes
 * wait for the others, and the handler is called again with all of them. */
bool meeting_converge(Warp *warp, const Instruction *in, Lanes lanes);

/* barrier.c */

void barrier_note_exit(Warp *warp);
_Noreturn void barrier_report_deadlock(Warp *warp);

/* In a deadlock many warps wait. The wait that is earliest here is the likeliest to be its cause.
 */
typedef enum { WAIT_FOR_BYTES = 1, WAIT_FOR_ARRIVALS, WAIT_FOR_WARPS } WaitKind;

/* Counts a wait that has failed. Returns whether so many have, with nothing else going on in the
 * cluster, that none ever will succeed. */
bool wait_is_hopeless(const Warp *warp, WaitKind kind);

/* mbarrier.c */

/* Checks the mbarrier that an asynchronous copy is to complete on. */
Phased mbarrier_find(Site site, uint64_t address);
void mbarrier_complete(Site site, uint64_t address, Phased barrier, size_t bytes);

/* async.c */

void async_finish_copies(Warp *warp, Lanes lanes);
/* Drops the copies that were never waited for. */
void async_forget(Warp *warp);
