/* HIP's older bfloat16, a type of its own. */
#pragma once

#include <cordon/sim/narrow.h>

CORDON_NARROW_TYPES(hip_bfloat16, cordon_bfloat16_pair, CORDON_SIM_BF16, ".bf16")
