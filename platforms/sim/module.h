/* What the files of a simulator module offer each other. The same sources build `cudasim` and
 * `hipsim`, which differ in SIM_WARP_SIZE. */
#pragma once

#include "platforms/platform.h"

enum { SIM_MAX_THREADS = 1024, SIM_MAX_SHARED_BYTES = 227 * 1024 };

extern const Toolchain sim_toolchain;

typedef void (*SimKernel)(void **arguments);

/* Runs every thread of a launch on the calling one. */
bool sim_run_grid(SimKernel kernel, const KernelLaunch *launch, Result *result);
