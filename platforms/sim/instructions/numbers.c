#include "platforms/sim/instructions/numbers.h"

#include <fenv.h>
#include <float.h>
#include <math.h>

typedef struct {
    int bits, fraction_bits, bias;
    unsigned largest, infinity; /* e4m3 has NaN in place of infinity */
} Format;

static const Format FORMATS[] = {
    [TYPE_E4M3] = {8, 3, 7, 0x7e, 0x7f},
    [TYPE_E5M2] = {8, 2, 15, 0x7b, 0x7c},
    [TYPE_F16] = {16, 10, 15, 0x7bff, 0x7c00},
    [TYPE_BF16] = {16, 7, 127, 0x7f7f, 0x7f80},
    [TYPE_TF32] = {19, 10, 127, 0x3fbff, 0x3fc00},
    [TYPE_F32] = {32, 23, 127, 0x7f7fffff, 0x7f800000},
};

/* A tf32 lies in the top bits of a register. */
enum { TF32_SHIFT = 13 };

static double power_of_two(int exponent)
{
    return double_of((uint64_t)(exponent + 1023) << 52);
}

static unsigned narrow(double value, const Format *format, Rounding rounding, bool saturates)
{
    unsigned sign_bit = 1U << (format->bits - 1), sign = signbit(value) ? sign_bit : 0;
    if (isnan(value))
        return sign_bit - 1;
    bool is_away = rounding == (sign ? ROUND_DOWN : ROUND_UP);
    double size = fabs(value);
    int exponent = CLAMP((int)(double_bits(size) >> 52) - 1023, 1 - format->bias, 2 * format->bias);
    /* In units of the last place; a carry out of the fraction goes into the exponent. */
    double units = MIN(size * power_of_two(format->fraction_bits - exponent), 1 << 30);
    uint64_t whole = (uint64_t)units;
    double rest = units - (double)whole;
    whole += rounding == ROUND_NEAREST ? rest > 0.5 || (rest == 0.5 && whole % 2)
             : rounding == ROUND_AWAY  ? rest >= 0.5
                                       : is_away && rest > 0;
    uint64_t bits = ((uint64_t)(exponent + format->bias - 1) << format->fraction_bits) + whole;
    if (bits <= format->largest)
        return sign | (unsigned)bits;
    bool is_infinite = !saturates && (rounding == ROUND_NEAREST || rounding == ROUND_AWAY ||
                                      is_away || isinf(value));
    return sign | (is_infinite ? format->infinity : format->largest);
}

static double widen(unsigned bits, const Format *format)
{
    unsigned sign_bit = 1U << (format->bits - 1), size = bits & (sign_bit - 1);
    int exponent = MAX((int)size >> format->fraction_bits, 1);
    unsigned units = size - ((unsigned)(exponent - 1) << format->fraction_bits);
    double value = units * power_of_two(exponent - format->bias - format->fraction_bits);
    if (size > format->largest)
        value = size == format->infinity && format != &FORMATS[TYPE_E4M3] ? INFINITY : NAN;
    return bits & sign_bit ? -value : value;
}

double numbers_decode(uint64_t bits, Type type, unsigned flags)
{
    if (type == TYPE_F64)
        return double_of(bits);
    g_assert(type >= TYPE_E4M3 && type <= TYPE_F32);
    double value = type == TYPE_F32    ? float_of(bits)
                   : type == TYPE_TF32 ? float_of(bits >> TF32_SHIFT << TF32_SHIFT)
                                       : widen(bits, &FORMATS[type]);
    bool is_flushed = flags & FLAG_FTZ && fabs(value) < power_of_two(1 - FORMATS[type].bias);
    return is_flushed ? copysign(0, value) : value;
}

