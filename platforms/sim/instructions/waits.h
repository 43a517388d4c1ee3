/* What a block needs of the instructions that make lanes wait. */
#pragma once

#include "platforms/sim/run/warp.h"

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

/* async.c */

/* Drops the copies that were never waited for. */
void async_forget(Warp *warp);
