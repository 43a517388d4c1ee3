/* Libraries include this for the names alone. */
#pragma once

#include <cuda_fp6.h>

#define __CUDA_FP4_H__
#define __CUDA_FP4_TYPES_EXIST__

typedef unsigned char __nv_fp4_storage_t, __nv_fp4x2_storage_t;
typedef unsigned short __nv_fp4x4_storage_t;
typedef enum { __NV_E2M1 } __nv_fp4_interpretation_t;
__host__ __device__ __half_raw __nv_cvt_fp4_to_halfraw(unsigned char, __nv_fp4_interpretation_t);
CORDON_OPAQUE_CONVERSIONS(fp4, __nv_fp4_interpretation_t)
CORDON_OPAQUE_NUMBER(__nv_fp4_e2m1, unsigned char, float)
CORDON_OPAQUE_NUMBER(__nv_fp4x2_e2m1, unsigned char, float2)
CORDON_OPAQUE_NUMBER(__nv_fp4x4_e2m1, unsigned short, float4)
