/* Conversions between types. The opcode names the result's type first. */
#include "platforms/sim/instructions/numbers.h"
#include "platforms/sim/instructions/rows.h"

#include <math.h>

static double round_to_integral(double value, Rounding rounding)
{
    return rounding == ROUND_NEAREST ? nearbyint(value)
           : rounding == ROUND_ZERO  ? trunc(value)
           : rounding == ROUND_UP    ? ceil(value)
                                     : floor(value);
}

static uint64_t clamp_to(Type type, __int128 value)
{
    __int128 count = (__int128)1 << TYPES[type].bits;
    __int128 least = type_is_signed(type) ? -count / 2 : 0;
    return (uint64_t)CLAMP(value, least, least + count - 1);
}

static __int128 integer_of(uint64_t bits, Type type)
{
    return type_is_signed(type) ? (__int128)(int64_t)extend(bits, type)
                                : (__int128)extend(bits, type);
}

/* It saturates. NVIDIA's NaN becomes the top bit alone if either type has 64 bits, and otherwise 0.
 */
static uint64_t to_integer(const Instruction *in, double value, Type from, Type to)
{
    if (isnan(value))
        return IS_CUDA && (from == TYPE_F64 || TYPES[to].bits == 64)
                   ? extend(1ULL << (TYPES[to].bits - 1) % 64, to)
                   : 0;
    value = round_to_integral(value, in->rounding);
    if (fabs(value) < 0x1p62)
        return clamp_to(to, (int64_t)value);
    return clamp_to(to, (__int128)CLAMP(value, -0x1p64, 0x1p64));
}

static uint64_t convert_one(const Instruction *in, uint64_t bits, Type from, Type to)
{
    /* Only single precision is flushed. */
    unsigned from_flags = from == TYPE_F32 ? in->flags : 0;
    unsigned to_flags = to == TYPE_F32 ? in->flags : in->flags & ~FLAG_FTZ;
    if (!type_is_float(from) && !type_is_float(to))
        return in->flags & FLAG_SATURATE ? clamp_to(to, integer_of(bits, from))
                                         : extend(extend(bits, from), to);
    double value =
        type_is_float(from)
            ? numbers_decode(bits, from, from_flags)
            : numbers_from_integer(extend(bits, from), type_is_signed(from), to, in->rounding);
    if (!type_is_float(to))
        return to_integer(in, value, from, to);
    if (in->flags & FLAG_INTEGRAL)
        value = round_to_integral(value, in->rounding);
    return numbers_encode(value, to, in->rounding, to_flags);
}

/* A pair comes from another pair, or from two sources of which the first gives the high half. */
static SCALAR(convert)
{
    Type from = in->types[1], to_half = TYPES[in->type].half, from_half = TYPES[from].half;
    if (!to_half)
        return convert_one(in, a, from, in->type);
    uint64_t high = from_half ? a >> TYPES[from_half].bits : a, low = from_half ? a : b;
    from = from_half ? from_half : from;
    return convert_one(in, high, from, to_half) << TYPES[to_half].bits % 64 |
           convert_one(in, low, from, to_half);
}

static bool prepare_convert(Instruction *in)
{
    bool is_to_pair = TYPES[in->type].half, is_from_pair = TYPES[in->types[1]].half;
    return in->types[1] && !in->types[2] && (is_to_pair || !is_from_pair) &&
           in->operand_count == (is_to_pair && !is_from_pair ? 3 : 2);
}

/* Packs two saturated integers, below the low bits of a third. */
static SCALAR(pack)
{
    unsigned bits = TYPES[in->type].bits;
    uint64_t mask = (1ULL << bits) - 1;
    return c << 2 * bits | (clamp_to(in->type, (int32_t)a) & mask) << bits |
           (clamp_to(in->type, (int32_t)b) & mask);
}

const InstructionRow CONVERT_ROWS[] = {
    {"cvt",
     "rn rz rm rp rna rni rzi rmi rpi ftz sat satfinite relu u8 s8 f32 f64 tf32 e4m3x2 "
     "e5m2x2" INTEGER_TYPES HALF_TYPES,
     "ds?s", convert, .prepare = prepare_convert},
    {"cvt.pack.sat.s32", "u16 s16 u8 s8 u4 s4 b32", "dss?s", pack},
    {0},
};
