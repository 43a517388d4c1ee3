/* Helpers with which the loops over elements in this directory are vectorised, while giving the
 * same bits on every CPU. */
#pragma once

#include <stdint.h>
#include <string.h>

/* Elements per pass of a loop: a few such arrays of doubles fit in the L1 cache. */
enum { VECTOR_CHUNK = 512 };

/* Compiles a function for several vector widths, of which the dynamic loader picks the widest that
 * the CPU has. Contraction into FMA is off in this directory, so every version gives the same
 * bits. */
#if defined(__x86_64__) && !defined(__clang__)
#define VECTORISED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define VECTORISED
#endif

#define VECTOR_INLINE static inline __attribute__((always_inline))

/* Partial sums, for a loop that adds up doubles. They fix the order of its additions, so it can be
 * vectorised and still give the same bits on every CPU. */
enum { LANES = 4 };
typedef double Lanes __attribute__((vector_size(LANES * sizeof(double)), aligned(8), may_alias));
typedef int64_t LaneMask __attribute__((vector_size(LANES * sizeof(int64_t))));
#define LANES_TOTAL(lanes) ((lanes)[0] + (lanes)[2] + ((lanes)[1] + (lanes)[3]))

VECTOR_INLINE uint32_t float_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

VECTOR_INLINE float float_from_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

VECTOR_INLINE uint64_t double_bits(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

VECTOR_INLINE double double_from_bits(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}
