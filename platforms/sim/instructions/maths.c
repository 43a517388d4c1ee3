/* The maths library of device code, which is the host's own, and the functions that CUDA adds to
 * it. None of NVIDIA's is used, so results may differ from a device's within its documented error.
 */
#include "platforms/sim/instructions/library.h"
#include "platforms/sim/instructions/numbers.h"
#include "platforms/sim/instructions/rows.h"

#include <math.h>

/* Newton's method, on erf near zero and on the logarithm of erfc in the tail. */
static double invert(long double erf_value, long double erfc_value)
{
    if (!(erfc_value > 0))
        return erfc_value == 0 ? INFINITY : NAN;
    bool is_tail = erfc_value < 0.5;
    long double x = is_tail ? sqrtl(-logl(erfc_value)) : erf_value;
    for (int step = 0; step < 7; step++) {
        long double slope = M_2_SQRTPIl * expl(-x * x), tail = is_tail ? erfcl(x) : 0;
        x += (is_tail ? logl(tail / erfc_value) * tail : erf_value - erfl(x)) / slope;
    }
    return (double)x;
}

double cordon_sim_erfinv(double value)
{
    return copysign(invert(fabs(value), 1.0L - fabs(value)), value);
}

double cordon_sim_erfcinv(double value)
{
    return value > 1 ? -invert(value - 1.0L, 2.0L - value) : invert(1.0L - value, value);
}

/* The sine of so many half turns, reduced exactly, so that the zeros are exact too. */
static double sine_of_turn(long double half_turns)
{
    long double rest = remainderl(half_turns, 2);
    return (double)sinl(M_PIl * (fabsl(rest) > 0.5 ? copysignl(1, rest) - rest : rest));
}

double cordon_sim_sinpi(double x)
{
    return sine_of_turn(x);
}

double cordon_sim_cospi(double x)
{
    return sine_of_turn(0.5L - fabs(remainder(x, 2.0)));
}

double cordon_sim_rcbrt(double x)
{
    return (double)(1 / cbrtl(x));
}

double cordon_sim_erfcx(double x)
{
    if (x < 100)
        return (double)(expl((long double)x * x) * erfcl(x));
    return (1 - (0.5 - (0.75 - 1.875 / x / x) / x / x) / x / x) / x * (M_2_SQRTPI / 2);
}

double cordon_sim_normcdf(double x)
{
    return (double)(erfcl(-x * M_SQRT1_2l) / 2);
}

static long double norm(double a, double b, double c, double d)
{
    return hypotl(hypotl(a, b), hypotl(c, d));
}

double cordon_sim_norm(double a, double b, double c, double d)
{
    return (double)norm(a, b, c, d);
}

double cordon_sim_rnorm(double a, double b, double c, double d)
{
    return (double)(1 / norm(a, b, c, d));
}

/* A function of C's for double and for float. `X` and `Y` are its first two arguments. */
#define BOTH(name, shape, returned, ...)                                                           \
    static SCALAR(call_##name)                                                                     \
    {                                                                                              \
        G_GNUC_UNUSED double X = double_of(a), Y = double_of(b);                                   \
        return returned(double, name(__VA_ARGS__));                                                \
    }                                                                                              \
    static SCALAR(call_##name##f)                                                                  \
    {                                                                                              \
        G_GNUC_UNUSED float X = float_of(a), Y = float_of(b);                                      \
        return returned(float, name##f(__VA_ARGS__));                                              \
    }
#define OURS(name, shape, ...)                                                                     \
    static SCALAR(call_##name)                                                                     \
    {                                                                                              \
        return __VA_ARGS__;                                                                        \
    }
#define REAL(type, value) type##_bits(value)
#define WHOLE(type, value) (uint64_t)(value)

/* clang-format off */
#define UNARY(both, name) both(name, "ds", REAL, X)
#define BINARY(both, name) both(name, "dss", REAL, X, Y)
#define OUR_UNARY(ours, name) ours(name, "ds", double_bits(name(double_of(a))))
#define OUR_NORM(ours, name)                                                                       \
    ours(name, "dssss", double_bits(name(double_of(a), double_of(b), double_of(c), double_of(d))))
#define FUNCTIONS(both, ours)                                                                      \
    UNARY(both, acos) UNARY(both, acosh) UNARY(both, asin) UNARY(both, asinh) UNARY(both, atan)    \
    UNARY(both, atanh) UNARY(both, cbrt) UNARY(both, cos) UNARY(both, cosh) UNARY(both, erf)       \
    UNARY(both, erfc) UNARY(both, exp) UNARY(both, exp10) UNARY(both, exp2) UNARY(both, expm1)     \
    UNARY(both, j0) UNARY(both, j1) UNARY(both, lgamma) UNARY(both, log) UNARY(both, log10)        \
    UNARY(both, log1p) UNARY(both, log2) UNARY(both, logb) UNARY(both, sin) UNARY(both, sinh)      \
    UNARY(both, tan) UNARY(both, tanh) UNARY(both, tgamma) UNARY(both, y0) UNARY(both, y1)         \
    BINARY(both, atan2) BINARY(both, fdim) BINARY(both, fmod) BINARY(both, hypot)                  \
    BINARY(both, nextafter) BINARY(both, pow) BINARY(both, remainder)                              \
    both(ldexp, "dss", REAL, X, (int)b) both(scalbn, "dss", REAL, X, (int)b)                       \
    both(scalbln, "dss", REAL, X, (long)b) both(ilogb, "ds", WHOLE, X)                             \
    both(jn, "dss", REAL, (int)a, Y) both(yn, "dss", REAL, (int)a, Y)                              \
    both(lrint, "ds", WHOLE, X) both(llrint, "ds", WHOLE, X)                                       \
    both(lround, "ds", WHOLE, X) both(llround, "ds", WHOLE, X)                                     \
    OUR_UNARY(ours, cordon_sim_erfinv) OUR_UNARY(ours, cordon_sim_erfcinv)                         \
    OUR_UNARY(ours, cordon_sim_erfcx) OUR_UNARY(ours, cordon_sim_normcdf)                          \
    OUR_UNARY(ours, cordon_sim_sinpi) OUR_UNARY(ours, cordon_sim_cospi)                            \
    OUR_UNARY(ours, cordon_sim_rcbrt) OUR_NORM(ours, cordon_sim_norm) OUR_NORM(ours, cordon_sim_rnorm) \
    ours(nan, "ds", double_bits(NAN)) ours(nanf, "ds", float_bits(NAN))                            \
    ours(cordon_sim_narrow, "dssss", cordon_sim_narrow(double_of(a), (int)b, (int)c, (int)d))      \
    ours(cordon_sim_widen, "dss", float_bits(cordon_sim_widen(a, (int)b)))
/* clang-format on */

FUNCTIONS(BOTH, OURS)

#define OUR_ROW(name, shape, ...) {#name, "", shape, call_##name},
#define BOTH_ROWS(name, shape, ...) OUR_ROW(name, shape) OUR_ROW(name##f, shape)
static const InstructionRow MATHS_ROWS[] = {FUNCTIONS(BOTH_ROWS, OUR_ROW){0}};
const InstructionRow *const LIBRARY_MATHS = MATHS_ROWS;
