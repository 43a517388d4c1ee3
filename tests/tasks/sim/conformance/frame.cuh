/* Evaluates a list of expressions on many operands, and writes the results to a file. The operands
 * are made of integer arithmetic alone, so that they are the same everywhere. */
#pragma once

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

namespace cg = cooperative_groups;
typedef unsigned long long Bits;

template <class To, class From> __device__ To as(From from)
{
    To to = To();
    memcpy((void *)&to, (void *)&from, sizeof to < sizeof from ? sizeof to : sizeof from);
    return to;
}

/* Every NaN is the same result. */
template <class Value> __device__ __noinline__ Bits result(Value value)
{
    return as<Bits>(value);
}
#define RESULT(Type, expression)                                                                   \
    template <> __device__ __noinline__ Bits result(Type value)                                    \
    {                                                                                              \
        return expression;                                                                         \
    }
RESULT(float, value != value ? ~0ULL : as<Bits>(value))
RESULT(double, value != value ? ~0ULL : as<Bits>(value))
RESULT(__half, __hisnan(value) ? ~0ULL : as<Bits>(value))
RESULT(__nv_bfloat16, __hisnan(value) ? ~0ULL : as<Bits>(value))
RESULT(__half2, result(value.x) << 32 ^ (unsigned)result(value.y))
RESULT(__nv_bfloat162, result(value.x) << 32 ^ (unsigned)result(value.y))
RESULT(float2, result(value.x) << 32 ^ (unsigned)result(value.y))

__device__ __noinline__ Bits scramble(Bits x)
{
    x = (x + 1) * 0x9e3779b97f4a7c15ULL;
    x = (x ^ x >> 31) * 0xd6e8feb86659fd93ULL;
    return x ^ x >> 29;
}

__device__ int ANSWER = 42;

enum { EDGES = 16 };
__constant__ unsigned FLOAT_EDGES[EDGES] = {
    0,          0x80000000, 0x3f800000, 0xbf800000, 0x7f800000, 0xff800000, 0x7fc00000, 1,
    0x7f7fffff, 0x3f000000, 0xc0200000, 0x4f000000, 0x477ff000, 0x33000000, 0x43e80000, 0xffffffff};

/* The first EDGES * EDGES indices pair the edge cases. After them come any bits, and sizes near 1.
 */
__device__ __noinline__ float any_float(unsigned i, unsigned which)
{
    unsigned bits = scramble(i * 4 + which);
    if (i < EDGES * EDGES && which < 2)
        return as<float>(FLOAT_EDGES[which ? i / EDGES : i % EDGES]);
    return as<float>(i % 4 ? (bits & 0x87ffffff) + 0x3b000000 : bits);
}

__device__ __noinline__ double any_double(unsigned i, unsigned which)
{
    Bits low_bits = i < EDGES * EDGES ? 0 : scramble(i + which) >> 35;
    return as<double>(as<Bits>((double)any_float(i, which)) | low_bits);
}

/* From -1 to 1. */
__device__ __noinline__ float unit(unsigned i)
{
    return ((int)scramble(i) >> 8) / 8388608.0F;
}

#include "ptx.cuh"
#ifndef PREPARE
#define PREPARE()
#define KERNEL_ATTRIBUTES
#endif

/* The value that an atomic leaves in memory, mixed with the one that it returns. */
#define ATOMIC(Type, initial, call)                                                                \
    (*(Type *)slot = initial, old = result(call), old * 3 + result(*(Type *)slot))

/* The operands are macros, so that an expression computes only those that it uses. */
#define f any_float(i, 0)
#define g any_float(i, 1)
#define h any_float(i, 2)
#define d any_double(i, 0)
#define e any_double(i, 1)
#define c any_double(i, 2)
#define u unit(i)
#define a as<int>(f)
#define b as<int>(g)
#define ua as<unsigned>(f)
#define ub as<unsigned>(g)
#define uc as<unsigned>(h)
#define la (long long)(scramble(i) >> i % 64)
#define lb (long long)scramble(~i)
#define ula (Bits) la
#define ulb (Bits) lb
#define tile cg::tiled_partition<8>(cg::this_thread_block())
#define ALL 0xffffffffU

__global__ void KERNEL_ATTRIBUTES evaluate(int expression, Bits *results)
{
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x, lane = i % 32;
    Bits *slot = &results[i], old;
    int flag;
    switch (expression) {
#define CASE(number, ...)                                                                          \
    case number:                                                                                   \
        *slot = result(__VA_ARGS__);                                                               \
        break;
#include "cases.inc"
    }
}

void record(int expressions, int count, int *done)
{
    Bits *on_device, *on_host = (Bits *)malloc(count * sizeof(Bits));
    FILE *file = fopen(getenv("RESULTS"), "w");
    PREPARE();
    cudaMalloc(&on_device, count * sizeof(Bits));
    for (int expression = 0; expression < expressions; expression++) {
        evaluate<<<count / 128, 128, 32768>>>(expression, on_device);
        cudaMemcpy(on_host, on_device, count * sizeof(Bits), cudaMemcpyDeviceToHost);
        fwrite(on_host, sizeof(Bits), count, file);
    }
    fclose(file);
    free(on_host);
    cudaFree(on_device);
    cudaMemcpy(done, &expressions, sizeof expressions, cudaMemcpyHostToDevice);
}
