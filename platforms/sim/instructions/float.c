/* Floating-point arithmetic in every format. The approximate instructions are as exact as the
 * host's maths library. */
#include "platforms/sim/instructions/numbers.h"
#include "platforms/sim/instructions/rows.h"

#include <math.h>

typedef double Operation(const Instruction *in, Type type, double a, double b, double c);

/* Applies an operation to one number, or to each half of a pair. */
static inline uint64_t apply(Operation *operation, const Instruction *in, uint64_t a, uint64_t b,
                             uint64_t c)
{
    Type type = TYPES[in->type].half ? TYPES[in->type].half : in->type;
    uint64_t result = 0;
    for (unsigned at = 0; at < TYPES[in->type].bits; at += TYPES[type].bits) {
        double value = operation(in, type, numbers_decode(a >> at, type, in->flags),
                                 numbers_decode(b >> at, type, in->flags),
                                 numbers_decode(c >> at, type, in->flags));
        result |= numbers_encode(value, type, in->rounding, in->flags) << at;
    }
    return result;
}

#define OPERATION(linkage, name, ...)                                                              \
    static double name##_of(const Instruction *in, Type type, double a, double b, double c)        \
    {                                                                                              \
        return __VA_ARGS__;                                                                        \
    }                                                                                              \
    linkage SCALAR(name)                                                                           \
    {                                                                                              \
        return apply(name##_of, in, a, b, c);                                                      \
    }

/* Of two zeros the positive one is the greater, and a NaN gives way unless `.NaN` says otherwise.
 */
static double greater(const Instruction *in, double a, double b)
{
    if (isnan(a) || isnan(b))
        return in->flags & FLAG_NAN ? NAN : isnan(a) ? b : a;
    return a > b || (a == b && !signbit(a)) ? a : b;
}

OPERATION(, float_arithmetic, numbers_calculate(in->variant, type, in->rounding, a, b, c))
OPERATION(static, maximum, greater(in, a, b))
OPERATION(static, minimum, -greater(in, -a, -b))
OPERATION(static, absolute, fabs(a))
OPERATION(static, negated, -a)
OPERATION(static, with_sign, copysign(b, a))
OPERATION(static, reciprocal_root, 1 / sqrt(a))
OPERATION(static, sine, sin(a))
OPERATION(static, cosine, cos(a))
OPERATION(static, logarithm, log2(a))
OPERATION(static, exponential, exp2(a))
OPERATION(static, hyperbolic_tangent, tanh(a))

#define CLASSES "finite infinite number notanumber normal subnormal"

static SCALAR(has_class)
{
    int kind = in->type == TYPE_F32 ? fpclassify(float_of(a)) : fpclassify(double_of(a));
    const bool answers[] = {
        kind != FP_NAN && kind != FP_INFINITE, kind == FP_INFINITE, kind != FP_NAN, kind == FP_NAN,
        kind == FP_NORMAL || kind == FP_ZERO,  kind == FP_SUBNORMAL};
    return answers[in->variant];
}

static bool prepare_class(Instruction *in)
{
    return (in->variant = instruction_choice(in, CLASSES)) >= 0;
}

#define ROUNDED "rn rz rm rp ftz f32 f64 "
#define ARITHMETIC ROUNDED "sat" HALF_TYPES

const InstructionRow FLOAT_ROWS[] = {
    {"add", ARITHMETIC, "dss", float_arithmetic, .variant = '+'},
    {"sub", ARITHMETIC, "dss", float_arithmetic, .variant = '-'},
    {"mul", ARITHMETIC, "dss", float_arithmetic, .variant = '*'},
    {"fma", ARITHMETIC "relu", "dsss", float_arithmetic, .variant = 'f'},
    {"mad", ROUNDED "sat", "dsss", float_arithmetic, .variant = 'f'},
    {"div", ROUNDED "approx full", "dss", float_arithmetic, .variant = '/'},
    {"rcp", ROUNDED "approx", "ds", float_arithmetic, .variant = 'r'},
    {"sqrt", ROUNDED "approx", "ds", float_arithmetic, .variant = 's'},
    {"min", "ftz NaN f32 f64" HALF_TYPES, "dss", minimum},
    {"max", "ftz NaN f32 f64" HALF_TYPES, "dss", maximum},
    {"abs", "ftz f32 f64" HALF_TYPES, "ds", absolute},
    {"neg", "ftz f32 f64" HALF_TYPES, "ds", negated},
    {"copysign", "f32 f64", "dss", with_sign},
    {"rsqrt.approx", "ftz f32 f64", "ds", reciprocal_root},
    {"sin.approx", "ftz f32", "ds", sine},
    {"cos.approx", "ftz f32", "ds", cosine},
    {"lg2.approx", "ftz f32", "ds", logarithm},
    {"ex2.approx", "ftz f32" HALF_TYPES, "ds", exponential},
    {"tanh.approx", "f32" HALF_TYPES, "ds", hyperbolic_tangent},
    {"testp", "f32 f64 " CLASSES, "ds", has_class, .prepare = prepare_class},
    {0},
};
