/* The two OCP formats of eight bits. */
#pragma once

#include "bf16.h"

#if CORDON_SIM_CUDA
#define __CUDA_FP8_H__
#define __CUDA_FP8_TYPES_EXIST__
#endif

#define CORDON_FP8(name) CORDON_EITHER(__nv_##name, __hip_##name)
#define CORDON_FP8_CONSTANT(name) CORDON_EITHER(__NV_##name, __HIP_##name)

/* clang-format off */
typedef unsigned char CORDON_FP8(fp8_storage_t);
typedef unsigned short CORDON_FP8(fp8x2_storage_t);
typedef unsigned CORDON_FP8(fp8x4_storage_t);
typedef enum { CORDON_FP8_CONSTANT(NOSAT), CORDON_FP8_CONSTANT(SATFINITE) } CORDON_FP8(saturation_t), cordon_saturation;
typedef enum { CORDON_FP8_CONSTANT(E4M3), CORDON_FP8_CONSTANT(E5M2) } CORDON_FP8(fp8_interpretation_t), cordon_fp8_kind;

#define CORDON_TO_FP8 cordon_saturation saturation, cordon_fp8_kind kind
CORDON_BOTH unsigned char cordon_to_fp8(double a, CORDON_TO_FP8)
{ return cordon_sim_narrow(a, kind ? CORDON_SIM_E5M2 : CORDON_SIM_E4M3, CORDON_SIM_RN, saturation); }
CORDON_BOTH float cordon_from_fp8(unsigned char bits, cordon_fp8_kind kind)
{ return cordon_sim_widen(bits, kind ? CORDON_SIM_E5M2 : CORDON_SIM_E4M3); }

CORDON_BOTH unsigned char CORDON_FP8(cvt_float_to_fp8)(float a, CORDON_TO_FP8) { return cordon_to_fp8(a, saturation, kind); }
CORDON_BOTH unsigned char CORDON_FP8(cvt_double_to_fp8)(double a, CORDON_TO_FP8)
{
    /* Only from a double does NaN keep its sign and a bit of its payload. */
    unsigned long long bits = cordon_bits<unsigned long long>(a);
    return a == a ? cordon_to_fp8(a, saturation, kind) : bits >> 63 << 7 | 0x7e | (kind ? bits >> 50 & 1 : 1);
}
CORDON_BOTH unsigned char CORDON_FP8(cvt_halfraw_to_fp8)(__half_raw a, CORDON_TO_FP8)
{ return cordon_to_fp8(__half(a), saturation, kind); }
CORDON_BOTH unsigned char CORDON_FP8(cvt_bfloat16raw_to_fp8)(CORDON_FP8(bfloat16_raw) a, CORDON_TO_FP8)
{ return cordon_to_fp8(cordon_bfloat16(a), saturation, kind); }
CORDON_BOTH unsigned short CORDON_FP8(cvt_float2_to_fp8x2)(float2 a, CORDON_TO_FP8)
{ return cordon_to_fp8(a.x, saturation, kind) | cordon_to_fp8(a.y, saturation, kind) << 8; }
CORDON_BOTH __half_raw CORDON_FP8(cvt_fp8_to_halfraw)(unsigned char bits, cordon_fp8_kind kind)
{ return __half(cordon_from_fp8(bits, kind)); }
CORDON_BOTH __half2_raw CORDON_FP8(cvt_fp8x2_to_halfraw2)(unsigned short bits, cordon_fp8_kind kind)
{ return __half2(cordon_from_fp8(bits, kind), cordon_from_fp8(bits >> 8, kind)); }

#define CORDON_FP8_TO_WHOLE(Whole)                                                                 \
    CORDON_BOTH explicit operator Whole() const { return cordon_to_whole<Whole>((float)*this, CORDON_SIM_RZ); }
