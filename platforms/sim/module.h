/* What the two halves of a simulator share: compile/ makes an image, and run/ runs it. */
#pragma once

#include "platforms/platform.h"

#include <cordon/sim/abi.h>

enum {
    WARP_SIZE = CORDON_SIM_WARP_SIZE,
    IS_CUDA = WARP_SIZE == 32,
    VARIABLE_PAD_BYTES = 4096, /* unused, on either side of a __device__ variable */
};

/* In an image, this is followed by "file:line: construct" for what the simulator cannot run. */
#define UNSUPPORTED_MARK "cordon:unsupported:"

/* Names the terminal on which gdb is to run. */
#define GDB_VARIABLE "CORDON_SIM_GDB"

extern const Toolchain sim_toolchain;

static inline bool sim_skip(Result *result, const char *place, const char *construct)
{
    return result_set(result, OUTCOME_SKIP, "%s: the simulator cannot run %s", place, construct);
}
