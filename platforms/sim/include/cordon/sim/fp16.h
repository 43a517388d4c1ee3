/* Half precision. */
#pragma once

#include "narrow.h"

#if CORDON_SIM_CUDA
#define __CUDA_FP16_H__
#define __CUDA_FP16_TYPES_EXIST__
#endif

CORDON_NARROW_TYPES(__half, __half2, CORDON_SIM_F16, ".f16")
CORDON_NARROW_CONVERSIONS(__half, __half2, half, halves)
CORDON_NARROW_FUNCTIONS(__half, __half2, ".f16")

typedef __half_raw __nv_half_raw;
typedef __half2_raw __nv_half2_raw;
typedef __half half, __nv_half, nv_half;
typedef __half2 half2, __nv_half2, nv_half2;
