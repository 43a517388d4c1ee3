/* Tensor cores: mma, and the instructions that move its fragments.
 *
 * Lanes form 8 groups of 4. Group g holds row g of A and of C, and row g + 8 where there are 16,
 * and column g of B. Along k, each register has a few elements for each lane of the group in turn,
 * and further registers go on from there. A lane has columns 2t and 2t + 1 of C, where t is its
 * place in its group. Products are exact and are summed in order; a device sums several at a time.
 */
#include "platforms/sim/instructions/numbers.h"
#include "platforms/sim/instructions/rows.h"
#include "platforms/sim/instructions/waits.h"
#include "platforms/sim/run/access.h"

#include <math.h>

enum { GROUPS = 8, GROUP_LANES = 4, LANES = GROUPS * GROUP_LANES, ROW_BYTES = 16 };
enum { D, A, B, C };

/* The variant of an mma has its number of 8-row halves, and what it does with single bits. */
enum { HALVES_MASK = 3, USES_XOR = 4 };

#define SHAPES                                                                                     \
    "m8n8k4 m8n8k16 m8n8k32 m8n8k128 m16n8k4 m16n8k8 m16n8k16 m16n8k32 m16n8k64 m16n8k128 "        \
    "m16n8k256"

static const Operand *group_of(const Instruction *in, int group)
{
    const Operand *first = in->operands;
    for (int i = 0; i < group; i++)
        first += in->group_sizes[i];
    return first;
}

/* One element of each lane's register, as floats. */
ALWAYS_INLINE void unpack(const uint32_t *words, Type type, unsigned element, float *values)
{
    unsigned shift = element * TYPES[type].bits;
    if (type == TYPE_F16)
        for (int lane = 0; lane < LANES; lane++)
            values[lane] = f16_to_float(words[lane] >> shift);
    else if (type == TYPE_BF16)
        for (int lane = 0; lane < LANES; lane++)
            values[lane] = bf16_to_float(words[lane] >> shift);
    else
        for (int lane = 0; lane < LANES; lane++)
            values[lane] = (float)numbers_decode(words[lane] >> shift, type, 0);
}

/* The eight columns of a row: first those of the group's even registers, then the odd ones. */
typedef float Row __attribute__((vector_size(8 * sizeof(float))));

ALWAYS_INLINE void read_sums(const Warp *warp, const Instruction *in, unsigned half, Row *sums)
{
    const Operand *c = group_of(in, C);
    float values[2][LANES];
    for (unsigned side = 0; side < 2; side++) {
        if (in->types[C] == TYPE_F16)
            unpack(narrow(warp, &c[half]), TYPE_F16, side, values[side]);
        else
            memcpy(values[side], narrow(warp, &c[2 * half + side]), sizeof values[side]);
        for (size_t group = 0; group < GROUPS; group++)
            memcpy((float *)&sums[group] + side * GROUP_LANES, &values[side][group * GROUP_LANES],
                   GROUP_LANES * sizeof(float));
    }
}

ALWAYS_INLINE void write_sums(const Warp *warp, const Instruction *in, unsigned half,
                              const Row *sums)
{
    float values[2][LANES];
    for (unsigned side = 0; side < 2; side++)
        for (size_t group = 0; group < GROUPS; group++)
            memcpy(&values[side][group * GROUP_LANES],
                   (const float *)&sums[group] + side * GROUP_LANES, GROUP_LANES * sizeof(float));
    if (in->types[D] == TYPE_F32) {
        for (unsigned side = 0; side < 2; side++)
            memcpy(narrow(warp, &in->operands[2 * half + side]), values[side], sizeof values[side]);
        return;
    }
    uint32_t *result = narrow(warp, &in->operands[half]);
    for (int lane = 0; lane < LANES; lane++)
        result[lane] = f16_from_float(values[0][lane]) | f16_from_float(values[1][lane]) << 16;
}

VECTORISED static HANDLER(run_float_mma)
{
    if (!meeting_converge(warp, in, lanes))
        return;
    const Operand *a = group_of(in, A), *b = group_of(in, B);
    Row sums[2][GROUPS];
    read_sums(warp, in, 0, sums[0]);
    read_sums(warp, in, 1, sums[1]);
    unsigned elements = 32 / TYPES[in->types[A]].bits;
    for (unsigned step = 0; step < in->group_sizes[B] * elements; step++) {
        float left[2][LANES], right[LANES];
        unpack(narrow(warp, &b[step / elements]), in->types[B], step % elements, right);
        for (unsigned half = 0; half < 2; half++)
            unpack(narrow(warp, &a[step / elements * 2 + half]), in->types[A], step % elements,
                   left[half]);
        for (int t = 0; t < GROUP_LANES; t++) {
            const float *at = right + t;
            Row columns = {at[0], at[8], at[16], at[24], at[4], at[12], at[20], at[28]};
            for (unsigned half = 0; half < 2; half++)
                for (int group = 0; group < GROUPS; group++)
                    sums[half][group] += left[half][group * GROUP_LANES + t] * columns;
        }
    }
    write_sums(warp, in, 0, sums[0]);
    write_sums(warp, in, 1, sums[1]);
}

