/* The blocks of a launch, one at a time, in an order that the seed chooses. */
#pragma once

#include "platforms/sim/run/state.h"

/* Why a device would refuse the launch, or NULL. */
char *grid_refusal(CordonSimIndex grid, CordonSimIndex block, size_t shared_bytes,
                   size_t allowed_shared_bytes);

/* Makes the latest kernel of cordon_sim_prepare the one that grid_run runs. */
void grid_take_prepared(void);
void grid_run(CordonSimIndex grid, CordonSimIndex block, size_t shared_bytes);

/* Whether a kernel may touch an address that is in no region. */
bool grid_may_touch(const void *address);

/* Frees the blocks, which a finding may have left in any state. */
void grid_forget(void);
