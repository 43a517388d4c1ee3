/* Libraries include this for the names alone. */
#pragma once

#include <cuda_fp8.h>

#define __CUDA_FP6_H__
#define __CUDA_FP6_TYPES_EXIST__

typedef unsigned char __nv_fp6_storage_t;
typedef enum { __NV_E2M3, __NV_E3M2 } __nv_fp6_interpretation_t;
__host__ __device__ __half_raw __nv_cvt_fp6_to_halfraw(unsigned char, __nv_fp6_interpretation_t);
CORDON_OPAQUE_CONVERSIONS(fp6, __nv_fp6_interpretation_t)
CORDON_OPAQUE_NUMBER(__nv_fp6_e2m3, unsigned char, float)
CORDON_OPAQUE_NUMBER(__nv_fp6_e3m2, unsigned char, float)