/* Adds the products of one register of A and one of B to a sum. */
static uint64_t accumulate(const Instruction *in, uint64_t sum, uint64_t a, uint64_t b)
{
    if (in->types[A] == TYPE_F64)
        return double_bits(fma(double_of(a), double_of(b), double_of(sum)));
    if (in->types[A] == TYPE_B1)
        return sum + (unsigned)__builtin_popcount(in->variant & USES_XOR ? a ^ b : a & b);
    for (unsigned at = 0; at < 32; at += TYPES[in->types[A]].bits)
        sum += extend(a >> at, in->types[A]) * extend(b >> at, in->types[B]);
    return sum;
}

/* For integers, bits and doubles. */
static HANDLER(run_exact_mma)
{
    if (!meeting_converge(warp, in, lanes))
        return;
    unsigned halves = in->variant & HALVES_MASK;
    Values sums[4] = {0}, a, b;
    for (unsigned i = 0; i < 2 * halves; i++) {
        warp_read(warp, &group_of(in, C)[i], sums[i]);
        EACH_LANE (lane)
            sums[i][lane] = extend(sums[i][lane], in->types[C]);
    }
    for (unsigned index = 0; index < in->group_sizes[A]; index++) {
        warp_read(warp, &group_of(in, A)[index], a);
        warp_read(warp, &group_of(in, B)[index / halves], b);
        for (unsigned side = 0; side < 2; side++) {
            uint64_t *sum = sums[index % halves * 2 + side];
            for (unsigned lane = 0; lane < LANES; lane++) {
                unsigned row = lane / GROUP_LANES, column = lane % GROUP_LANES * 2 + side;
                for (unsigned t = 0; t < GROUP_LANES; t++)
                    sum[lane] = accumulate(in, sum[lane], a[row * GROUP_LANES + t],
                                           b[column * GROUP_LANES + t]);
            }
        }
    }
    for (unsigned i = 0; i < 2 * halves; i++) {
        EACH_LANE_IN (lane, in->flags & FLAG_FINITE ? lanes : 0)
            sums[i][lane] = (uint64_t)CLAMP((int64_t)sums[i][lane], INT32_MIN, INT32_MAX);
        warp_write(warp, &in->operands[i], lanes, sums[i]);
    }
}

static bool are_narrow(const Instruction *in, unsigned first, unsigned count)
{
    for (const Operand *at = in->operands + first; at < in->operands + first + count; at++)
        if (at->width != WIDTH_NARROW && !at->is_constant)
            return false;
    return true;
}

static bool prepare_mma(Instruction *in)
{
    static const unsigned DEPTHS[] = {4, 16, 32, 128, 4, 8, 16, 32, 64, 128, 256};
    int shape = instruction_choice(in, SHAPES);
    unsigned bits = MIN(TYPES[in->types[A]].bits, 32);
    if (!IS_CUDA || shape < 0 || !in->types[C] ||
        TYPES[in->types[A]].bits != TYPES[in->types[B]].bits || !strstr(in->opcode, ".row.col"))
        return false;
    unsigned halves = shape < 4 ? 1 : 2, steps = DEPTHS[shape] * bits / 32 / GROUP_LANES;
    in->variant = (int)halves | (instruction_choice(in, "xor") == 0 ? USES_XOR : 0);
    bool is_float = in->row->run != run_exact_mma;
    for (int group = D; group <= C; group += C - D)
        if (in->group_sizes[group] != (in->types[group] == TYPE_F16 ? halves : 2 * halves) ||
            (is_float && in->types[group] != TYPE_F16 && in->types[group] != TYPE_F32))
            return false;
    return steps && in->group_sizes[B] == steps && in->group_sizes[A] == steps * halves &&
           (!is_float || (halves == 2 && are_narrow(in, 0, in->operand_count)));
}

/* Matrices of 8 by 8 halves. Each lane has two neighbours in a row, or with `.trans` in a column.
 */
