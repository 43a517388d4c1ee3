/* Arithmetic that C has no spelling for: directed rounding, narrow formats and inverse errors. */
#include "platforms/sim/module.h"

#include <fenv.h>
#include <math.h>

static const int MODES[] = {FE_TONEAREST, FE_TOWARDZERO, FE_UPWARD, FE_DOWNWARD};

#define CALCULATE(fused, root)                                                                     \
    (operation == '+'   ? a + b                                                                    \
     : operation == '-' ? a - b                                                                    \
     : operation == '*' ? a * b                                                                    \
     : operation == '/' ? a / b                                                                    \
     : operation == 'f' ? fused(a, b, c)                                                           \
                        : root(a))

static void round_towards(CordonSimRounding rounding)
{
    if (rounding != CORDON_SIM_RN)
        fesetround(MODES[rounding]);
}

static void round_normally(CordonSimRounding rounding)
{
    if (rounding != CORDON_SIM_RN)
        fesetround(FE_TONEAREST);
}

/* In these, volatile keeps the arithmetic between the two changes of mode. */

float cordon_sim_float(char operation, CordonSimRounding rounding, volatile float a, float b,
                       float c)
{
    round_towards(rounding);
    volatile float result = CALCULATE(fmaf, sqrtf);
    round_normally(rounding);
    return result;
}

double cordon_sim_double(char operation, CordonSimRounding rounding, volatile double a, double b,
                         double c)
{
    round_towards(rounding);
    volatile double result = CALCULATE(fma, sqrt);
    round_normally(rounding);
    return result;
}

float cordon_sim_to_float(volatile long double value, CordonSimRounding rounding)
{
    round_towards(rounding);
    volatile float result = (float)value;
    round_normally(rounding);
    return result;
}

double cordon_sim_to_double(volatile long double value, CordonSimRounding rounding)
{
    round_towards(rounding);
    volatile double result = (double)value;
    round_normally(rounding);
    return result;
}

typedef struct {
    int bits, fraction_bits, bias;
    unsigned largest, infinity; /* e4m3 has NaN in place of infinity */
} Format;

static const Format FORMATS[] = {
    [CORDON_SIM_F16] = {16, 10, 15, 0x7bff, 0x7c00},
    [CORDON_SIM_BF16] = {16, 7, 127, 0x7f7f, 0x7f80},
    [CORDON_SIM_E4M3] = {8, 3, 7, 0x7e, 0x7f},
    [CORDON_SIM_E5M2] = {8, 2, 15, 0x7b, 0x7c},
};

typedef union {
    double value;
    uint64_t bits;
} Double;

static double power_of_two(int exponent)
{
    return (Double){.bits = (uint64_t)(exponent + 1023) << 52}.value;
}

unsigned cordon_sim_narrow(double value, CordonSimFormat which, CordonSimRounding rounding,
                           int saturates)
{
    const Format *format = &FORMATS[which];
    unsigned sign_bit = 1U << (format->bits - 1), sign = signbit(value) ? sign_bit : 0;
    if (isnan(value))
        return sign_bit - 1;
    bool is_away = rounding == (sign ? CORDON_SIM_RD : CORDON_SIM_RU);
    double size = fabs(value);
    int exponent =
        CLAMP((int)((Double){size}.bits >> 52) - 1023, 1 - format->bias, 2 * format->bias);
    /* In units of the last place; a carry out of the fraction goes into the exponent. */
    double units = MIN(size * power_of_two(format->fraction_bits - exponent), 1 << 20);
    unsigned whole = (unsigned)units;
    double rest = units - whole;
    whole +=
        rounding == CORDON_SIM_RN ? rest > 0.5 || (rest == 0.5 && whole % 2) : is_away && rest > 0;
    unsigned bits = ((unsigned)(exponent + format->bias - 1) << format->fraction_bits) + whole;
    if (bits <= format->largest)
        return sign | bits;
    bool is_infinite = !saturates && (rounding == CORDON_SIM_RN || is_away || isinf(value));
    return sign | (is_infinite ? format->infinity : format->largest);
}

float cordon_sim_widen(unsigned bits, CordonSimFormat which)
{
    const Format *format = &FORMATS[which];
    unsigned sign_bit = 1U << (format->bits - 1), size = bits & (sign_bit - 1);
    int exponent = MAX((int)size >> format->fraction_bits, 1);
    unsigned units = size - ((unsigned)(exponent - 1) << format->fraction_bits);
    double value = units * power_of_two(exponent - format->bias - format->fraction_bits);
    if (size > format->largest)
        value = size == format->infinity && which != CORDON_SIM_E4M3 ? INFINITY : NAN;
    return (float)(bits & sign_bit ? -value : value);
}

/* The product is exact. An inexact sum is moved to its odd neighbour, which is never a tie. */
double cordon_sim_narrow_fma(float a, float b, float c)
{
    double product = (double)a * b;
    Double sum = {product + c};
    double from_c = sum.value - product, error = (product - (sum.value - from_c)) + (c - from_c);
    if (isfinite(sum.value) && error != 0 && sum.bits % 2 == 0)
        return nextafter(sum.value, error > 0 ? INFINITY : -INFINITY);
    return sum.value;
}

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
