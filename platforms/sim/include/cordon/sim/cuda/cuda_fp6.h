/* Libraries include this for the names alone. */
#pragma once

#include <cuda_fp8.h>

#define __CUDA_FP6_H__
#define __CUDA_FP6_TYPES_EXIST__

CORDON_OPAQUE_NUMBER(__nv_fp6_e2m3, unsigned char, float)
CORDON_OPAQUE_NUMBER(__nv_fp6_e3m2, unsigned char, float)
