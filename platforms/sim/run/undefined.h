/* A shuffle that reads a lane which is not taking part gets an undefined value. Correct reductions
 * do that all the time and drop the value, so it is a finding only if it changes a tensor. To learn
 * that, the process forks at each such shuffle, and the copy goes on with a different value. */
#pragma once

#include "platforms/sim/run/state.h"

/* What the running thread receives from the shuffle at `pc`. */
uint64_t undefined_value(const void *pc, unsigned source_lane);

/* The work has ended, well or not. A copy exits here; the original may set a finding. */
bool undefined_judge(bool has_passed, Result *result);
