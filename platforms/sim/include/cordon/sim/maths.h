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
#define CORDON_FOR_FLOAT(Result) template <class Real> inline typename cordon_if<cordon_same<Real, float>, Result>::type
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
template <class Real> inline typename cordon_if<cordon_same<Real, double>, Real>::type abs(Real x) { return fabs(x); }
template <class Whole> inline typename cordon_if<cordon_same<Whole, long> || cordon_same<Whole, long long>, Whole>::type
abs(Whole x) { return llabs(x); }

/* C has these as macros, which a later <cmath> would take away. */
#ifdef isnan
#undef isnan
#undef isinf
#undef isfinite
#undef signbit
#define CORDON_CLASSIFY(name)                                                                      \
    template <class Real> inline typename cordon_if<cordon_same<Real, float> || cordon_same<Real, double>, bool>::type \
    name(Real x) { return __builtin_##name(x); }
CORDON_CLASSIFY(isnan) CORDON_CLASSIFY(isinf) CORDON_CLASSIFY(isfinite) CORDON_CLASSIFY(signbit)
#endif

/* The C library's give NaN for a signalling NaN, and either zero of two. */
#define CORDON_EXTREME(name, Real, sign, prefers_negative)                                         \
    extern CORDON_INLINE __attribute__((gnu_inline)) Real name(Real a, Real b) noexcept            \
    { return a sign b || b != b || (a == b && !__builtin_signbit(a) != prefers_negative) ? a : b; }
extern "C" {
CORDON_EXTREME(fminf, float, <, true) CORDON_EXTREME(fmaxf, float, >, false)
CORDON_EXTREME(fmin, double, <, true) CORDON_EXTREME(fmax, double, >, false)
}

inline float min(float a, float b) { return fminf(a, b); }
inline float max(float a, float b) { return fmaxf(a, b); }
#define CORDON_REAL_MIN_MAX(Left, Right)                                                           \
    inline double min(Left a, Right b) { return fmin((double)a, (double)b); }                      \
    inline double max(Left a, Right b) { return fmax((double)a, (double)b); }
CORDON_REAL_MIN_MAX(double, double) CORDON_REAL_MIN_MAX(float, double) CORDON_REAL_MIN_MAX(double, float)

#define CORDON_FUNCTION(name, result)                                                              \
    inline double name(double x) { return result; }                                                \
    inline float name##f(float x) { return name((double)x); }                                      \
    CORDON_FLOAT_1(name)
/* Reduced exactly, so that the zeros are exact too. */
inline double cordon_sine_of_turn(long double half_turns)
{
    long double rest = remainderl(half_turns, 2);
    return sinl(M_PIl * (fabsl(rest) > 0.5 ? copysignl(1, rest) - rest : rest));
}
CORDON_FUNCTION(cordon_rsqrt, 1 / sqrt(x))
CORDON_FUNCTION(rcbrt, 1 / cbrtl(x))
CORDON_FUNCTION(cordon_sinpi, cordon_sine_of_turn(x))
CORDON_FUNCTION(cordon_cospi, cordon_sine_of_turn(0.5L - fabs(remainder(x, 2.0))))
CORDON_FUNCTION(erfinv, cordon_sim_erfinv(x))
CORDON_FUNCTION(erfcinv, cordon_sim_erfcinv(x))
CORDON_FUNCTION(erfcx, x < 100 ? expl((long double)x * x) * erfcl(x) : (1 - (0.5 - (0.75 - 1.875 / x / x) / x / x) / x / x) / x * (M_2_SQRTPI / 2))
CORDON_FUNCTION(normcdf, erfcl(-x * M_SQRT1_2l) / 2)
CORDON_FUNCTION(normcdfinv, -M_SQRT2 * cordon_sim_erfcinv(2 * x))

#define CORDON_GEOMETRY(f, Real)                                                                   \
    inline Real rhypot##f(Real a, Real b) { return 1 / hypotl(a, b); }                             \
    inline Real norm3d##f(Real a, Real b, Real c) { return hypotl(hypotl(a, b), c); }              \
    inline Real rnorm3d##f(Real a, Real b, Real c) { return 1 / hypotl(hypotl(a, b), c); }         \
    inline Real norm4d##f(Real a, Real b, Real c, Real d) { return hypotl(hypotl(a, b), hypotl(c, d)); } \
    inline Real rnorm4d##f(Real a, Real b, Real c, Real d) { return 1 / hypotl(hypotl(a, b), hypotl(c, d)); } \
    CORDON_INLINE void sincospi##f(Real x, Real *sine, Real *cosine) { *sine = sinpi(x), *cosine = cospi(x); }
CORDON_GEOMETRY(f, float) CORDON_GEOMETRY(, double)

inline float fdividef(float a, float b) { return a / b; }
inline float __fdividef(float a, float b) { return a / b; }
inline float __saturatef(float x) { return x > 1 ? 1 : x > 0 ? x : 0; }
inline float __frsqrt_rn(float x) { return rsqrtf(x); }

inline int __float_as_int(float x) { return cordon_bits<int>(x); }
inline unsigned __float_as_uint(float x) { return cordon_bits<unsigned>(x); }
inline float __int_as_float(int x) { return cordon_bits<float>(x); }
inline float __uint_as_float(unsigned x) { return cordon_bits<float>(x); }
inline long long __double_as_longlong(double x) { return cordon_bits<long long>(x); }
inline double __longlong_as_double(long long x) { return cordon_bits<double>(x); }
inline int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
inline int __double2loint(double x) { return __double_as_longlong(x); }
inline double __hiloint2double(int high, int low) { return cordon_bits<double>(cordon_join(low, high)); }
/* clang-format on */

/* Saturates. NaN becomes the top bit alone if either type has 64 bits, and otherwise zero. */
template <class Whole, class Real> inline Whole cordon_to_whole(Real x, CordonSimRounding rounding)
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
#define CORDON_EACH_ROUNDING(define, ...)                                                          \
    define(rn, CORDON_SIM_RN, __VA_ARGS__) define(rz, CORDON_SIM_RZ, __VA_ARGS__)                  \
    define(ru, CORDON_SIM_RU, __VA_ARGS__) define(rd, CORDON_SIM_RD, __VA_ARGS__)

#define CORDON_ARITHMETIC(r, rounding, f, Real, fused)                                             \
    inline Real __##f##add_##r(Real a, Real b) { return cordon_sim_##Real('+', rounding, a, b, 0); } \
    inline Real __##f##sub_##r(Real a, Real b) { return cordon_sim_##Real('-', rounding, a, b, 0); } \
    inline Real __##f##mul_##r(Real a, Real b) { return cordon_sim_##Real('*', rounding, a, b, 0); } \
    inline Real __##f##div_##r(Real a, Real b) { return cordon_sim_##Real('/', rounding, a, b, 0); } \
    inline Real __##f##rcp_##r(Real a) { return cordon_sim_##Real('/', rounding, 1, a, 0); }       \
    inline Real __##f##sqrt_##r(Real a) { return cordon_sim_##Real('s', rounding, a, 0, 0); }      \
    inline Real __##fused##_##r(Real a, Real b, Real c) { return cordon_sim_##Real('f', rounding, a, b, c); }
CORDON_EACH_ROUNDING(CORDON_ARITHMETIC, f, float, fmaf)
CORDON_EACH_ROUNDING(CORDON_ARITHMETIC, d, double, fma)

#define CORDON_CONVERSIONS(r, rounding, name, Whole)                                               \
    inline Whole __float2##name##_##r(float x) { return cordon_to_whole<Whole>(x, rounding); }     \
    inline Whole __double2##name##_##r(double x) { return cordon_to_whole<Whole>(x, rounding); }   \
    inline float __##name##2float_##r(Whole x) { return cordon_sim_to_float(x, rounding); }        \
    inline double __##name##2double_##r(Whole x) { return cordon_sim_to_double(x, rounding); }
CORDON_EACH_ROUNDING(CORDON_CONVERSIONS, int, int)
CORDON_EACH_ROUNDING(CORDON_CONVERSIONS, uint, unsigned)
CORDON_EACH_ROUNDING(CORDON_CONVERSIONS, ll, long long)
CORDON_EACH_ROUNDING(CORDON_CONVERSIONS, ull, unsigned long long)

#define CORDON_DOUBLE_TO_FLOAT(r, rounding, ...)                                                   \
    inline float __double2float_##r(double x) { return cordon_sim_to_float(x, rounding); }
CORDON_EACH_ROUNDING(CORDON_DOUBLE_TO_FLOAT, )
/* clang-format on */
