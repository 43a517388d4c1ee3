/* The CUDA language as plain C++. */
#pragma once

#include "abi.h"

#include <assert.h>
#include <math.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#define __CUDACC__ 1
#define __global__
#define __device__
#define __host__
#define __constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

#define threadIdx (cordon_sim_place.thread)
#define blockIdx (cordon_sim_place.block)
#define blockDim (cordon_sim_place.block_size)
#define gridDim (cordon_sim_place.grid_size)

constexpr int warpSize = CORDON_SIM_WARP_SIZE;

struct alignas(16) float4 {
    float x, y, z, w;
};

template <class A, class B> constexpr auto min(A a, B b)
{
    return a < b ? a : b;
}

template <class A, class B> constexpr auto max(A a, B b)
{
    return a < b ? b : a;
}

inline float rsqrtf(float x)
{
    return 1 / sqrtf(x);
}

inline void __syncthreads()
{
    cordon_sim_barrier();
}

template <class T> T cordon_shuffle(unsigned long long mask, T value, unsigned source_lane)
{
    unsigned long long bits = 0;
    memcpy(&bits, &value, sizeof value);
    bits = cordon_sim_shuffle(mask, bits,
                              source_lane < warpSize ? source_lane : cordon_sim_place.lane);
    memcpy(&value, &bits, sizeof value);
    return value;
}

template <class T> T __shfl_sync(unsigned long long mask, T value, int lane)
{
    return cordon_shuffle(mask, value, lane % warpSize);
}

template <class T> T __shfl_up_sync(unsigned long long mask, T value, unsigned delta)
{
    return cordon_shuffle(mask, value, cordon_sim_place.lane - delta);
}

template <class T> T __shfl_down_sync(unsigned long long mask, T value, unsigned delta)
{
    return cordon_shuffle(mask, value, cordon_sim_place.lane + delta);
}

template <class T> T __shfl_xor_sync(unsigned long long mask, T value, int lane_mask)
{
    return cordon_shuffle(mask, value, cordon_sim_place.lane ^ lane_mask);
}

/* Threads take turns only at barriers and shuffles, so a plain update is atomic. */
#define CORDON_ATOMIC(name, update)                                                                \
    template <class T, class U> T name(T *address, U operand)                                      \
    {                                                                                              \
        T old = *address, value = (T)operand;                                                      \
        *address = (update);                                                                       \
        return old;                                                                                \
    }

CORDON_ATOMIC(atomicAdd, old + value)
CORDON_ATOMIC(atomicSub, old - value)
CORDON_ATOMIC(atomicExch, value)
CORDON_ATOMIC(atomicMin, min(old, value))
CORDON_ATOMIC(atomicMax, max(old, value))
CORDON_ATOMIC(atomicAnd, old &value)
CORDON_ATOMIC(atomicOr, old | value)
CORDON_ATOMIC(atomicXor, old ^ value)

template <class T, class U, class V> T atomicCAS(T *address, U expected, V value)
{
    T old = *address;
    *address = old == (T)expected ? (T)value : old;
    return old;
}
