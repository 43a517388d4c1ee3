/* What half and bfloat16 have in common. Arithmetic is done in double and rounded once. */
#pragma once

/* clang-format off */
#define CORDON_NARROW_FROM(Narrow, Type) CORDON_INLINE Narrow(Type value) : __x(cordon_round(value).__x) {}

/* The operators are friends, so that only narrow operands find them. As in CUDA, mixing a narrow
 * value with a float is ambiguous. */
#define CORDON_NARROW_OPERATOR(Narrow, sign)                                                       \
    friend CORDON_INLINE Narrow operator sign(const Narrow &a, const Narrow &b) { return (double)(float)a sign (float)b; } \
    friend CORDON_INLINE Narrow &operator sign##=(Narrow &a, const Narrow &b) { return a = a sign b; }
#define CORDON_PAIR_OPERATOR(Pair, sign)                                                           \
    friend CORDON_INLINE Pair operator sign(const Pair &a, const Pair &b) { return {a.x sign b.x, a.y sign b.y}; } \
    friend CORDON_INLINE Pair &operator sign##=(Pair &a, const Pair &b) { return a = a sign b; }
#define CORDON_NARROW_ORDER(Narrow, sign)                                                          \
    friend CORDON_INLINE bool operator sign(const Narrow &a, const Narrow &b) { return (float)a sign (float)b; }
#define CORDON_PAIR_ORDER(Pair, sign)                                                              \
    friend CORDON_INLINE bool operator sign(const Pair &a, const Pair &b) { return a.x sign b.x && a.y sign b.y; }
#define CORDON_OPERATORS(arithmetic, order, Type)                                                  \
    arithmetic(Type, +) arithmetic(Type, -) arithmetic(Type, *) arithmetic(Type, /)                \
    order(Type, ==) order(Type, !=) order(Type, <) order(Type, >) order(Type, <=) order(Type, >=)  \
    CORDON_INLINE Type operator+() const { return *this; }

