/* Floating-point formats and rounding, for the instructions and for host code. */
#pragma once

#include "platforms/sim/ptx/instruction.h"

#include <string.h>

static inline float float_of(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline double double_of(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint32_t float_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline uint64_t double_bits(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* The value of bits of a type that is no pair. FLAG_FTZ flushes a subnormal to zero. */
double numbers_decode(uint64_t bits, Type type, unsigned flags);

/* Rounds once, and obeys FLAG_FTZ, FLAG_SATURATE, FLAG_FINITE and FLAG_RELU. */
uint64_t numbers_encode(double value, Type type, Rounding rounding, unsigned flags);

/* One of + - * /, f for a * b + c, r for 1 / a, or s for the root of a. The result is such that
 * numbers_encode, with the same type and rounding, makes it the correctly rounded one. */
double numbers_calculate(int operation, Type type, Rounding rounding, double a, double b, double c);

/* Likewise for a 64-bit integer, which a double may not hold. */
double numbers_from_integer(uint64_t value, bool is_signed, Type type, Rounding rounding);

/* These have no branches, so that loops over lanes are vectorised. They use the low 16 bits, and
 * round to nearest. */

static inline float f16_to_float(uint32_t bits)
{
    uint32_t size = (bits & 0x7fff) << 13, sign = (bits & 0x8000) << 16;
    uint32_t subnormal = float_bits(float_of(size + (113 << 23)) - 0x1p-14F);
    uint32_t normal = size + (size >= 31 << 23 ? 224 << 23 : 112 << 23);
    return float_of(sign | (size < 1 << 23 ? subnormal : normal));
}

static inline uint32_t f16_from_float(float value)
{
    uint32_t size = float_bits(value) & 0x7fffffff, sign = float_bits(value) >> 16 & 0x8000;
    /* A sum with one half has the last place of a subnormal. */
    uint32_t subnormal = float_bits(float_of(size) + 0.5F) - float_bits(0.5F);
    uint32_t normal = (size - (112 << 23) + 0xfff + (size >> 13 & 1)) >> 13;
    uint32_t finite = size < 113 << 23 ? subnormal : normal < 0x7c00 ? normal : 0x7c00;
    return size > 0x7f800000 ? 0x7fff : sign | finite;
}

static inline float bf16_to_float(uint32_t bits)
{
    return float_of(bits << 16);
}

static inline uint32_t bf16_from_float(float value)
{
    uint32_t bits = float_bits(value);
    return (bits & 0x7fffffff) > 0x7f800000 ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

/* a * b + c for a product that is exact. An inexact sum is moved to its odd neighbour, so that
 * rounding it to a narrower format rounds only once. */
static inline float fma_to_odd(float a, float b, float c)
{
    float product = a * b, sum = product + c, from_c = sum - product;
    float error = (product - (sum - from_c)) + (c - from_c);
    uint32_t bits = float_bits(sum), is_inexact = error < 0 || error > 0;
    return float_of((bits - (is_inexact & (bits ^ float_bits(error)) >> 31)) | is_inexact);
}
