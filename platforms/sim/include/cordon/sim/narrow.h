/* What half and bfloat16 have in common. `type` is the name in PTX. What is no instruction there is
 * done in double and rounded once. */
#pragma once

/* clang-format off */
/* An integer that a double cannot hold keeps a trace of its low bits, so that it is rounded once. */
template <class Whole> CORDON_BOTH double cordon_to_double(Whole value)
{
    unsigned long long size = value < 0 ? -(unsigned long long)value : value;
    if (size >> 53)
        size = (size & ~0x7ffULL) | (size & 0x7ff ? 0x800 : 0);
    return value < 0 ? -(double)size : (double)size;
}

#define CORDON_NARROW_FROM(Narrow, Type) CORDON_BOTH Narrow(Type value) : __x(cordon_round(cordon_to_double(value)).__x) {}
#define CORDON_NARROW_PTX(Narrow, text, ...) Narrow(Narrow##_raw{CORDON_PTX(unsigned short, "h", text, __VA_ARGS__)})

/* The operators are friends, so that only narrow operands find them. As in CUDA, mixing a narrow
 * value with a float is ambiguous. */
#define CORDON_NARROW_OPERATOR(Narrow, sign, opcode)                                               \
    friend CORDON_BOTH Narrow operator sign(const Narrow &a, const Narrow &b)                      \
    { return CORDON_BY_SIDE(CORDON_NARROW_PTX(Narrow, opcode " %0, %1, %2", "h"(a.__x), "h"(b.__x)), (double)(float)a sign (float)b); } \
    friend CORDON_BOTH Narrow &operator sign##=(Narrow &a, const Narrow &b) { return a = a sign b; }
#define CORDON_PAIR_OPERATOR(Pair, sign, opcode)                                                   \
    friend CORDON_BOTH Pair operator sign(const Pair &a, const Pair &b) { return {a.x sign b.x, a.y sign b.y}; } \
    friend CORDON_BOTH Pair &operator sign##=(Pair &a, const Pair &b) { return a = a sign b; }
#define CORDON_NARROW_ORDER(Narrow, sign)                                                          \
    friend CORDON_BOTH bool operator sign(const Narrow &a, const Narrow &b) { return (float)a sign (float)b; }
#define CORDON_PAIR_ORDER(Pair, sign)                                                              \
    friend CORDON_BOTH bool operator sign(const Pair &a, const Pair &b) { return a.x sign b.x && a.y sign b.y; }
#define CORDON_OPERATORS(arithmetic, order, Type, type)                                            \
    arithmetic(Type, +, "add" type) arithmetic(Type, -, "sub" type) arithmetic(Type, *, "mul" type) \
    order(Type, ==) order(Type, !=) order(Type, <) order(Type, >) order(Type, <=) order(Type, >=)  \
    CORDON_BOTH Type operator+() const { return *this; }