#define CORDON_NARROW_TYPES(Narrow, Pair, format)                                                  \
    struct Narrow##_raw { unsigned short x; };                                                     \
    struct alignas(4) Pair##_raw { unsigned short x, y; };                                         \
    struct Narrow {                                                                                \
        unsigned short __x;                                                                        \
        Narrow() = default;                                                                        \
        CORDON_INLINE constexpr Narrow(const Narrow##_raw &raw) : __x(raw.x) {}                    \
        static CORDON_INLINE Narrow cordon_round(double value, CordonSimRounding rounding = CORDON_SIM_RN) \
        { return Narrow##_raw{(unsigned short)cordon_sim_narrow(value, format, rounding, false)}; } \
        CORDON_NARROW_FROM(Narrow, float) CORDON_NARROW_FROM(Narrow, double)                       \
        CORDON_NARROW_FROM(Narrow, int) CORDON_NARROW_FROM(Narrow, unsigned)                       \
        CORDON_NARROW_FROM(Narrow, long) CORDON_NARROW_FROM(Narrow, unsigned long)                 \
        CORDON_NARROW_FROM(Narrow, long long) CORDON_NARROW_FROM(Narrow, unsigned long long)       \
        CORDON_INLINE operator float() const { return cordon_sim_widen(__x, format); }             \
        CORDON_INLINE operator Narrow##_raw() const { return {__x}; }                              \
        CORDON_OPERATORS(CORDON_NARROW_OPERATOR, CORDON_NARROW_ORDER, Narrow)                      \
        CORDON_INLINE Narrow operator-() const { return -(float)*this; }                           \
        CORDON_INLINE Narrow &operator++() { return *this += Narrow(1); }                          \
        CORDON_INLINE Narrow operator++(int) { Narrow old = *this; return ++*this, old; }          \
        CORDON_INLINE Narrow operator--(int) { Narrow old = *this; return --*this, old; }          \
        CORDON_INLINE void operator=(const Narrow##_raw &raw) volatile { __x = raw.x; }            \
        CORDON_INLINE Narrow &operator=(const Narrow##_raw &raw) { return __x = raw.x, *this; }    \
        CORDON_INLINE operator Narrow##_raw() const volatile { return {__x}; }                     \
        CORDON_INLINE Narrow &operator--() { return *this -= Narrow(1); }                          \
    };                                                                                             \
    struct alignas(4) Pair {                                                                       \
        Narrow x, y;                                                                               \
        Pair() = default;                                                                          \
        CORDON_INLINE constexpr Pair(const Narrow &low, const Narrow &high) : x(low), y(high) {}   \
        CORDON_INLINE Pair(const Pair##_raw &raw) : x(Narrow##_raw{raw.x}), y(Narrow##_raw{raw.y}) {} \
        CORDON_INLINE operator Pair##_raw() const { return {x.__x, y.__x}; }                       \
        CORDON_OPERATORS(CORDON_PAIR_OPERATOR, CORDON_PAIR_ORDER, Pair)                            \
        CORDON_INLINE Pair operator-() const { return {-x, -y}; }                                  \
    };

#define CORDON_NARROW_WHOLE(r, rounding, Narrow, name, whole, Whole)                               \
    inline Whole __##name##2##whole##_##r(Narrow a) { return cordon_to_whole<Whole>((float)a, rounding); } \
    inline Narrow __##whole##2##name##_##r(Whole a)                                                \
    { return Narrow::cordon_round(cordon_sim_to_double(a, rounding), rounding); }
#define CORDON_NARROW_ROUNDED(r, rounding, Narrow, name)                                           \
    inline Narrow __float2##name##_##r(float a) { return Narrow::cordon_round(a, rounding); }      \
    CORDON_NARROW_WHOLE(r, rounding, Narrow, name, short, short)                                   \
    CORDON_NARROW_WHOLE(r, rounding, Narrow, name, ushort, unsigned short)                         \
    CORDON_NARROW_WHOLE(r, rounding, Narrow, name, int, int)                                       \
    CORDON_NARROW_WHOLE(r, rounding, Narrow, name, uint, unsigned)                                 \
    CORDON_NARROW_WHOLE(r, rounding, Narrow, name, ll, long long)                                  \
    CORDON_NARROW_WHOLE(r, rounding, Narrow, name, ull, unsigned long long)

/* `name` is half or bfloat16, and `names` its plural. */
#define CORDON_NARROW_CONVERSIONS(Narrow, Pair, name, names)                                       \
    CORDON_EACH_ROUNDING(CORDON_NARROW_ROUNDED, Narrow, name)                                      \
    inline Narrow __float2##name(float a) { return a; }                                            \
    inline Narrow __double2##name(double a) { return a; }                                          \
    inline float __##name##2float(Narrow a) { return a; }                                          \
    inline Pair make_##name##2(Narrow a, Narrow b) { return {a, b}; }                              \
    inline Pair __float2##name##2_rn(float a) { return {a, a}; }                                   \
    inline Pair __floats2##name##2_rn(float a, float b) { return {a, b}; }                         \
    inline Pair __float22##name##2_rn(float2 a) { return {a.x, a.y}; }                             \
    inline float2 __##name##22float2(Pair a) { return {a.x, a.y}; }                                \
    inline Pair __##name##2##name##2(Narrow a) { return {a, a}; }                                  \
    inline Pair __##names##2##name##2(Narrow a, Narrow b) { return {a, b}; }                       \
    inline Narrow __low2##name(Pair a) { return a.x; }                                             \
    inline Narrow __high2##name(Pair a) { return a.y; }                                            \
    inline float __low2float(Pair a) { return a.x; }                                               \
    inline float __high2float(Pair a) { return a.y; }                                              \
    inline Pair __low2##name##2(Pair a) { return {a.x, a.x}; }                                     \
    inline Pair __high2##name##2(Pair a) { return {a.y, a.y}; }                                    \
    inline Pair __lows2##name##2(Pair a, Pair b) { return {a.x, b.x}; }                            \
    inline Pair __highs2##name##2(Pair a, Pair b) { return {a.y, b.y}; }                           \
    inline Pair __lowhigh2highlow(Pair a) { return {a.y, a.x}; }                                   \
    inline short __##name##_as_short(Narrow a) { return a.__x; }                                   \
    inline unsigned short __##name##_as_ushort(Narrow a) { return a.__x; }                         \
    inline Narrow __short_as_##name(short a) { return Narrow##_raw{(unsigned short)a}; }           \
    inline Narrow __ushort_as_##name(unsigned short a) { return Narrow##_raw{a}; }

/* Each defines a function and its twin for pairs. */
#define CORDON_NARROW_1(Narrow, Pair, one, two, result)                                            \
    inline Narrow one(Narrow narrow_a) { double a = (float)narrow_a; return result; }              \
    inline Pair two(Pair a) { return {one(a.x), one(a.y)}; }
#define CORDON_NARROW_2(Narrow, Pair, name, suffix, result)                                        \
    inline Narrow __h##name##suffix(Narrow narrow_a, Narrow narrow_b)                              \
    { double a = (float)narrow_a, b = (float)narrow_b; return result; }                            \
    inline Pair __h##name##2##suffix(Pair a, Pair b) { return {__h##name##suffix(a.x, b.x), __h##name##suffix(a.y, b.y)}; }
#define CORDON_NARROW_FMA(Narrow, Pair, suffix, result)                                            \
    inline Narrow __hfma##suffix(Narrow a, Narrow b, Narrow c) { double sum = cordon_sim_narrow_fma(a, b, c); return result; } \
    inline Pair __hfma2##suffix(Pair a, Pair b, Pair c) { return {__hfma##suffix(a.x, b.x, c.x), __hfma##suffix(a.y, b.y, c.y)}; }
#define CORDON_NARROW_TEST(Narrow, Pair, name, result)                                             \
    inline bool __h##name(Narrow a, Narrow b) { return result; }                                   \
    inline Pair __h##name##2(Pair a, Pair b) { return {(int)__h##name(a.x, b.x), (int)__h##name(a.y, b.y)}; } \
    inline bool __hb##name##2(Pair a, Pair b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); }
#define CORDON_NARROW_BASIC(Narrow, Pair, name, sign)                                              \
    CORDON_NARROW_2(Narrow, Pair, name, , a sign b) CORDON_NARROW_2(Narrow, Pair, name, _rn, a sign b) \
    CORDON_NARROW_2(Narrow, Pair, name, _sat, cordon_saturate(a sign b))
#define CORDON_NARROW_MATHS(Narrow, Pair, name, result) CORDON_NARROW_1(Narrow, Pair, h##name, h2##name, result)

inline double cordon_saturate(double a) { return a > 1 ? 1 : a > 0 ? a : 0; }
/* Of two zeros, the positive one is the greater. */
inline double cordon_greater(double a, double b) { return a == b && __builtin_signbit(a) ? b : a == b ? a : fmax(a, b); }

#define CORDON_NARROW_FUNCTIONS(Narrow, Pair)                                                      \
    CORDON_NARROW_BASIC(Narrow, Pair, add, +) CORDON_NARROW_BASIC(Narrow, Pair, sub, -)            \
    CORDON_NARROW_BASIC(Narrow, Pair, mul, *)                                                      \
    inline Narrow __hdiv(Narrow a, Narrow b) { return a / b; }                                     \
    inline Pair __h2div(Pair a, Pair b) { return a / b; }                                          \
    CORDON_NARROW_2(Narrow, Pair, max, , cordon_greater(a, b))                                     \
    CORDON_NARROW_2(Narrow, Pair, min, , -cordon_greater(-a, -b))                                  \
    CORDON_NARROW_2(Narrow, Pair, max, _nan, a != a || b != b ? NAN : cordon_greater(a, b))        \
    CORDON_NARROW_2(Narrow, Pair, min, _nan, a != a || b != b ? NAN : -cordon_greater(-a, -b))     \
    CORDON_NARROW_FMA(Narrow, Pair, , sum) CORDON_NARROW_FMA(Narrow, Pair, _sat, cordon_saturate(sum)) \
    CORDON_NARROW_FMA(Narrow, Pair, _relu, sum <= 0 ? 0 : sum)                                     \
    CORDON_NARROW_1(Narrow, Pair, __hneg, __hneg2, -a) CORDON_NARROW_1(Narrow, Pair, __habs, __habs2, fabs(a)) \
    CORDON_NARROW_TEST(Narrow, Pair, eq, a == b) CORDON_NARROW_TEST(Narrow, Pair, ne, a < b || a > b) \
    CORDON_NARROW_TEST(Narrow, Pair, lt, a < b) CORDON_NARROW_TEST(Narrow, Pair, le, a <= b)       \
    CORDON_NARROW_TEST(Narrow, Pair, gt, a > b) CORDON_NARROW_TEST(Narrow, Pair, ge, a >= b)       \
    CORDON_NARROW_TEST(Narrow, Pair, equ, !(a < b || a > b)) CORDON_NARROW_TEST(Narrow, Pair, neu, a != b) \
    CORDON_NARROW_TEST(Narrow, Pair, ltu, !(a >= b)) CORDON_NARROW_TEST(Narrow, Pair, leu, !(a > b)) \
    CORDON_NARROW_TEST(Narrow, Pair, gtu, !(a <= b)) CORDON_NARROW_TEST(Narrow, Pair, geu, !(a < b)) \
    inline bool __hisnan(Narrow a) { return a != a; }                                              \
    inline Pair __hisnan2(Pair a) { return __hneu2(a, a); }                                        \
    inline int __hisinf(Narrow a) { return ((float)a == INFINITY) - ((float)a == -INFINITY); }     \
    CORDON_NARROW_MATHS(Narrow, Pair, sqrt, sqrt(a)) CORDON_NARROW_1(Narrow, Pair, hrsqrt, h2rsqrt, 1 / sqrt(a)) \
    CORDON_NARROW_MATHS(Narrow, Pair, rcp, 1 / a) CORDON_NARROW_MATHS(Narrow, Pair, tanh, tanh(a)) \
    CORDON_NARROW_MATHS(Narrow, Pair, exp, exp(a)) CORDON_NARROW_MATHS(Narrow, Pair, log, log(a))  \
    CORDON_NARROW_MATHS(Narrow, Pair, exp2, exp2(a)) CORDON_NARROW_MATHS(Narrow, Pair, log2, log2(a)) \
    CORDON_NARROW_MATHS(Narrow, Pair, exp10, exp10(a)) CORDON_NARROW_MATHS(Narrow, Pair, log10, log10(a)) \
    CORDON_NARROW_MATHS(Narrow, Pair, sin, sin(a)) CORDON_NARROW_MATHS(Narrow, Pair, cos, cos(a))  \
    CORDON_NARROW_MATHS(Narrow, Pair, floor, floor(a)) CORDON_NARROW_MATHS(Narrow, Pair, ceil, ceil(a)) \
    CORDON_NARROW_MATHS(Narrow, Pair, trunc, trunc(a)) CORDON_NARROW_MATHS(Narrow, Pair, rint, rint(a)) \
    CORDON_UPDATE(atomicAdd, Narrow, old + value) CORDON_UPDATE(atomicAdd, Pair, old + value)
/* clang-format on */