#define CORDON_FP8_TYPES(One, Two, Four, kind)                                                     \
    struct One {                                                                                   \
        unsigned char __x;                                                                         \
        One() = default;                                                                           \
        template <class Number, class = decltype((double)Number())>                                \
        CORDON_BOTH explicit One(Number a) : __x(cordon_to_fp8((double)a, CORDON_FP8_CONSTANT(SATFINITE), kind)) {} \
        CORDON_BOTH explicit operator float() const { return cordon_from_fp8(__x, kind); }       \
        CORDON_BOTH explicit operator double() const { return (float)*this; }                    \
        CORDON_BOTH explicit operator __half() const { return (float)*this; }                    \
        CORDON_BOTH explicit operator cordon_bfloat16() const { return (float)*this; }           \
        CORDON_BOTH explicit operator bool() const { return (float)*this != 0; }                 \
        CORDON_FP8_TO_WHOLE(int) CORDON_FP8_TO_WHOLE(unsigned)                                     \
    };                                                                                             \
    struct Two {                                                                                   \
        unsigned short __x;                                                                        \
        Two() = default;                                                                           \
        CORDON_BOTH explicit Two(float2 a) : __x(One(a.x).__x | One(a.y).__x << 8) {}            \
        CORDON_BOTH explicit Two(__half2 a) : Two(__half22float2(a)) {}                          \
        CORDON_BOTH explicit operator float2() const { return {cordon_from_fp8(__x, kind), cordon_from_fp8(__x >> 8, kind)}; } \
        CORDON_BOTH explicit operator __half2() const { return __float22half2_rn((float2)*this); } \
    };                                                                                             \
    struct Four {                                                                                  \
        unsigned __x;                                                                              \
        Four() = default;                                                                          \
        CORDON_BOTH explicit Four(float4 a) : __x(Two(float2{a.x, a.y}).__x | (unsigned)Two(float2{a.z, a.w}).__x << 16) {} \
        CORDON_BOTH explicit operator float4() const                                             \
        {                                                                                          \
            return {cordon_from_fp8(__x, kind), cordon_from_fp8(__x >> 8, kind),                   \
                    cordon_from_fp8(__x >> 16, kind), cordon_from_fp8(__x >> 24, kind)};           \
        }                                                                                          \
    };
CORDON_FP8_TYPES(CORDON_FP8(fp8_e4m3), CORDON_FP8(fp8x2_e4m3), CORDON_FP8(fp8x4_e4m3), CORDON_FP8_CONSTANT(E4M3))
CORDON_FP8_TYPES(CORDON_FP8(fp8_e5m2), CORDON_FP8(fp8x2_e5m2), CORDON_FP8(fp8x4_e5m2), CORDON_FP8_CONSTANT(E5M2))

#if CORDON_SIM_CUDA
enum cudaRoundMode { cudaRoundNearest, cudaRoundZero, cudaRoundPosInf, cudaRoundMinInf };
CORDON_BOTH __nv_bfloat16_raw __nv_cvt_e8m0_to_bf16raw(unsigned char bits)
{ return {(unsigned short)(bits == 0xff ? 0x7fff : bits ? bits << 7 : 0x40)}; }

/* A type that can be stored and copied. A task that converts one is skipped. */
#define CORDON_OPAQUE_NUMBER(Type, Bits, Wide)                                                     \
    __host__ __device__ Bits Type##_from(Wide);                                                    \
    __host__ __device__ Wide Type##_value(Bits);                                                   \
    struct Type {                                                                                  \
        Bits __x;                                                                                  \
        Type() = default;                                                                          \
        CORDON_BOTH explicit Type(Wide value) : __x(Type##_from(value)) {}                         \
        CORDON_BOTH explicit operator Wide() const { return Type##_value(__x); }                   \
    };
#define CORDON_OPAQUE_CONVERSION(source, Source, target, Setting)                                  \
    __host__ __device__ unsigned char __nv_cvt_##source##_to_##target(Source, Setting, cudaRoundMode);
#define CORDON_OPAQUE_CONVERSIONS(target, Setting)                                                 \
    CORDON_OPAQUE_CONVERSION(float, float, target, Setting) CORDON_OPAQUE_CONVERSION(double, double, target, Setting) \
    CORDON_OPAQUE_CONVERSION(halfraw, __half_raw, target, Setting) CORDON_OPAQUE_CONVERSION(bfloat16raw, __nv_bfloat16_raw, target, Setting)
CORDON_OPAQUE_CONVERSIONS(e8m0, __nv_saturation_t)
CORDON_OPAQUE_NUMBER(__nv_fp8_e8m0, unsigned char, float)
CORDON_OPAQUE_NUMBER(__nv_fp8x2_e8m0, unsigned short, float2)
CORDON_OPAQUE_NUMBER(__nv_fp8x4_e8m0, unsigned, float4)
#endif
/* clang-format on */
