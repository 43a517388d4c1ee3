/* Integer arithmetic, logic and bit fields. */
#include "platforms/sim/instructions/rows.h"

typedef __int128 Huge;

static unsigned bits_of(const Instruction *in)
{
    return TYPES[in->type].bits;
}

static Huge value_of(const Instruction *in, uint64_t bits)
{
    uint64_t extended = extend(bits, in->type);
    return type_is_signed(in->type) ? (Huge)(int64_t)extended : (Huge)extended;
}

static uint64_t low_bits(unsigned count)
{
    return count >= 64 ? UINT64_MAX : (1ULL << count) - 1;
}

static uint64_t finish(const Instruction *in, Huge value)
{
    return (uint64_t)(in->flags & FLAG_SATURATE ? CLAMP(value, INT32_MIN, INT32_MAX) : value);
}

SCALAR(integer_add)
{
    return finish(in, value_of(in, a) + value_of(in, b));
}

static SCALAR(subtract)
{
    return finish(in, value_of(in, a) - value_of(in, b));
}

static SCALAR(multiply_low)
{
    return extend(a, in->type) * extend(b, in->type) + c;
}

static SCALAR(multiply_high)
{
    unsigned __int128 product =
        (unsigned __int128)value_of(in, a) * (unsigned __int128)value_of(in, b);
    return finish(in, value_of(in, (uint64_t)(product >> bits_of(in))) + value_of(in, c));
}

/* The variant is how many low bits of the product to drop. */
static SCALAR(multiply_24)
{
    Huge product = (value_of(in, a << 8) >> 8) * (value_of(in, b << 8) >> 8);
    return (uint64_t)(product >> in->variant) + c;
}

static SCALAR(absolute_difference)
{
    Huge difference = value_of(in, a) - value_of(in, b);
    return (uint64_t)(difference < 0 ? -difference : difference) + c;
}

static SCALAR(negate)
{
    return -a;
}

/* The variant is 1 for the remainder. */
static SCALAR(divide)
{
    a = extend(a, in->type);
    b = extend(b, in->type);
    if (!type_is_signed(in->type))
        return in->variant ? a % b : a / b;
    if ((int64_t)b == -1)
        return in->variant ? 0 : -a;
    return (uint64_t)(in->variant ? (int64_t)a % (int64_t)b : (int64_t)a / (int64_t)b);
}

/* A device gives some value and goes on, but no source means that. */
static HANDLER(run_division)
{
    Values divisors;
    warp_read(warp, &in->operands[2], divisors);
    EACH_LANE_IN (lane, lanes)
        if (!extend(divisors[lane], in->type))
            finding_report(site_of(warp, in, lane), "integer division by zero");
    run_scalar(warp, in, lanes);
}

SCALAR(integer_extreme)
{
    Huge chosen = value_of(in, (value_of(in, a) > value_of(in, b)) == in->variant ? a : b);
    return in->flags & FLAG_RELU && chosen < 0 ? 0 : (uint64_t)chosen;
}

SCALAR(integer_and)
{
    return a & b;
}

SCALAR(integer_or)
{
    return a | b;
}

SCALAR(integer_xor)
{
    return a ^ b;
}

static SCALAR(invert)
{
    return ~a;
}

static SCALAR(is_zero)
{
    return !extend(a, in->type);
}

static SCALAR(look_up_bits)
{
    uint64_t result = 0;
    for (unsigned row = 0; row < 8; row++)
        if (d >> row & 1)
            result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    return result;
}

static SCALAR(shift_left)
{
    return (uint32_t)b >= 64 ? 0 : a << (uint32_t)b;
}

static SCALAR(shift_right)
{
    return (uint64_t)(value_of(in, a) >> MIN((uint32_t)b, 64));
}

enum { FUNNEL_LEFT = 1, CLAMPS = 2 };

static unsigned amount_of(const Instruction *in, uint32_t amount)
{
    return in->variant & CLAMPS ? MIN(amount, 32) : amount % 32;
}

static SCALAR(funnel_shift)
{
    uint64_t both = b << 32 | (uint32_t)a;
    return in->variant & FUNNEL_LEFT ? both << amount_of(in, c) >> 32 : both >> amount_of(in, c);
}

static SCALAR(make_mask)
{
    return low_bits(amount_of(in, b)) << amount_of(in, a);
}

static SCALAR(extend_low_bits)
{
    unsigned count = amount_of(in, b);
    bool is_negative = type_is_signed(in->type) && count && a >> (count - 1) & 1;
    return is_negative ? a | ~low_bits(count) : a & low_bits(count);
}

static SCALAR(count_ones)
{
    return (uint64_t)__builtin_popcountll(extend(a, in->type));
}

static SCALAR(count_leading_zeros)
{
    a = extend(a, in->type);
    return a ? (unsigned)__builtin_clzll(a) - (64 - bits_of(in)) : bits_of(in);
}

