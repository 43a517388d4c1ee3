/* The maths functions that C lacks, and the floating-point intrinsics. The fast approximations are
 * as exact as the functions that they stand for. */
#pragma once

/* The C library declares these names, or does in its newer versions. */
#define __expf expf
#define __exp10f exp10f
#define __logf logf
#define __log2f log2f
#define __log10f log10f
#define __sinf sinf
#define __cosf cosf
#define __tanf tanf
#define __tanhf tanhf
#define __sincosf sincosf
#define __powf powf
#define rsqrt cordon_rsqrt
#define rsqrtf cordon_rsqrtf
#define sinpi cordon_sinpi
#define sinpif cordon_sinpif
#define cospi cordon_cospi
#define cospif cordon_cospif

template <class One, class Other> constexpr bool cordon_same = __is_same(One, Other);

/* clang-format off */
/* Overloads for float are templates, which give way to <cmath>'s own if a source includes that. */
#define CORDON_FOR_FLOAT(Result) template <class Real> CORDON_BOTH typename cordon_if<cordon_same<Real, float>, Result>::type
#define CORDON_FLOAT_1(name) CORDON_FOR_FLOAT(float) name(Real x) { return name##f(x); }
#define CORDON_FLOAT_2(name) CORDON_FOR_FLOAT(float) name(Real x, Real y) { return name##f(x, y); }
CORDON_FLOAT_1(acos) CORDON_FLOAT_1(acosh) CORDON_FLOAT_1(asin) CORDON_FLOAT_1(asinh)
CORDON_FLOAT_1(atan) CORDON_FLOAT_1(atanh) CORDON_FLOAT_1(cbrt) CORDON_FLOAT_1(ceil)
CORDON_FLOAT_1(cos) CORDON_FLOAT_1(cosh) CORDON_FLOAT_1(erf) CORDON_FLOAT_1(erfc)
CORDON_FLOAT_1(exp) CORDON_FLOAT_1(exp10) CORDON_FLOAT_1(exp2) CORDON_FLOAT_1(expm1)
CORDON_FLOAT_1(fabs) CORDON_FLOAT_1(floor) CORDON_FLOAT_1(lgamma) CORDON_FLOAT_1(log)
CORDON_FLOAT_1(log10) CORDON_FLOAT_1(log1p) CORDON_FLOAT_1(log2) CORDON_FLOAT_1(logb)
CORDON_FLOAT_1(nearbyint) CORDON_FLOAT_1(rint) CORDON_FLOAT_1(round) CORDON_FLOAT_1(sin)
CORDON_FLOAT_1(sinh) CORDON_FLOAT_1(sqrt) CORDON_FLOAT_1(tan) CORDON_FLOAT_1(tanh)
CORDON_FLOAT_1(tgamma) CORDON_FLOAT_1(trunc)
CORDON_FLOAT_2(atan2) CORDON_FLOAT_2(copysign) CORDON_FLOAT_2(fdim) CORDON_FLOAT_2(fmax)
CORDON_FLOAT_2(fmin) CORDON_FLOAT_2(fmod) CORDON_FLOAT_2(hypot) CORDON_FLOAT_2(nextafter)
CORDON_FLOAT_2(pow) CORDON_FLOAT_2(remainder)
CORDON_FOR_FLOAT(float) fma(Real x, Real y, Real z) { return fmaf(x, y, z); }
CORDON_FOR_FLOAT(float) ldexp(Real x, int exponent) { return ldexpf(x, exponent); }
CORDON_FOR_FLOAT(float) frexp(Real x, int *exponent) { return frexpf(x, exponent); }
CORDON_FOR_FLOAT(float) modf(Real x, Real *whole) { return modff(x, whole); }
CORDON_FOR_FLOAT(void) sincos(float x, Real *sine, Real *cosine) { *sine = sinf(x), *cosine = cosf(x); }
CORDON_FOR_FLOAT(float) abs(Real x) { return fabsf(x); }
template <class Real> CORDON_BOTH typename cordon_if<cordon_same<Real, double>, Real>::type abs(Real x) { return fabs(x); }
template <class Whole> CORDON_BOTH typename cordon_if<cordon_same<Whole, long> || cordon_same<Whole, long long>, Whole>::type
abs(Whole x) { return x < 0 ? -x : x; }
static CORDON_DEVICE int abs(int x) { return x < 0 ? -x : x; }
static CORDON_DEVICE long labs(long x) { return abs(x); }
static CORDON_DEVICE long long llabs(long long x) { return abs(x); }