uint64_t numbers_encode(double value, Type type, Rounding rounding, unsigned flags)
{
    if (flags & FLAG_SATURATE)
        value = value > 1 ? 1 : value > 0 ? value : 0;
    if (flags & FLAG_RELU && value <= 0)
        value = 0;
    if (type == TYPE_F64)
        return double_bits(value);
    g_assert(type >= TYPE_E4M3 && type <= TYPE_F32);
    const Format *format = &FORMATS[type];
    unsigned bits = type == TYPE_F32 && rounding == ROUND_NEAREST && !isnan(value)
                        ? float_bits((float)value)
                        : narrow(value, format, rounding, flags & FLAG_FINITE);
    unsigned sign_bit = 1U << (format->bits - 1);
    if (flags & FLAG_FTZ && !((bits & (sign_bit - 1)) >> format->fraction_bits))
        bits &= sign_bit;
    return type == TYPE_TF32 ? bits << TF32_SHIFT : bits;
}

static void round_towards(Rounding rounding)
{
    static const int MODES[] = {FE_TONEAREST, FE_TOWARDZERO, FE_UPWARD, FE_DOWNWARD, FE_TONEAREST};
    fesetround(MODES[rounding]);
}

/* The product of narrow numbers is exact. An inexact sum is moved to its odd neighbour, which is
 * never a tie. */
static double narrow_fma(double a, double b, double c)
{
    double product = a * b, sum = product + c;
    double from_c = sum - product, error = (product - (sum - from_c)) + (c - from_c);
    if (isfinite(sum) && error != 0 && double_bits(sum) % 2 == 0)
        return nextafter(sum, error > 0 ? INFINITY : -INFINITY);
    return sum;
}

/* Rounding twice in one direction is the same as once. So it is to nearest for all of these but the
 * fused one, since a double has more than twice the digits of the narrower types. In this function
 * and the next, volatile keeps the arithmetic between the two changes of mode. */
double numbers_calculate(int operation, Type type, Rounding rounding, volatile double a, double b,
                         double c)
{
    if (rounding == ROUND_NEAREST && operation == 'f' && type != TYPE_F64)
        return narrow_fma(a, b, c);
    if (rounding != ROUND_NEAREST)
        round_towards(rounding);
    volatile double result = operation == '+'   ? a + b
                             : operation == '-' ? a - b
                             : operation == '*' ? a * b
                             : operation == '/' ? a / b
                             : operation == 'f' ? fma(a, b, c)
                             : operation == 'r' ? 1 / a
                                                : sqrt(a);
    if (rounding != ROUND_NEAREST)
        round_towards(ROUND_NEAREST);
    return result;
}

double numbers_from_integer(uint64_t value, bool is_signed, Type type, Rounding rounding)
{
    bool is_negative = is_signed && (int64_t)value < 0;
    uint64_t size = is_negative ? -value : value, low_bits = (1 << (64 - DBL_MANT_DIG)) - 1;
    if (!(size >> DBL_MANT_DIG))
        return is_negative ? -(double)size : (double)size;
    /* For a narrower type, it is enough to know whether any of the low bits is set. */
    uint64_t rest = size & low_bits;
    if (type != TYPE_F64)
        return (is_negative ? -1 : 1) * (double)((size - rest) | (rest ? low_bits + 1 : 0));
    return numbers_calculate('+', type, rounding, (is_negative ? -1 : 1) * (double)(size - rest),
                             (is_negative ? -1 : 1) * (double)rest, 0);
}

static const Type HOST_TYPES[] = {[CORDON_SIM_F16] = TYPE_F16,
                                  [CORDON_SIM_BF16] = TYPE_BF16,
                                  [CORDON_SIM_E4M3] = TYPE_E4M3,
                                  [CORDON_SIM_E5M2] = TYPE_E5M2};

unsigned cordon_sim_narrow(double value, int format, int rounding, int saturates)
{
    return narrow(value, &FORMATS[HOST_TYPES[format & 3]], (Rounding)rounding, saturates);
}

float cordon_sim_widen(unsigned bits, int format)
{
    return (float)widen(bits, &FORMATS[HOST_TYPES[format & 3]]);
}
