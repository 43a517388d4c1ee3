/* What nvcc or hipcc gives every source unasked. Clang's CUDA front end reads this first, once for
 * the device and once for the host. Intrinsics are inline PTX, which only the simulator will see.
 */
#pragma once

#ifdef __CUDA_ARCH__
#define CORDON_BY_SIDE(on_device, on_host) on_device
#else
#define CORDON_BY_SIDE(on_device, on_host) on_host
#endif

#if CORDON_SIM_WARP_SIZE == 32
#define CORDON_SIM_CUDA 1
#define __CUDACC__ 1
#define __CUDACC_VER_MAJOR__ 13
#define __CUDACC_VER_MINOR__ 0
#define __CUDACC_VER_BUILD__ 0
#define CUDART_VERSION 13000
#define CUDA_VERSION 13000
#define CUDART_CB
#define CUDARTAPI
#define __NV_SILENCE_DEPRECATION_BEGIN
#define __NV_SILENCE_DEPRECATION_END
/* Sources test these to learn which headers they have, and the toolkit's own then stay out. */
#define __CUDA_RUNTIME_H__
#define __CUDA_RUNTIME_API_H__
#define __DRIVER_TYPES_H__
#define __VECTOR_TYPES_H__
#define __VECTOR_FUNCTIONS_H__
#define __HOST_DEFINES_H__
#else
#define CORDON_SIM_CUDA 0
#ifdef __CUDA_ARCH__
#undef __CUDA_ARCH__
#define __HIP_DEVICE_COMPILE__ 1
#endif
#undef __CUDA__
#undef __NVPTX__
#define __HIPCC__ 1
#define __HIP__ 1
#define __HIP_PLATFORM_AMD__ 1
#define __AMDGCN_WAVEFRONT_SIZE 64
#define __AMDGCN_WAVEFRONT_SIZE__ 64
#define HIP_VERSION_MAJOR 7
#define HIP_VERSION_MINOR 0
#define HIP_VERSION 70000000
#endif

#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
/* Clang has no __managed__ for CUDA, so the toolchain looks for a section. */
#define __managed__ __attribute__((device, section("cordon_managed")))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#define __forceinline__ __inline__ __attribute__((always_inline))
#define __inline_hint__
#define __grid_constant__
#define __maxnreg__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__(bytes) __align__(bytes)

/* libstdc++'s <cmath> takes longer to compile than most kernels, so it comes only with sources that
 * need it. This is how <cmath> itself asks for the C headers alone. */
#define _GLIBCXX_INCLUDE_NEXT_C_HEADERS
#include <stdlib.h>
#pragma clang force_cuda_host_device begin
#include <math.h>
#pragma clang force_cuda_host_device end
#undef _GLIBCXX_INCLUDE_NEXT_C_HEADERS

#include <assert.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "abi.h"

/* Always inlined, so that an address in host code leads to a line of the user's. */
#define CORDON_HOST inline __attribute__((always_inline))
#define CORDON_DEVICE __device__ CORDON_HOST
#define CORDON_BOTH __host__ __device__ CORDON_HOST

/* The result of one PTX instruction, whose operands after %0 are given. */
#define CORDON_PTX(Type, constraint, text, ...)                                                    \
    ({                                                                                             \
        Type cordon_result;                                                                        \
        asm(text ";" : "=" constraint(cordon_result) : __VA_ARGS__);                               \
        cordon_result;                                                                             \
    })
/* The same for one that must stay where it is. */
#define CORDON_ORDERED_PTX(Type, constraint, text, ...)                                            \
    ({                                                                                             \
        Type cordon_result;                                                                        \
        asm volatile(text ";" : "=" constraint(cordon_result) : __VA_ARGS__ : "memory");           \
        cordon_result;                                                                             \
    })
/* Skips the task if a kernel gets here. */
#define CORDON_UNSUPPORTED(construct) asm volatile("\"" construct "\";")

template <bool Condition, class Type = void> struct cordon_if {
};
template <class Type> struct cordon_if<true, Type> {
    typedef Type type;
};

template <class To, class From> CORDON_BOTH To cordon_bits(const From &from)
{
    To to = To();
    __builtin_memcpy((void *)&to, (const void *)&from,
                     sizeof to < sizeof from ? sizeof to : sizeof from);
    return to;
}

/* clang-format off */
extern "C" {
__device__ int printf(const char *, ...);
__device__ void *malloc(size_t) noexcept;
__device__ void free(void *) noexcept;
__device__ void __assert_fail(const char *, const char *, unsigned, const char *) noexcept __attribute__((noreturn));
}
static CORDON_DEVICE void *memcpy(void *to, const void *from, size_t bytes) { return __builtin_memcpy(to, from, bytes); }
static CORDON_DEVICE void *memset(void *to, int byte, size_t bytes) { return __builtin_memset(to, byte, bytes); }
/* clang-format on */

#include "vectors.h"

#include "launch.h"

#include "atomics.h"
#include "integers.h"
#include "maths.h"
#include "warp.h"
#if CORDON_SIM_CUDA
#include "clusters.h"
#else
#include "amd.h"
#endif

#include "host.h"
#include "properties.h"
#include "unsupported.h"

#if CORDON_SIM_STD
#include <cmath>
#include <cstdlib>
#include <limits>
#include <new>
#include <type_traits>
#include <utility>
#endif