/* C has these as macros, which a later <cmath> would take away. */
#ifdef isnan
#undef isnan
#undef isinf
#undef isfinite
#undef signbit
#define CORDON_CLASSIFY(name)                                                                      \
    template <class Real> CORDON_BOTH typename cordon_if<cordon_same<Real, float> || cordon_same<Real, double>, bool>::type \
    name(Real x) { return __builtin_##name(x); }
CORDON_CLASSIFY(isnan) CORDON_CLASSIFY(isinf) CORDON_CLASSIFY(isfinite) CORDON_CLASSIFY(signbit)
#endif

/* The simulator's maths library takes no pointers, so device code gets these from here. */
#if CORDON_BY_SIDE(1, 0)
#define CORDON_IN_PLACE extern "C" CORDON_BOTH __attribute__((gnu_inline))
#define CORDON_WITH_POINTERS(f, Real)                                                              \
    CORDON_IN_PLACE void sincos##f(Real x, Real *sine, Real *cosine) noexcept { *sine = sin##f(x), *cosine = cos##f(x); } \
    CORDON_IN_PLACE Real modf##f(Real x, Real *whole) noexcept                                     \
    { return *whole = trunc##f(x), copysign##f(__builtin_isinf(x) ? 0 : x - *whole, x); }          \
    CORDON_IN_PLACE Real frexp##f(Real x, int *exponent) noexcept                                  \
    { return *exponent = x != 0 && __builtin_isfinite(x) ? ilogb##f(x) + 1 : 0, scalbn##f(x, -*exponent); }
CORDON_WITH_POINTERS(f, float) CORDON_WITH_POINTERS(, double)
#endif

CORDON_BOTH float min(float a, float b) { return fminf(a, b); }
CORDON_BOTH float max(float a, float b) { return fmaxf(a, b); }
#define CORDON_REAL_MIN_MAX(Left, Right)                                                           \
    CORDON_BOTH double min(Left a, Right b) { return fmin((double)a, (double)b); }                      \
    CORDON_BOTH double max(Left a, Right b) { return fmax((double)a, (double)b); }
CORDON_REAL_MIN_MAX(double, double) CORDON_REAL_MIN_MAX(float, double) CORDON_REAL_MIN_MAX(double, float)

#define CORDON_FUNCTION(name, result)                                                              \
    CORDON_BOTH double name(double x) { return result; }                                                \
    CORDON_BOTH float name##f(float x) { return name((double)x); }                                      \
    CORDON_FLOAT_1(name)
#define CORDON_OURS(name, ours) CORDON_FUNCTION(name, cordon_sim_##ours(x))
CORDON_FUNCTION(cordon_rsqrt, 1 / sqrt(x))
CORDON_OURS(rcbrt, rcbrt) CORDON_OURS(cordon_sinpi, sinpi) CORDON_OURS(cordon_cospi, cospi) CORDON_OURS(erfinv, erfinv)
CORDON_OURS(erfcinv, erfcinv) CORDON_OURS(erfcx, erfcx) CORDON_OURS(normcdf, normcdf)
CORDON_FUNCTION(normcdfinv, -M_SQRT2 * cordon_sim_erfcinv(2 * x))

#define CORDON_GEOMETRY(f, Real)                                                                   \
    CORDON_DEVICE Real rhypot##f(Real a, Real b) { return cordon_sim_rnorm(a, b, 0, 0); }          \
    CORDON_DEVICE Real norm3d##f(Real a, Real b, Real c) { return cordon_sim_norm(a, b, c, 0); }   \
    CORDON_DEVICE Real rnorm3d##f(Real a, Real b, Real c) { return cordon_sim_rnorm(a, b, c, 0); } \
    CORDON_DEVICE Real norm4d##f(Real a, Real b, Real c, Real d) { return cordon_sim_norm(a, b, c, d); } \
    CORDON_DEVICE Real rnorm4d##f(Real a, Real b, Real c, Real d) { return cordon_sim_rnorm(a, b, c, d); } \
    CORDON_BOTH void sincospi##f(Real x, Real *sine, Real *cosine) { *sine = sinpi(x), *cosine = cospi(x); }
CORDON_GEOMETRY(f, float) CORDON_GEOMETRY(, double)

CORDON_DEVICE float fdividef(float a, float b) { return a / b; }
CORDON_DEVICE float __fdividef(float a, float b) { return a / b; }
CORDON_DEVICE float __saturatef(float x) { return x > 1 ? 1 : x > 0 ? x : 0; }
CORDON_DEVICE float __frsqrt_rn(float x) { return rsqrtf(x); }

CORDON_DEVICE int __float_as_int(float x) { return cordon_bits<int>(x); }
CORDON_DEVICE unsigned __float_as_uint(float x) { return cordon_bits<unsigned>(x); }
CORDON_DEVICE float __int_as_float(int x) { return cordon_bits<float>(x); }
CORDON_DEVICE float __uint_as_float(unsigned x) { return cordon_bits<float>(x); }
CORDON_DEVICE long long __double_as_longlong(double x) { return cordon_bits<long long>(x); }
CORDON_DEVICE double __longlong_as_double(long long x) { return cordon_bits<double>(x); }
CORDON_DEVICE int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
CORDON_DEVICE int __double2loint(double x) { return __double_as_longlong(x); }
CORDON_DEVICE double __hiloint2double(int high, int low) { return cordon_bits<double>(cordon_join(low, high)); }
/* clang-format on */

/* Saturates. NaN becomes the top bit alone if either type has 64 bits, and otherwise zero. */
template <class Whole, class Real> CORDON_BOTH Whole cordon_to_whole(Real x, int rounding)
{
    const Whole top = (Whole)(1ULL << (8 * sizeof(Whole) - 1));
    const Whole least = top < 0 ? top : 0, most = ~least;
    if (x != x)
        return CORDON_SIM_CUDA && (sizeof(Whole) == 8 || sizeof(Real) == 8) ? top : 0;
    double whole = rounding == CORDON_SIM_RN   ? __builtin_rint(x)
                   : rounding == CORDON_SIM_RZ ? __builtin_trunc(x)
                   : rounding == CORDON_SIM_RU ? __builtin_ceil(x)
                                               : __builtin_floor(x);
    return whole <= least ? least : whole >= (double)most ? most : (Whole)whole;
}

/* clang-format off */
/* An intrinsic's suffix, our number for it, and PTX's modifier. */
#define CORDON_EACH_ROUNDING(define, ...)                                                          \
    define(rn, CORDON_SIM_RN, ".rn", __VA_ARGS__) define(rz, CORDON_SIM_RZ, ".rz", __VA_ARGS__)    \
    define(ru, CORDON_SIM_RU, ".rp", __VA_ARGS__) define(rd, CORDON_SIM_RD, ".rm", __VA_ARGS__)

#define CORDON_ROUNDED_1(name, opcode, To, to, From, from)                                         \
    CORDON_DEVICE To name(From a) { return CORDON_PTX(To, to, opcode " %0, %1", from(a)); }
#define CORDON_ROUNDED_2(name, opcode, Real, in)                                                   \
    CORDON_DEVICE Real name(Real a, Real b) { return CORDON_PTX(Real, in, opcode " %0, %1, %2", in(a), in(b)); }
#define CORDON_ARITHMETIC(r, rounding, mode, f, Real, fused, type)                                 \
    CORDON_ROUNDED_2(__##f##add_##r, "add" mode type, Real, #f) CORDON_ROUNDED_2(__##f##sub_##r, "sub" mode type, Real, #f) \
    CORDON_ROUNDED_2(__##f##mul_##r, "mul" mode type, Real, #f) CORDON_ROUNDED_2(__##f##div_##r, "div" mode type, Real, #f) \
    CORDON_ROUNDED_1(__##f##rcp_##r, "rcp" mode type, Real, #f, Real, #f)                          \
    CORDON_ROUNDED_1(__##f##sqrt_##r, "sqrt" mode type, Real, #f, Real, #f)                        \
    CORDON_DEVICE Real __##fused##_##r(Real a, Real b, Real c)                                     \
    { return CORDON_PTX(Real, #f, "fma" mode type " %0, %1, %2, %3", #f(a), #f(b), #f(c)); }
CORDON_EACH_ROUNDING(CORDON_ARITHMETIC, f, float, fmaf, ".f32")
CORDON_EACH_ROUNDING(CORDON_ARITHMETIC, d, double, fma, ".f64")

#define CORDON_CONVERSIONS(r, rounding, mode, name, Whole, in, type)                               \
    CORDON_ROUNDED_1(__float2##name##_##r, "cvt" mode "i" type ".f32", Whole, in, float, "f")      \
    CORDON_ROUNDED_1(__double2##name##_##r, "cvt" mode "i" type ".f64", Whole, in, double, "d")    \
    CORDON_ROUNDED_1(__##name##2float_##r, "cvt" mode ".f32" type, float, "f", Whole, in)          \
    CORDON_ROUNDED_1(__##name##2double_##r, "cvt" mode ".f64" type, double, "d", Whole, in)
CORDON_EACH_ROUNDING(CORDON_CONVERSIONS, int, int, "r", ".s32")
CORDON_EACH_ROUNDING(CORDON_CONVERSIONS, uint, unsigned, "r", ".u32")
CORDON_EACH_ROUNDING(CORDON_CONVERSIONS, ll, long long, "l", ".s64")
CORDON_EACH_ROUNDING(CORDON_CONVERSIONS, ull, unsigned long long, "l", ".u64")

#define CORDON_DOUBLE_TO_FLOAT(r, rounding, mode, ...)                                             \
    CORDON_ROUNDED_1(__double2float_##r, "cvt" mode ".f32.f64", float, "f", double, "d")
CORDON_EACH_ROUNDING(CORDON_DOUBLE_TO_FLOAT, )
/* clang-format on */