/* The variant is 1 for the shift that would make it the top bit. */
static SCALAR(find_top_bit)
{
    a = value_of(in, a) < 0 ? ~extend(a, in->type) : extend(a, in->type);
    if (!a)
        return UINT32_MAX;
    unsigned position = 63 - (unsigned)__builtin_clzll(a);
    return in->variant ? bits_of(in) - 1 - position : position;
}

/* The position of the `c`th set bit from position `b`, upwards or downwards. */
static SCALAR(find_nth_bit)
{
    int32_t left = (int32_t)c, step = left > 0 ? 1 : -1;
    if (!left)
        return (uint32_t)b < 32 && a >> (uint32_t)b & 1 ? b : UINT32_MAX;
    for (uint32_t position = b; position < 32; position += (uint32_t)step)
        if (a >> position & 1 && (left -= step) == 0)
            return position;
    return UINT32_MAX;
}

static SCALAR(reverse_bits)
{
    a = (a & 0x5555555555555555) << 1 | (a >> 1 & 0x5555555555555555);
    a = (a & 0x3333333333333333) << 2 | (a >> 2 & 0x3333333333333333);
    a = (a & 0x0f0f0f0f0f0f0f0f) << 4 | (a >> 4 & 0x0f0f0f0f0f0f0f0f);
    return __builtin_bswap64(a) >> (64 - bits_of(in)) % 64;
}

static SCALAR(extract_field)
{
    unsigned start = b & 0xff, length = c & 0xff;
    uint64_t field = (uint64_t)(value_of(in, a) >> MIN(start, 64));
    bool is_negative = type_is_signed(in->type) && length && field >> (MIN(length, 64) - 1) & 1;
    return is_negative ? field | ~low_bits(length) : field & low_bits(length);
}

static SCALAR(insert_field)
{
    unsigned start = c & 0xff;
    uint64_t mask = start < 64 ? low_bits(d & 0xff) << start : 0;
    return (b & ~mask) | (a << start % 64 & mask);
}

#define PERMUTE_MODES "f4e b4e rc8 ecl ecr rc16"

/* A mode stands for one of four selectors, by the low bits of `c`. */
static SCALAR(permute)
{
    static const uint16_t SELECTORS[][4] = {
        {0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123},
        {0x0000, 0x1111, 0x2222, 0x3333}, {0x3210, 0x3211, 0x3222, 0x3333},
        {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232}};
    uint64_t both = b << 32 | (uint32_t)a, result = 0;
    uint64_t selector = in->variant < 0 ? c : SELECTORS[in->variant][c % 4];
    for (int at = 0; at < 4; at++, selector >>= 4) {
        uint64_t byte = both >> selector % 8 * 8 & 0xff;
        result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * at;
    }
    return result;
}

static bool prepare_permute(Instruction *in)
{
    in->variant = instruction_choice(in, PERMUTE_MODES);
    return true;
}

static int64_t part_of(uint64_t word, Type type, unsigned bits, unsigned index)
{
    uint32_t top = (uint32_t)word << (32 - bits * (index + 1));
    return type_is_signed(type) ? (int64_t)((int32_t)top >> (32 - bits)) : top >> (32 - bits);
}

static SCALAR(dot_4)
{
    for (unsigned i = 0; i < 4; i++)
        c += (uint64_t)(part_of(a, in->types[0], 8, i) * part_of(b, in->types[1], 8, i));
    return c;
}

/* The variant is the first byte of `b` that is used. */
static SCALAR(dot_2)
{
    for (unsigned i = 0; i < 2; i++)
        c += (uint64_t)(part_of(a, in->types[0], 16, i) *
                        part_of(b, in->types[1], 8, in->variant + i));
    return c;
}

enum { CARRY_IN = 1, CARRY_OUT = 2, SUBTRACTS = 4, LOW_PRODUCT = 8, HIGH_PRODUCT = 16 };

static HANDLER(run_with_carry)
{
    Values a, b, c;
    warp_read(warp, &in->operands[1], a);
    warp_read(warp, &in->operands[2], b);
    warp_read(warp, &in->operands[in->operand_count - 1], c);
    uint64_t mask = low_bits(bits_of(in));
    EACH_LANE_IN (lane, lanes) {
        uint64_t left = in->variant & LOW_PRODUCT    ? multiply_low(in, a[lane], b[lane], 0, 0)
                        : in->variant & HIGH_PRODUCT ? multiply_high(in, a[lane], b[lane], 0, 0)
                                                     : a[lane];
        Huge right = (Huge)(c[lane] & mask) + (in->variant & CARRY_IN && warp->carry >> lane & 1);
        Huge result = (Huge)(left & mask) + (in->variant & SUBTRACTS ? -right : right);
        a[lane] = (uint64_t)result;
        if (in->variant & CARRY_OUT)
            warp->carry = (warp->carry & ~lane_bit(lane)) | (Lanes)(result >> bits_of(in) & 1)
                                                                << lane;
    }
    warp_write(warp, in->operands, lanes, a);
}

