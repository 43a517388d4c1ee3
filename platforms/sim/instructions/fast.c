/* Vectorised handlers for the opcodes that kernels spend their time in. Each is a loop over all
 * lanes that the compiler turns into a few instructions of the best set that the processor has. */
#include "platforms/sim/instructions/numbers.h"
#include "platforms/sim/instructions/rows.h"

#include <math.h>

typedef uint32_t U32;
typedef int32_t S32;
typedef uint64_t U64;
typedef int64_t S64;

#define WIDTH_U32 "n"
#define WIDTH_S32 "n"
#define WIDTH_float "n"
#define WIDTH_U64 "w"
#define WIDTH_S64 "w"
#define WIDTH_double "w"

#define OPERAND(Type, index)                                                                       \
    ((Type *)(sizeof(Type) == 8 ? (void *)wide(warp, &in->operands[index])                         \
                                : (void *)narrow(warp, &in->operands[index])))

/* A handler whose result is an expression of the sources `a`, `b` and `c`, of which an instruction
 * that has fewer repeats its last. */
#define DEFINE(name, Result, A, B, C, count, ...)                                                  \
    VECTORISED static HANDLER(name)                                                                \
    {                                                                                              \
        Result *result = OPERAND(Result, 0);                                                       \
        const A *first = OPERAND(A, 1);                                                            \
        const B *second = OPERAND(B, MIN(2, count));                                               \
        const C *third = OPERAND(C, count);                                                        \
        EACH_LANE_AT_ONCE (lane) {                                                                 \
            G_GNUC_UNUSED A a = first[lane];                                                       \
            G_GNUC_UNUSED B b = second[lane];                                                      \
            G_GNUC_UNUSED C c = third[lane];                                                       \
            result[lane] = (Result)(__VA_ARGS__);                                                  \
        }                                                                                          \
    }
