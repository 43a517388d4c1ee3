/* Shared memory. Each array has one address, and belongs to the block that is running. */
#pragma once

#include "platforms/sim/run/state.h"

void shared_begin_launch(size_t dynamic_bytes);
/* The image is about to be unloaded. */
void shared_forget(void);

/* Sets the block's contents aside while another runs, and puts them back. */
void shared_park(Block *block);
void shared_resume(Block *block);
