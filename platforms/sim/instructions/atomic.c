/* Atomics. Lanes take their turns in the seeded order. */
#include "platforms/sim/instructions/rows.h"
#include "platforms/sim/run/access.h"

static SCALAR(exchange)
{
    return b;
}

static SCALAR(compare_and_swap)
{
    return a == extend(b, in->type) ? c : a;
}

static SCALAR(increment)
{
    return a >= (uint32_t)b ? 0 : a + 1;
}

static SCALAR(decrement)
{
    return a == 0 || a > (uint32_t)b ? b : a - 1;
}

/* The row's scalar gives the new value from the old one. `red` is `atom` without the result. */
static HANDLER(run_atomic)
{
    const Operand *address = &in->operands[in->result_count];
    Scalar *update = in->row->scalar;
    unsigned bytes = TYPES[in->type].bits / 8;
    Values addresses, b, c, old = {0};
    access_addresses(warp, address, in->space, addresses);
    warp_read(warp, address + 1, b);
    warp_read(warp, address + (update == compare_and_swap ? 2 : 1), c);

    char *memory[WARP_SIZE];
    Access access;
    access_begin(&access, warp, in, lanes, bytes,
                 in->flags & FLAG_BLOCK_SCOPE ? ACCESS_BLOCK_ATOMIC
                 : update == compare_and_swap ? ACCESS_COMPARE
                                              : ACCESS_ATOMIC);
    access_locate(&access, addresses, memory);
    access.is_write = true;
    access_locate(&access, addresses, memory);

    /* NVIDIA's global memory flushes subnormal floats, and its shared memory does not. */
    Instruction flushing = *in;
    if (IS_CUDA && in->type == TYPE_F32 &&
        addresses[lowest_lane(lanes)] >> 32 != SHARED_WINDOW >> 32)
        flushing.flags |= FLAG_FTZ;
    bool has_changed = false;
    EACH_LANE (turn) {
        unsigned lane = turn ^ warp->block->grid->lane_flips;
        if (!(lanes & lane_bit(lane)))
            continue;
        memcpy(&old[lane], memory[lane], bytes);
        uint64_t value = update(&flushing, old[lane], b[lane], c[lane], 0);
        memcpy(memory[lane], &value, bytes);
        has_changed |= extend(value ^ old[lane], in->type) != 0;
    }
    if (in->flags & FLAG_UNUSED)
        return;
    warp_write(warp, in->operands, lanes, old);
    if (!has_changed)
        warp_poll(warp, in, lanes, addresses[lowest_lane(lanes)]);
}

static bool prepare_atomic(Instruction *in)
{
    in->flags |= FLAG_UPDATE | (in->row->scalar == exchange ? FLAG_EXCHANGE : 0);
    return in->type != TYPE_NONE;
}

#define ATOMIC_WORDS                                                                               \
    "global relaxed acquire release acq_rel L2::cache_hint" SCOPE_WORDS SHARED_WORDS
#define ATOMIC(name, types, shape, scalar, variant)                                                \
    {                                                                                              \
        name, ATOMIC_WORDS types, shape, scalar, run_atomic, variant, prepare_atomic               \
    }
#define BOTH(name, types, scalar, variant)                                                         \
    ATOMIC("atom." name, types, "das?s", scalar, variant),                                         \
        ATOMIC("red." name, types, "as?s", scalar, variant)

const InstructionRow ATOMIC_ROWS[] = {
    BOTH("add", "u32 s32 u64", integer_add, 0),
    BOTH("add", "noftz f32 f64" HALF_TYPES, float_arithmetic, '+'),
    BOTH("min", "u32 s32 u64 s64", integer_extreme, 0),
    BOTH("max", "u32 s32 u64 s64", integer_extreme, 1),
    BOTH("inc", "u32", increment, 0),
    BOTH("dec", "u32", decrement, 0),
    BOTH("and", "b32 b64", integer_and, 0),
    BOTH("or", "b32 b64", integer_or, 0),
    BOTH("xor", "b32 b64", integer_xor, 0),
    ATOMIC("atom.exch", "b32 b64", "das?s", exchange, 0),
    ATOMIC("atom.cas", BIT_TYPES, "dass", compare_and_swap, 0),
    {0},
};
