/* What the expressions of sim_instructions.py are written with. frame.cuh includes this before it
 * defines its operands. */
#pragma once

#include <curand_kernel.h>
#include <mma.h>

namespace wmma = nvcuda::wmma;

/* The result of some PTX, as a `Type` that lies in a register of the kind `Register`. */
#define PTX(Type, Register, constraint, text, ...)                                                 \
    ({                                                                                             \
        Register out;                                                                              \
        asm volatile("{" text ";}" : "=" constraint(out) : __VA_ARGS__ : "memory");                \
        as<Type>(out);                                                                             \
    })
#define TO_h(Type, ...) PTX(Type, unsigned short, "h", __VA_ARGS__)
#define TO_r(Type, ...) PTX(Type, unsigned, "r", __VA_ARGS__)
#define TO_l(Type, ...) PTX(Type, Bits, "l", __VA_ARGS__)
#define TO_f(Type, ...) PTX(Type, float, "f", __VA_ARGS__)
#define TO_d(Type, ...) PTX(Type, double, "d", __VA_ARGS__)

__device__ __noinline__ Bits digest(const void *values, int bytes)
{
    Bits sum = 0;
    for (int at = 0; at < bytes; at++)
        sum = scramble(sum + ((const unsigned char *)values)[at]);
    return sum;
}

/* A register of `Element`s: small integers, whose sums are exact in any order, or else any numbers
 * from -1 to 1. */
template <class Element> __device__ __noinline__ unsigned packed(unsigned seed, bool is_exact)
{
    Element all[4 / sizeof(Element)];
    for (unsigned at = 0; at < sizeof all / sizeof *all; at++)
        all[at] = Element(is_exact ? (float)((int)(scramble(seed * 4 + at) % 9) - 4)
                                   : unit(seed * 4 + at));
    unsigned bits;
    memcpy(&bits, all, sizeof bits);
    return bits;
}

/* 16 bytes of shared memory for each thread, filled at random. */
__device__ __noinline__ unsigned shared_rows(unsigned seed)
{
    __shared__ __align__(16) Bits rows[128][2];
    rows[threadIdx.x][0] = scramble(seed);
    rows[threadIdx.x][1] = scramble(~seed);
    __syncthreads();
    return __cvta_generic_to_shared(rows);
}

__device__ __align__(16) const unsigned WORDS[8] = {0x01234567, 0x89abcdef, 0xfedcba98, 0x76543210,
                                                    0xdeadbeef, 0x0badf00d, 0x80808080, 0x7f7f7f7f};

/* Each warp multiplies matrices of small integers, in the layouts that are given. */
template <int M, int N, int K, class Input, class Stored, class Sum, class LayoutA, class LayoutB>
__device__ __noinline__ Bits multiply(unsigned seed, nvcuda::wmma::layout_t layout)
{
    using namespace nvcuda::wmma;
    enum { SIDE = 32, WORDS_EACH = SIDE * SIDE * sizeof(Sum) / 4 };
    extern __shared__ __align__(32) unsigned pool[];
    unsigned lane = threadIdx.x % 32;
    Stored *inputs = (Stored *)(pool + threadIdx.x / 32 * WORDS_EACH);
    Sum *sums = (Sum *)inputs;
    /* The stride of the packed types is counted in their elements. */
    const int stride = sizeof(Stored) == 4 && K > 16 ? 128 : SIDE;
    fragment<matrix_a, M, N, K, Input, LayoutA> left;
    fragment<matrix_b, M, N, K, Input, LayoutB> right;
    fragment<accumulator, M, N, K, Sum> sum;
    auto fill = [&](int part) {
        __syncwarp();
        for (int at = lane; at < SIDE * SIDE; at += 32) {
            Bits random = scramble((seed / 32 * 3 + part) * 1024 + at);
            if (part == 2)
                sums[at] = Sum((int)(random % 9) - 4);
            else
                inputs[at] = K > 16 ? as<Stored>(random) : Stored((int)(random % 9) - 4);
        }
        __syncwarp();
    };
    fill(0), load_matrix_sync(left, inputs, stride);
    fill(1), load_matrix_sync(right, inputs, stride);
    fill(2), load_matrix_sync(sum, sums, SIDE, layout);
    if constexpr (K == 128)
        bmma_sync(sum, left, right, sum);
    else
        mma_sync(sum, left, right, sum);
    __syncwarp();
    store_matrix_sync(sums, sum, SIDE, layout);
    __syncwarp();
    return digest(sums + lane * SIDE, SIDE * sizeof(Sum)) + digest(&sum.x[0], sizeof sum.x);
}
