/* The CUDA or HIP language as plain C++, included ahead of every source. The qualifiers that macros
 * cannot handle (__global__, __device__, __shared__ and the like) are rewritten by the toolchain.
 */
#pragma once

#if CORDON_SIM_WARP_SIZE == 32
#define CORDON_SIM_CUDA 1
#define __CUDACC__ 1
#define __CUDA_ARCH__ 900
#define __CUDACC_VER_MAJOR__ 13
#define __CUDACC_VER_MINOR__ 0
#define CUDART_VERSION 13000
#define CUDA_VERSION 13000
#define CUDART_CB
/* Sources test these to learn which headers they have. */
#define __CUDA_RUNTIME_H__
#define __CUDA_RUNTIME_API_H__
#define __DRIVER_TYPES_H__
#define __VECTOR_TYPES_H__
#else
#define CORDON_SIM_CUDA 0
#define __HIPCC__ 1
#define __HIP__ 1
#define __HIP_DEVICE_COMPILE__ 1
#define __HIP_PLATFORM_AMD__ 1
#define __AMDGCN_WAVEFRONT_SIZE 64
#define __AMDGCN_WAVEFRONT_SIZE__ 64
#define HIP_VERSION_MAJOR 7
#define HIP_VERSION_MINOR 0
#define HIP_VERSION 70000000
#ifndef __FLT16_MAX__
#define _Float16 cordon_no_float16
struct _Float16;
#endif
#endif

/* libstdc++'s <cmath> takes longer to compile than most kernels, so it comes only with sources that
 * name `std`. This is how <cmath> itself asks for the C headers alone. */
#if !CORDON_SIM_STD
#define _GLIBCXX_INCLUDE_NEXT_C_HEADERS
#endif
#include <math.h>
#include <stdlib.h>
#undef _GLIBCXX_INCLUDE_NEXT_C_HEADERS
#if CORDON_SIM_STD
#include <limits>
#include <new>
#include <type_traits>
#include <utility>
#endif

#include <assert.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "abi.h"

/* Always inlined, so that an address in the code leads to a line of the user's. */
#define CORDON_INLINE inline __attribute__((always_inline))

#define __forceinline__ inline
#define __grid_constant__
#define __maxnreg__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_assume(condition) ((void)0)

template <bool Condition, class Type = void> struct cordon_if {
};
template <class Type> struct cordon_if<true, Type> {
    typedef Type type;
};

template <class To, class From> CORDON_INLINE To cordon_bits(const From &from)
{
    To to = To();
    __builtin_memcpy((void *)&to, (const void *)&from,
                     sizeof to < sizeof from ? sizeof to : sizeof from);
    return to;
}

#include "vectors.h"

#include "launch.h"

#include "atomics.h"
#include "integers.h"
#include "maths.h"
#include "warp.h"

#include "host.h"
#if CORDON_SIM_STD
#include "heap.h"
#endif
