/* bfloat16. */
#pragma once

#include "fp16.h"

#define CORDON_BFLOAT16(Narrow, Pair)                                                              \
    CORDON_NARROW_TYPES(Narrow, Pair, CORDON_SIM_BF16, ".bf16")                                    \
    CORDON_NARROW_CONVERSIONS(Narrow, Pair, bfloat16, halves)                                      \
    CORDON_NARROW_FUNCTIONS(Narrow, Pair, ".bf16")                                                 \
    typedef Narrow cordon_bfloat16;

#if CORDON_SIM_CUDA
#define __CUDA_BF16_H__
#define __CUDA_BF16_TYPES_EXIST__
CORDON_BFLOAT16(__nv_bfloat16, __nv_bfloat162)
typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162;
#else
CORDON_BFLOAT16(__hip_bfloat16, __hip_bfloat162)
#endif