static bool prepare_carry(Instruction *in)
{
    in->variant |= instruction_choice(in, "cc") < 0 ? 0 : CARRY_OUT;
    return true;
}

#define WORD_TYPES " u32 u64 s32 s64 "
#define CARRYING(name, shape, variant)                                                             \
    {                                                                                              \
        name, "cc" WORD_TYPES, shape, NULL, run_with_carry, variant, prepare_carry                 \
    }

const InstructionRow INTEGER_ROWS[] = {
    {"add", "sat" INTEGER_TYPES, "dss", integer_add},
    {"sub", "sat" INTEGER_TYPES, "dss", subtract},
    {"mul.lo", INTEGER_TYPES, "dss", multiply_low},
    {"mul.wide", "u16 u32 s16 s32", "dss", multiply_low},
    {"mul.hi", INTEGER_TYPES, "dss", multiply_high},
    {"mad.lo", INTEGER_TYPES, "dsss", multiply_low},
    {"mad.wide", "u16 u32 s16 s32", "dsss", multiply_low},
    {"mad.hi", "sat" INTEGER_TYPES, "dsss", multiply_high},
    {"mul24.lo", "u32 s32", "dss", multiply_24},
    {"mul24.hi", "u32 s32", "dss", multiply_24, .variant = 16},
    {"mad24.lo", "u32 s32", "dsss", multiply_24},
    {"mad24.hi", "u32 s32", "dsss", multiply_24, .variant = 16},
    {"sad", INTEGER_TYPES, "dsss", absolute_difference},
    {"abs", "s16 s32 s64", "ds", absolute_difference},
    {"neg", "s16 s32 s64", "ds", negate},
    {"div", INTEGER_TYPES, "dss", divide, run_division},
    {"rem", INTEGER_TYPES, "dss", divide, run_division, 1},
    {"min", "relu" INTEGER_TYPES, "dss", integer_extreme},
    {"max", "relu" INTEGER_TYPES, "dss", integer_extreme, .variant = 1},
    {"and", "pred" BIT_TYPES, "dss", integer_and},
    {"or", "pred" BIT_TYPES, "dss", integer_or},
    {"xor", "pred" BIT_TYPES, "dss", integer_xor},
    {"not", "pred" BIT_TYPES, "ds", invert},
    {"cnot", BIT_TYPES, "ds", is_zero},
    {"lop3", "b32", "dssss", look_up_bits},
    {"shl", BIT_TYPES, "dss", shift_left},
    {"shr", BIT_TYPES INTEGER_TYPES, "dss", shift_right},
    {"shf.l.wrap", "b32", "dsss", funnel_shift, .variant = FUNNEL_LEFT},
    {"shf.l.clamp", "b32", "dsss", funnel_shift, .variant = FUNNEL_LEFT | CLAMPS},
    {"shf.r.wrap", "b32", "dsss", funnel_shift},
    {"shf.r.clamp", "b32", "dsss", funnel_shift, .variant = CLAMPS},
    {"bmsk.wrap", "b32", "dss", make_mask},
    {"bmsk.clamp", "b32", "dss", make_mask, .variant = CLAMPS},
    {"szext.wrap", "u32 s32", "dss", extend_low_bits},
    {"szext.clamp", "u32 s32", "dss", extend_low_bits, .variant = CLAMPS},
    {"popc", "b32 b64", "ds", count_ones},
    {"clz", "b32 b64", "ds", count_leading_zeros},
    {"bfind", WORD_TYPES, "ds", find_top_bit},
    {"bfind.shiftamt", WORD_TYPES, "ds", find_top_bit, .variant = 1},
    {"fns", "b32", "dsss", find_nth_bit},
    {"brev", "b32 b64", "ds", reverse_bits},
    {"bfe", WORD_TYPES, "dsss", extract_field},
    {"bfi", "b32 b64", "dssss", insert_field},
    {"prmt", "b32 " PERMUTE_MODES, "dsss", permute, .prepare = prepare_permute},
    {"dp4a", "u32 s32", "dsss", dot_4},
    {"dp2a.lo", "u32 s32", "dsss", dot_2},
    {"dp2a.hi", "u32 s32", "dsss", dot_2, .variant = 2},
    CARRYING("add.cc", "dss", 0),
    CARRYING("addc", "dss", CARRY_IN),
    CARRYING("sub.cc", "dss", SUBTRACTS),
    CARRYING("subc", "dss", SUBTRACTS | CARRY_IN),
    CARRYING("mad.lo.cc", "dsss", LOW_PRODUCT),
    CARRYING("mad.hi.cc", "dsss", HIGH_PRODUCT),
    CARRYING("madc.lo", "dsss", LOW_PRODUCT | CARRY_IN),
    CARRYING("madc.hi", "dsss", HIGH_PRODUCT | CARRY_IN),
    {0},
};