#define CORDON_NARROW_TYPES(Narrow, Pair, format, type)                                            \
    struct Narrow##_raw { unsigned short x; };                                                     \
    struct alignas(4) Pair##_raw { unsigned short x, y; };                                         \
    struct Narrow {                                                                                \
        unsigned short __x;                                                                        \
        Narrow() = default;                                                                        \
        CORDON_BOTH constexpr Narrow(const Narrow##_raw &raw) : __x(raw.x) {}                    \
        static CORDON_BOTH Narrow cordon_round(double value, int rounding = CORDON_SIM_RN) \
        { return Narrow##_raw{(unsigned short)cordon_sim_narrow(value, format, rounding, false)}; } \
        CORDON_BOTH Narrow(double value) : __x(cordon_round(value).__x) {}                         \
        CORDON_BOTH Narrow(float value)                                                            \
        { __x = CORDON_BY_SIDE(CORDON_PTX(unsigned short, "h", "cvt.rn" type ".f32 %0, %1", "f"(value)), cordon_round(value).__x); } \
        CORDON_NARROW_FROM(Narrow, int) CORDON_NARROW_FROM(Narrow, unsigned)                       \
        CORDON_NARROW_FROM(Narrow, long) CORDON_NARROW_FROM(Narrow, unsigned long)                 \
        CORDON_NARROW_FROM(Narrow, long long) CORDON_NARROW_FROM(Narrow, unsigned long long)       \
        CORDON_BOTH operator float() const                                                         \
        { return CORDON_BY_SIDE(CORDON_PTX(float, "f", "cvt.f32" type " %0, %1", "h"(__x)), cordon_sim_widen(__x, format)); } \
        CORDON_BOTH explicit operator bool() const { return __x & 0x7fff; }                        \
        friend CORDON_BOTH Narrow operator/(const Narrow &a, const Narrow &b) { return (float)a / (float)b; } \
        friend CORDON_BOTH Narrow &operator/=(Narrow &a, const Narrow &b) { return a = a / b; }    \
        CORDON_BOTH operator Narrow##_raw() const { return {__x}; }                              \
        CORDON_OPERATORS(CORDON_NARROW_OPERATOR, CORDON_NARROW_ORDER, Narrow, type)                \
        CORDON_BOTH Narrow operator-() const { return -(float)*this; }                           \
        CORDON_BOTH Narrow &operator++() { return *this += Narrow(1); }                          \
        CORDON_BOTH Narrow operator++(int) { Narrow old = *this; return ++*this, old; }          \
        CORDON_BOTH Narrow operator--(int) { Narrow old = *this; return --*this, old; }          \
        CORDON_BOTH void operator=(const Narrow##_raw &raw) volatile { __x = raw.x; }            \
        CORDON_BOTH Narrow &operator=(const Narrow##_raw &raw) { return __x = raw.x, *this; }    \
        CORDON_BOTH operator Narrow##_raw() const volatile { return {__x}; }                     \
        CORDON_BOTH Narrow &operator--() { return *this -= Narrow(1); }                          \
    };                                                                                             \
    struct alignas(4) Pair {                                                                       \
        Narrow x, y;                                                                               \
        Pair() = default;                                                                          \
        CORDON_BOTH constexpr Pair(const Narrow &low, const Narrow &high) : x(low), y(high) {}   \
        CORDON_BOTH Pair(const Pair##_raw &raw) : x(Narrow##_raw{raw.x}), y(Narrow##_raw{raw.y}) {} \
        CORDON_BOTH operator Pair##_raw() const { return {x.__x, y.__x}; }                       \
        CORDON_OPERATORS(CORDON_PAIR_OPERATOR, CORDON_PAIR_ORDER, Pair, ) CORDON_PAIR_OPERATOR(Pair, /, ) \
        CORDON_BOTH Pair operator-() const { return {-x, -y}; }                                  \
    };

#define CORDON_NARROW_WHOLE(r, rounding, Narrow, name, whole, Whole)                               \
    CORDON_BOTH Whole __##name##2##whole##_##r(Narrow a) { return cordon_to_whole<Whole>((float)a, rounding); } \
    CORDON_BOTH Narrow __##whole##2##name##_##r(Whole a)                                                \
    { return Narrow::cordon_round(cordon_to_double(a), rounding); }
#define CORDON_NARROW_ROUNDED(r, rounding, mode, Narrow, name)                                     \
    CORDON_BOTH Narrow __float2##name##_##r(float a) { return rounding == CORDON_SIM_RN ? Narrow(a) : Narrow::cordon_round(a, rounding); } \
    CORDON_NARROW_WHOLE(r, rounding, Narrow, name, short, short)                                   \
    CORDON_NARROW_WHOLE(r, rounding, Narrow, name, ushort, unsigned short)                         \
    CORDON_NARROW_WHOLE(r, rounding, Narrow, name, int, int)                                       \
    CORDON_NARROW_WHOLE(r, rounding, Narrow, name, uint, unsigned)                                 \
    CORDON_NARROW_WHOLE(r, rounding, Narrow, name, ll, long long)                                  \
    CORDON_NARROW_WHOLE(r, rounding, Narrow, name, ull, unsigned long long)

/* `name` is half or bfloat16, and `names` its plural. */
#define CORDON_NARROW_CONVERSIONS(Narrow, Pair, name, names)                                       \
    CORDON_EACH_ROUNDING(CORDON_NARROW_ROUNDED, Narrow, name)                                      \
    CORDON_BOTH Narrow __float2##name(float a) { return a; }                                            \
    CORDON_BOTH Narrow __double2##name(double a) { return a; }                                          \
    CORDON_BOTH float __##name##2float(Narrow a) { return a; }                                          \
    CORDON_BOTH Pair make_##name##2(Narrow a, Narrow b) { return {a, b}; }                              \
    CORDON_BOTH Pair __float2##name##2_rn(float a) { return {a, a}; }                                   \
    CORDON_BOTH Pair __floats2##name##2_rn(float a, float b) { return {a, b}; }                         \
    CORDON_BOTH Pair __float22##name##2_rn(float2 a) { return {a.x, a.y}; }                             \
    CORDON_BOTH float2 __##name##22float2(Pair a) { return {a.x, a.y}; }                                \
    CORDON_BOTH Pair __##name##2##name##2(Narrow a) { return {a, a}; }                                  \
    CORDON_BOTH Pair __##names##2##name##2(Narrow a, Narrow b) { return {a, b}; }                       \
    CORDON_BOTH Narrow __low2##name(Pair a) { return a.x; }                                             \
    CORDON_BOTH Narrow __high2##name(Pair a) { return a.y; }                                            \
    CORDON_BOTH float __low2float(Pair a) { return a.x; }                                               \
    CORDON_BOTH float __high2float(Pair a) { return a.y; }                                              \
    CORDON_BOTH Pair __low2##name##2(Pair a) { return {a.x, a.x}; }                                     \
    CORDON_BOTH Pair __high2##name##2(Pair a) { return {a.y, a.y}; }                                    \
    CORDON_BOTH Pair __lows2##name##2(Pair a, Pair b) { return {a.x, b.x}; }                            \
    CORDON_BOTH Pair __highs2##name##2(Pair a, Pair b) { return {a.y, b.y}; }                           \
    CORDON_BOTH Pair __lowhigh2highlow(Pair a) { return {a.y, a.x}; }                                   \
    CORDON_BOTH short __##name##_as_short(Narrow a) { return a.__x; }                                   \
    CORDON_BOTH unsigned short __##name##_as_ushort(Narrow a) { return a.__x; }                         \
    CORDON_BOTH Narrow __short_as_##name(short a) { return Narrow##_raw{(unsigned short)a}; }           \
    CORDON_BOTH Narrow __ushort_as_##name(unsigned short a) { return Narrow##_raw{a}; }

/* Each defines a function and its twin for pairs. */
#define CORDON_NARROW_1(Narrow, Pair, one, two, result)                                            \
    CORDON_BOTH Narrow one(Narrow narrow_a) { float a = narrow_a; return result; }               \
    CORDON_BOTH Pair two(Pair a) { return {one(a.x), one(a.y)}; }
#define CORDON_NARROW_2(Narrow, Pair, name, suffix, result)                                        \
    CORDON_BOTH Narrow __h##name##suffix(Narrow narrow_a, Narrow narrow_b)                              \
    { float a = narrow_a, b = narrow_b; return result; }                            \
    CORDON_BOTH Pair __h##name##2##suffix(Pair a, Pair b) { return {__h##name##suffix(a.x, b.x), __h##name##suffix(a.y, b.y)}; }
#define CORDON_NARROW_FMA(Narrow, Pair, suffix, opcode)                                            \
    CORDON_DEVICE Narrow __hfma##suffix(Narrow a, Narrow b, Narrow c)                              \
    { return CORDON_NARROW_PTX(Narrow, opcode " %0, %1, %2, %3", "h"(a.__x), "h"(b.__x), "h"(c.__x)); } \
    CORDON_DEVICE Pair __hfma2##suffix(Pair a, Pair b, Pair c) { return {__hfma##suffix(a.x, b.x, c.x), __hfma##suffix(a.y, b.y, c.y)}; }
#define CORDON_NARROW_TEST(Narrow, Pair, name, result)                                             \
    CORDON_BOTH bool __h##name(Narrow a, Narrow b) { return result; }                                   \
    CORDON_BOTH Pair __h##name##2(Pair a, Pair b) { return {(int)__h##name(a.x, b.x), (int)__h##name(a.y, b.y)}; } \
    CORDON_BOTH unsigned __h##name##2_mask(Pair a, Pair b) { return __h##name(a.x, b.x) * 0xffffU | __h##name(a.y, b.y) * 0xffff0000U; } \
    CORDON_BOTH bool __hb##name##2(Pair a, Pair b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); }
#define CORDON_NARROW_BASIC(Narrow, Pair, name, sign)                                              \
    CORDON_NARROW_2(Narrow, Pair, name, , narrow_a sign narrow_b) CORDON_NARROW_2(Narrow, Pair, name, _rn, narrow_a sign narrow_b) \
    CORDON_NARROW_2(Narrow, Pair, name, _sat, cordon_saturate((double)a sign b))
#define CORDON_NARROW_ATOMIC(Type, Bits, in, type)                                                 \
    CORDON_DEVICE Type atomicAdd(Type *address, Type value)                                        \
    { return cordon_bits<Type>(CORDON_ORDERED_PTX(Bits, in, "atom.add.noftz" type " %0, [%1], %2", "l"(address), in(cordon_bits<Bits>(value)))); }
#define CORDON_NARROW_MATHS(Narrow, Pair, name, result) CORDON_NARROW_1(Narrow, Pair, h##name, h2##name, result)

CORDON_BOTH double cordon_saturate(double a) { return a > 1 ? 1 : a > 0 ? a : 0; }

#define CORDON_NARROW_FUNCTIONS(Narrow, Pair, type)                                                \
    CORDON_NARROW_BASIC(Narrow, Pair, add, +) CORDON_NARROW_BASIC(Narrow, Pair, sub, -)            \
    CORDON_NARROW_BASIC(Narrow, Pair, mul, *)                                                      \
    CORDON_BOTH Narrow __hdiv(Narrow a, Narrow b) { return a / b; }                                     \
    CORDON_BOTH Pair __h2div(Pair a, Pair b) { return a / b; }                                          \
    CORDON_NARROW_2(Narrow, Pair, max, , fmaxf(a, b))                                              \
    CORDON_NARROW_2(Narrow, Pair, min, , fminf(a, b))                                             \
    CORDON_NARROW_2(Narrow, Pair, max, _nan, a != a || b != b ? NAN : fmaxf(a, b))                 \
    CORDON_NARROW_2(Narrow, Pair, min, _nan, a != a || b != b ? NAN : fminf(a, b))                \
    CORDON_NARROW_FMA(Narrow, Pair, , "fma.rn" type) CORDON_NARROW_FMA(Narrow, Pair, _sat, "fma.rn.sat" type) \
    CORDON_NARROW_FMA(Narrow, Pair, _relu, "fma.rn.relu" type)                                     \
    CORDON_NARROW_1(Narrow, Pair, __hneg, __hneg2, -a) CORDON_NARROW_1(Narrow, Pair, __habs, __habs2, fabs(a)) \
    CORDON_NARROW_TEST(Narrow, Pair, eq, a == b) CORDON_NARROW_TEST(Narrow, Pair, ne, a < b || a > b) \
    CORDON_NARROW_TEST(Narrow, Pair, lt, a < b) CORDON_NARROW_TEST(Narrow, Pair, le, a <= b)       \
    CORDON_NARROW_TEST(Narrow, Pair, gt, a > b) CORDON_NARROW_TEST(Narrow, Pair, ge, a >= b)       \
    CORDON_NARROW_TEST(Narrow, Pair, equ, !(a < b || a > b)) CORDON_NARROW_TEST(Narrow, Pair, neu, a != b) \
    CORDON_NARROW_TEST(Narrow, Pair, ltu, !(a >= b)) CORDON_NARROW_TEST(Narrow, Pair, leu, !(a > b)) \
    CORDON_NARROW_TEST(Narrow, Pair, gtu, !(a <= b)) CORDON_NARROW_TEST(Narrow, Pair, geu, !(a < b)) \
    CORDON_BOTH bool __hisnan(Narrow a) { return a != a; }                                              \
    CORDON_BOTH Pair __hisnan2(Pair a) { return __hneu2(a, a); }                                        \
    CORDON_BOTH int __hisinf(Narrow a) { return ((float)a == INFINITY) - ((float)a == -INFINITY); }     \
    CORDON_NARROW_MATHS(Narrow, Pair, sqrt, sqrt(a)) CORDON_NARROW_1(Narrow, Pair, hrsqrt, h2rsqrt, 1 / sqrt(a)) \
    CORDON_NARROW_MATHS(Narrow, Pair, rcp, 1 / a) CORDON_NARROW_MATHS(Narrow, Pair, tanh, tanh(a)) \
    CORDON_NARROW_MATHS(Narrow, Pair, exp, exp(a)) CORDON_NARROW_MATHS(Narrow, Pair, log, log(a))  \
    CORDON_NARROW_MATHS(Narrow, Pair, exp2, exp2(a)) CORDON_NARROW_MATHS(Narrow, Pair, log2, log2(a)) \
    CORDON_NARROW_MATHS(Narrow, Pair, exp10, exp10(a)) CORDON_NARROW_MATHS(Narrow, Pair, log10, log10(a)) \
    CORDON_NARROW_MATHS(Narrow, Pair, sin, sin(a)) CORDON_NARROW_MATHS(Narrow, Pair, cos, cos(a))  \
    CORDON_NARROW_MATHS(Narrow, Pair, floor, floor(a)) CORDON_NARROW_MATHS(Narrow, Pair, ceil, ceil(a)) \
    CORDON_NARROW_MATHS(Narrow, Pair, trunc, trunc(a)) CORDON_NARROW_MATHS(Narrow, Pair, rint, rint(a)) \
    CORDON_NARROW_ATOMIC(Narrow, unsigned short, "h", type) CORDON_NARROW_ATOMIC(Pair, unsigned, "r", type "x2")
/* clang-format on */
