/* What the two halves of a simulator share: compile/ makes an image, and run/ runs it. The same
 * sources are built as cudasim and as hipsim. */
#pragma once

#include "platforms/platform.h"

#include <cordon/sim/abi.h>

enum { WARP_SIZE = CORDON_SIM_WARP_SIZE, IS_CUDA = WARP_SIZE == 32 };

extern const Toolchain sim_toolchain;

/* Skips a task. `gaps` holds "file:line: construct" for each thing that the simulator cannot run,
 * with the one that stopped the task first. Returns false. */
bool sim_skip(Result *result, const GPtrArray *gaps);

/* Adds to such a list, unless it has that construct already. */
void sim_add_gap(GPtrArray *gaps, const char *place, const char *construct);

/* Whether this module defines a function that host code may call. */
bool sim_exports(const char *name);

/* Makes those functions visible to the images that this process loads from now on. */
bool sim_publish(Result *result);
