/* Comparison and selection. */
#include "platforms/sim/instructions/numbers.h"
#include "platforms/sim/instructions/rows.h"

/* The variant has a bit for each relation that makes the comparison true, and above those the way
 * in which it is combined with a further predicate. */
enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8, COMBINE_SHIFT = 4 };

#define RELATIONS "lt eq le gt ne ge num nan ltu equ leu gtu neu geu"
#define UNSIGNED_RELATIONS "lo ls hi hs"
#define COMBINATIONS "and or xor"

static bool prepare_comparison(Instruction *in)
{
    static const int UNSIGNED[] = {LESS, LESS | EQUAL, GREATER, GREATER | EQUAL};
    int other = instruction_choice(in, UNSIGNED_RELATIONS);
    int combination = instruction_choice(in, COMBINATIONS) + 1;
    /* The list of relations is in the order of their bits. */
    in->variant = other >= 0 ? UNSIGNED[other] : instruction_choice(in, RELATIONS) + 1;
    in->variant |= combination << COMBINE_SHIFT;
    return in->group_sizes[0] - 1U < 2 && in->group_count == (combination ? 4 : 3);
}

static bool holds(const Instruction *in, Type type, uint64_t a, uint64_t b, bool other)
{
    int relation = 0;
    if (type_is_float(type)) {
        double x = numbers_decode(a, type, in->flags), y = numbers_decode(b, type, in->flags);
        relation = x < y ? LESS : x == y ? EQUAL : x > y ? GREATER : UNORDERED;
    } else {
        uint64_t flip = type_is_signed(type) ? 1ULL << 63 : 0;
        uint64_t x = extend(a, type) ^ flip, y = extend(b, type) ^ flip;
        relation = x < y ? LESS : x == y ? EQUAL : GREATER;
    }
    return ((in->variant & relation) != 0) != other;
}

static bool combine(const Instruction *in, bool value, uint64_t other)
{
    const bool results[] = {value, value && other, value || other, value != (other != 0)};
    return results[in->variant >> COMBINE_SHIFT];
}

/* A second result is for the high half of a pair, and otherwise for the opposite comparison. */
static HANDLER(run_setp)
{
    const Operand *sources = in->operands + in->result_count;
    Values a, b, c, results[2];
    warp_read(warp, &sources[0], a);
    warp_read(warp, &sources[1], b);
    warp_read(warp, &in->operands[in->operand_count - 1], c);
    Type half = TYPES[in->type].half, type = half ? half : in->type;
    for (int i = 0; i < in->result_count; i++) {
        int at = half ? 16 * i : 0;
        EACH_LANE_IN (lane, lanes)
            results[i][lane] =
                combine(in, holds(in, type, a[lane] >> at, b[lane] >> at, i && !half), c[lane]);
    }
    for (int i = 0; i < in->result_count; i++)
        warp_write(warp, &in->operands[i], lanes, results[i]);
}

/* True is 1.0 in a float and all ones in an integer. */
static SCALAR(set)
{
    Type from = in->types[1], half = TYPES[from].half;
    Type to = TYPES[in->type].half ? TYPES[in->type].half : in->type;
    uint64_t truth = type_is_float(to) ? numbers_encode(1, to, ROUND_NEAREST, 0)
                     : half            ? UINT16_MAX
                                       : UINT32_MAX;
    uint64_t result = 0;
    for (int at = 0; at <= (half ? 16 : 0); at += 16)
        if (combine(in, holds(in, half ? half : from, a >> at, b >> at, false), c))
            result |= truth << at;
    return result;
}

static SCALAR(choose)
{
    return c ? a : b;
}

#define COMPARISON                                                                                 \
    RELATIONS " " UNSIGNED_RELATIONS " " COMBINATIONS                                              \
              " ftz f32 f64" BIT_TYPES INTEGER_TYPES HALF_TYPES

const InstructionRow COMPARE_ROWS[] = {
    {"setp", COMPARISON, "Dss?p", .run = run_setp, .prepare = prepare_comparison},
    {"set", COMPARISON, "dss?p", set, .prepare = prepare_comparison},
    {"selp", "f32 f64" BIT_TYPES INTEGER_TYPES, "dssp", choose},
    {0},
};
