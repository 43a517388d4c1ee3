/* A shuffle from a lane that is not taking part gives an undefined value. Most reductions over part
 * of a warp do that and drop the value, so it is a bug only if a tensor depends on it. To find out,
 * a copy of the process goes on with another value, and the tensors of the two are compared. */
#pragma once

#include "platforms/sim/run/finding.h"

uint64_t shuffle_undefined_value(Site site, unsigned source_lane);

/* Called when the work ends. Returns whether it has still passed. A copy exits here. */
bool shuffle_judge(Run *run, bool has_passed);