#define DEFINE_1(name, opcodes, Result, A, ...) DEFINE(name, Result, A, A, A, 1, __VA_ARGS__)
#define DEFINE_2(name, opcodes, Result, A, B, ...) DEFINE(name, Result, A, B, B, 2, __VA_ARGS__)
#define DEFINE_3(name, opcodes, Result, A, C, ...) DEFINE(name, Result, A, A, C, 3, __VA_ARGS__)
#define FORM_1(name, opcodes, Result, A, ...) {opcodes, WIDTH_##Result WIDTH_##A, name},
#define FORM_2(name, opcodes, Result, A, B, ...)                                                   \
    {opcodes, WIDTH_##Result WIDTH_##A WIDTH_##B, name},
#define FORM_3(name, opcodes, Result, A, C, ...)                                                   \
    {opcodes, WIDTH_##Result WIDTH_##A WIDTH_##A WIDTH_##C, name},

#define DEFINE_TEST(name, opcodes, Type, ...)                                                      \
    VECTORISED static HANDLER(name)                                                                \
    {                                                                                              \
        const Type *first = OPERAND(Type, 1), *second = OPERAND(Type, 2);                          \
        Lanes set = 0;                                                                             \
        EACH_LANE_AT_ONCE (lane) {                                                                 \
            Type a = first[lane], b = second[lane];                                                \
            set |= LANE_BITS[lane] & -(Lanes)(__VA_ARGS__);                                        \
        }                                                                                          \
        write_predicate(warp, in->operands, lanes, set);                                           \
    }
#define FORM_TEST(name, opcodes, Type, ...) {opcodes, "p" WIDTH_##Type WIDTH_##Type, name},

#define DEFINE_SELECT(name, opcodes, Type)                                                         \
    VECTORISED static HANDLER(name)                                                                \
    {                                                                                              \
        Type *result = OPERAND(Type, 0);                                                           \
        const Type *first = OPERAND(Type, 1), *second = OPERAND(Type, 2);                          \
        Lanes set = read_predicate(warp, &in->operands[3]);                                        \
        EACH_LANE_AT_ONCE (lane) {                                                                 \
            Type a = first[lane], b = second[lane];                                                \
            result[lane] = set & LANE_BITS[lane] ? a : b;                                          \
        }                                                                                          \
    }
#define FORM_SELECT(name, opcodes, Type)                                                           \
    {opcodes, WIDTH_##Type WIDTH_##Type WIDTH_##Type "p", name},

#define DEFINE_LOGIC(name, opcodes, widths, ...)                                                   \
    static HANDLER(name)                                                                           \
    {                                                                                              \
        Lanes a = read_predicate(warp, &in->operands[1]);                                          \
        G_GNUC_UNUSED Lanes b = read_predicate(warp, &in->operands[sizeof widths - 2]);            \
        write_predicate(warp, in->operands, lanes, __VA_ARGS__);                                   \
    }
#define FORM_LOGIC(name, opcodes, widths, ...) {opcodes, widths, name},

ALWAYS_INLINE float greater(float a, float b)
{
    float of_equals = float_of(float_bits(a) & float_bits(b));
    return a == b ? of_equals : a > b || b != b ? a : b;
}

ALWAYS_INLINE U32 permute(U32 a, U32 b, U32 c)
{
    U32 result = 0;
    for (int at = 0; at < 4; at++) {
        U32 selector = c >> 4 * at, byte = (selector & 4 ? b : a) >> (selector & 3) * 8 & 0xff;
        result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * at;
    }
    return result;
}

ALWAYS_INLINE U32 dot(U32 a, U32 b, U32 c)
{
    for (int at = 0; at < 32; at += 8)
        c += (U32)(((S32)(a << at) >> 24) * ((S32)(b << at) >> 24));
    return c;
}

/* Sums and products of halves are exact enough in a float for one more rounding to do no harm. */
#define HALF(x) f16_to_float(x)
#define BOTH_HALVES(operation)                                                                     \
    f16_from_float(operation(HALF(a), HALF(b), HALF(c))) |                                         \
        f16_from_float(operation(HALF(a >> 16), HALF(b >> 16), HALF(c >> 16))) << 16
#define SUM(a, b, c) (a + b)
#define PRODUCT(a, b, c) (a * b)

/* clang-format off */
#define ORDERS(X, Type, name)                                                                      \
    X##_TEST(less_##name, "setp.lt." #name, Type, a < b)                                           \
    X##_TEST(at_most_##name, "setp.le." #name, Type, a <= b)                                       \
    X##_TEST(more_##name, "setp.gt." #name, Type, a > b)                                           \
    X##_TEST(at_least_##name, "setp.ge." #name, Type, a >= b)
#define ALL_FORMS(X)                                                                               \
    X##_1(copy_32, "mov.b32 mov.u32 mov.s32 mov.f32 mov.b16 mov.u16 cvt.u16.u32", U32, U32, a)     \
    X##_1(copy_64, "mov.b64 mov.u64 mov.s64 mov.f64 cvta.to.global.u64 cvta.global.u64 cvta.const.u64", U64, U64, a) \
    X##_1(shared_to_generic, "cvta.shared.u64", U64, U64, SHARED_WINDOW | (U32)a)                  \
    X##_1(generic_to_shared, "cvta.to.shared.u64", U64, U64, (U32)a)                               \
    X##_2(add_32, "add.s32 add.u32 add.s16", U32, U32, U32, a + b)                                 \
    X##_2(add_64, "add.s64 add.u64", U64, U64, U64, a + b)                                         \
    X##_2(subtract_32, "sub.s32 sub.u32 sub.s16", U32, U32, U32, a - b)                            \
    X##_2(subtract_64, "sub.s64", U64, U64, U64, a - b)                                            \
    X##_2(multiply_32, "mul.lo.s32 mul.lo.u32 mul.lo.s16", U32, U32, U32, a * b)                   \
    X##_2(multiply_64, "mul.lo.s64", U64, U64, U64, a * b)                                         \
    X##_2(multiply_wide_s32, "mul.wide.s32", S64, S32, S32, (S64)a * b)                            \
    X##_2(multiply_wide_u32, "mul.wide.u32", U64, U32, U32, (U64)a * b)                            \
    X##_2(multiply_high_s32, "mul.hi.s32", S32, S32, S32, (S64)a * b >> 32)                        \
    X##_2(multiply_high_u32, "mul.hi.u32", U32, U32, U32, (U64)a * b >> 32)                        \
    X##_3(multiply_add_32, "mad.lo.s32 mad.lo.u32", U32, U32, U32, a * b + c)                      \
    X##_2(minimum_s32, "min.s32", S32, S32, S32, MIN(a, b))                                        \
    X##_2(maximum_s32, "max.s32", S32, S32, S32, MAX(a, b))                                        \
    X##_2(and_32, "and.b32 and.b16", U32, U32, U32, a & b)                                         \
    X##_2(and_64, "and.b64", U64, U64, U64, a & b)                                                 \
    X##_2(or_32, "or.b32 or.b16", U32, U32, U32, a | b)                                            \
    X##_2(or_64, "or.b64", U64, U64, U64, a | b)                                                   \
    X##_2(xor_32, "xor.b32 xor.b16", U32, U32, U32, a ^ b)                                         \
    X##_2(left_32, "shl.b32 shl.b16", U32, U32, U32, b < 32 ? a << b % 32 : 0)                     \
    X##_2(left_64, "shl.b64", U64, U64, U32, b < 64 ? a << (U64)b % 64 : 0)                        \
    X##_2(right_u32, "shr.u32", U32, U32, U32, b < 32 ? a >> b % 32 : 0)                           \
    X##_2(right_s32, "shr.s32", S32, S32, U32, a >> MIN(b, 31))                                    \
    X##_2(right_u64, "shr.u64", U64, U64, U32, b < 64 ? a >> (U64)b % 64 : 0)                      \
    X##_3(extract_u32, "bfe.u32", U32, U32, U32, (U64)a >> MIN(b & 0xff, 32) & ((1ULL << MIN(c & 0xff, 32)) - 1)) \
    X##_3(permute_32, "prmt.b32", U32, U32, U32, permute(a, b, c))                                 \
    X##_3(dot_s32, "dp4a.s32.s32", U32, U32, U32, dot(a, b, c))                                    \
    X##_1(widen_s32, "cvt.s64.s32", S64, S32, a)                                                   \
    X##_1(widen_u32, "cvt.u64.u32", U64, U32, a)                                                   \
    X##_1(widen_u16, "cvt.u32.u16", U32, U32, a & 0xffff)                                          \
    X##_1(truncate_64, "cvt.u32.u64", U32, U64, a)                                                 \
    X##_1(float_from_s32, "cvt.rn.f32.s32", float, S32, a)                                         \
    X##_1(float_from_f16, "cvt.f32.f16", float, U32, f16_to_float(a))                              \
    X##_1(float_to_f16, "cvt.rn.f16.f32", U32, float, f16_from_float(a))                           \
    X##_1(float_from_bf16, "cvt.f32.bf16", float, U32, bf16_to_float(a))                           \
    X##_1(float_to_bf16, "cvt.rn.bf16.f32", U32, float, bf16_from_float(a))                        \
    X##_2(add_f32, "add.f32 add.rn.f32", float, float, float, a + b)                               \
    X##_2(subtract_f32, "sub.f32 sub.rn.f32", float, float, float, a - b)                          \
    X##_2(multiply_f32, "mul.f32 mul.rn.f32", float, float, float, a * b)                          \
    X##_2(divide_f32, "div.rn.f32", float, float, float, a / b)                                    \
    X##_3(fused_f32, "fma.rn.f32", float, float, float, fmaf(a, b, c))                             \
    X##_1(root_f32, "sqrt.rn.f32", float, float, sqrtf(a))                                         \
    X##_1(negate_f32, "neg.f32", float, float, -a)                                                 \
    X##_1(absolute_f32, "abs.f32", float, float, fabsf(a))                                         \
    X##_2(maximum_f32, "max.f32", float, float, float, greater(a, b))                              \
    X##_2(minimum_f32, "min.f32", float, float, float, -greater(-a, -b))                           \
    X##_2(add_f64, "add.f64 add.rn.f64", double, double, double, a + b)                            \
    X##_2(multiply_f64, "mul.f64 mul.rn.f64", double, double, double, a * b)                       \
    X##_3(fused_f64, "fma.rn.f64", double, double, double, fma(a, b, c))                           \
    X##_2(add_f16, "add.f16 add.rn.f16 add.f16x2 add.rn.f16x2", U32, U32, U32, BOTH_HALVES(SUM))   \
    X##_2(multiply_f16, "mul.f16 mul.rn.f16 mul.f16x2 mul.rn.f16x2", U32, U32, U32, BOTH_HALVES(PRODUCT)) \
    X##_3(fused_f16, "fma.rn.f16 fma.rn.f16x2", U32, U32, U32, BOTH_HALVES(fma_to_odd))            \
    X##_TEST(equal_32, "setp.eq.s32 setp.eq.u32 setp.eq.b32", U32, a == b)                         \
    X##_TEST(unequal_32, "setp.ne.s32 setp.ne.u32 setp.ne.b32", U32, a != b)                       \
    X##_TEST(equal_64, "setp.eq.s64", U64, a == b)                                                 \
    X##_TEST(unequal_64, "setp.ne.s64", U64, a != b)                                               \
    ORDERS(X, S32, s32) ORDERS(X, U32, u32) ORDERS(X, S64, s64) ORDERS(X, U64, u64) ORDERS(X, float, f32) \
    X##_SELECT(select_32, "selp.b32 selp.u32 selp.s32 selp.f32 selp.b16 selp.u16", U32)            \
    X##_SELECT(select_64, "selp.b64 selp.u64 selp.s64 selp.f64", U64)                              \
    X##_LOGIC(copy_predicate, "mov.pred", "pp", a)                                                 \
    X##_LOGIC(not_predicate, "not.pred", "pp", ~a)                                                 \
    X##_LOGIC(and_predicate, "and.pred", "ppp", a & b)                                             \
    X##_LOGIC(or_predicate, "or.pred", "ppp", a | b)                                               \
    X##_LOGIC(xor_predicate, "xor.pred", "ppp", a ^ b)
/* clang-format on */

ALL_FORMS(DEFINE)

const FastForm FAST_FORMS[] = {ALL_FORMS(FORM){0}};
