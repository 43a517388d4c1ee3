/* The accumulators of a wgmma must not be used before wgmma.wait_group, nor given to one without a
 * wgmma.fence after they have changed. Registers have no checker to tell of their use, so the few
 * instructions that touch these get a handler that checks first and then runs their own. */
#pragma once

#include "platforms/sim/ptx/decode.h"

/* For a kernel's own function, before its registers are allocated. */
void accumulator_watch(const Draft *draft);