typedef uint16_t Rows[WARP_SIZE][GROUPS];

static uint16_t *element_of(Rows rows, bool is_transposed, unsigned matrix, unsigned lane,
                            unsigned side)
{
    unsigned row = lane / GROUP_LANES, column = lane % GROUP_LANES * 2 + side;
    return is_transposed ? &rows[matrix * GROUPS + column][row]
                         : &rows[matrix * GROUPS + row][column];
}

static void take_matrix(Rows rows, bool is_transposed, unsigned matrix, uint32_t *result)
{
    if (!is_transposed)
        memcpy(result, rows[matrix * GROUPS], LANES * sizeof *result);
    for (unsigned lane = 0; is_transposed && lane < LANES; lane++)
        result[lane] = *element_of(rows, true, matrix, lane, 0) |
                       (uint32_t)*element_of(rows, true, matrix, lane, 1) << 16;
}

/* The first lanes give the address of a row each. The variant says whether it transposes. */
static HANDLER(run_load_matrix)
{
    if (!meeting_converge(warp, in, lanes))
        return;
    unsigned count = in->result_count;
    Values addresses;
    Rows rows = {0};
    Access access;
    access_addresses(warp, &in->operands[count], in->space, addresses);
    access_begin(&access, warp, in, lanes & (Lanes)((1ULL << count * GROUPS) - 1), ROW_BYTES,
                 ACCESS_PLAIN);
    if (access.lanes)
        access_read(&access, addresses, rows);
    for (unsigned matrix = 0; matrix < count; matrix++)
        take_matrix(rows, in->variant, matrix, narrow(warp, &in->operands[matrix]));
    block_tell(warp->block, (Event){EVENT_MEETING, warp, in, lanes});
}

static HANDLER(run_store_matrix)
{
    if (!meeting_converge(warp, in, lanes))
        return;
    unsigned count = in->group_sizes[1];
    Rows rows;
    for (unsigned matrix = 0; matrix < count; matrix++) {
        const uint32_t *pairs = narrow(warp, &in->operands[1 + matrix]);
        for (unsigned at = 0; at < 2 * LANES; at++)
            *element_of(rows, in->variant, matrix, at / 2, at % 2) =
                (uint16_t)(pairs[at / 2] >> at % 2 * 16);
    }
    Values addresses;
    Access access;
    access_addresses(warp, in->operands, in->space, addresses);
    access_begin(&access, warp, in, lanes & (Lanes)((1ULL << count * GROUPS) - 1), ROW_BYTES,
                 ACCESS_PLAIN);
    if (access.lanes)
        access_write(&access, addresses, rows);
    block_tell(warp->block, (Event){EVENT_MEETING, warp, in, lanes});
}

static HANDLER(run_transpose)
{
    if (!meeting_converge(warp, in, lanes))
        return;
    Rows rows;
    memcpy(rows, narrow(warp, &in->operands[1]), LANES * sizeof(uint32_t));
    take_matrix(rows, true, 0, narrow(warp, in->operands));
}

static bool prepare_move(Instruction *in)
{
    in->variant = instruction_choice(in, "trans") == 0;
    bool is_store = in->row->shape[0] == 'a';
    return IS_CUDA &&
           in->group_sizes[is_store] == 1 << MAX(instruction_choice(in, "x1 x2 x4"), 0) &&
           are_narrow(in, is_store, in->group_sizes[is_store]);
}

#define MMA_WORDS "sync aligned row col " SHAPES

const InstructionRow MATRIX_ROWS[] = {
    {"mma", MMA_WORDS " f16 bf16 tf32 e4m3 e5m2 f32", "DSSS", .run = run_float_mma,
     .prepare = prepare_mma},
    {"mma", MMA_WORDS " f64 rn", "DSSS", .run = run_exact_mma, .prepare = prepare_mma},
    {"mma", MMA_WORDS " satfinite s32 s8 u8 s4 u4 b1 and xor popc", "DSSS", .run = run_exact_mma,
     .prepare = prepare_mma},
    {"ldmatrix", "sync aligned m8n8 x1 x2 x4 trans b16 shared shared::cta", "Da",
     .run = run_load_matrix, .prepare = prepare_move},
    {"stmatrix", "sync aligned m8n8 x1 x2 x4 trans b16 shared shared::cta", "aS",
     .run = run_store_matrix, .prepare = prepare_move},
    {"movmatrix.trans", "sync aligned m8n8 b16", "da", .run = run_transpose,
     .prepare = prepare_move},
    {0},
};
