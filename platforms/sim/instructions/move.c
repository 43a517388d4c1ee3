/* Copies between registers, special registers, and conversions of addresses. */
#include "platforms/sim/instructions/rows.h"
#include "platforms/sim/run/access.h"

static HANDLER(run_copy)
{
    Values values;
    warp_read(warp, &in->operands[1], values);
    EACH_LANE (lane)
        values[lane] += (uint64_t)(int64_t)in->operands[1].displacement;
    warp_write(warp, in->operands, lanes, values);
}

VECTORISED static HANDLER(run_pack)
{
    unsigned count = in->group_sizes[1], bits = TYPES[in->type].bits / count;
    Values whole = {0}, part;
    for (unsigned i = 0; i < count; i++) {
        warp_read(warp, &in->operands[1 + i], part);
        EACH_LANE_AT_ONCE (lane)
            whole[lane] |= (part[lane] & ((1ULL << bits) - 1)) << i * bits;
    }
    warp_write(warp, in->operands, lanes, whole);
}

VECTORISED static HANDLER(run_unpack)
{
    unsigned count = in->group_sizes[0], bits = TYPES[in->type].bits / count;
    Values rest;
    warp_read(warp, &in->operands[count], rest);
    for (unsigned i = 0; i < count; i++) {
        warp_write(warp, &in->operands[i], lanes, rest);
        EACH_LANE_AT_ONCE (lane)
            rest[lane] >>= bits;
    }
}

/* The two forms for a pair of halves, which come with nearly every use of one. */
VECTORISED static HANDLER(run_pack_halves)
{
    uint32_t *whole = narrow(warp, in->operands);
    const uint32_t *low = narrow(warp, &in->operands[1]), *high = narrow(warp, &in->operands[2]);
    EACH_LANE_AT_ONCE (lane)
        whole[lane] = (low[lane] & 0xffff) | high[lane] << 16;
}

static bool prepare_move(Instruction *in)
{
    unsigned results = in->group_sizes[0], sources = in->group_sizes[1];
    in->run = results > 1 ? run_unpack : sources > 1 ? run_pack : run_copy;
    if (results * sources != 1 || in->operands[1].displacement)
        in->fast = NULL;
    if (results == 1 && sources == 2 && in->type == TYPE_B32) {
        static const FastForm HALVES = {"", "nnn", run_pack_halves};
        in->fast = &HALVES;
    }
    return MIN(results, sources) == 1;
}

/* Only shared addresses differ from generic ones. The others stay generic in every space. */
static SCALAR(to_generic)
{
    return in->space == SPACE_SHARED  ? SHARED_WINDOW | (uint32_t)a
           : in->space == SPACE_LOCAL ? LOCAL_WINDOW | (uint32_t)a
                                      : a;
}

static SCALAR(from_generic)
{
    return in->space == SPACE_SHARED ? (uint32_t)a : a;
}

static SCALAR(is_in_space)
{
    uint64_t window = a & ~(uint64_t)UINT32_MAX;
    return in->space == (window == SHARED_WINDOW  ? SPACE_SHARED
                         : window == LOCAL_WINDOW ? SPACE_LOCAL
                                                  : SPACE_GLOBAL);
}

static HANDLER(run_is_own)
{
    Values values;
    warp_read(warp, &in->operands[1], values);
    EACH_LANE_IN (lane, lanes)
        values[lane] = is_in_space(in, values[lane], 0, 0, 0) &&
                       access_owner(warp, values[lane]) == warp->block;
    warp_write(warp, in->operands, lanes, values);
}

static HANDLER(run_local)
{
    warp_write_all(warp, in->operands, lanes,
                   LOCAL_WINDOW + warp->frame->stack_start + (unsigned)in->variant);
}

/* Those up to the lane masks differ between lanes. */
/* clang-format off */
#define XYZ(name) name ".x", name ".y", name ".z"
static const char *const SPECIALS[] = {
    XYZ("%tid"), "%laneid", "%lanemask_eq", "%lanemask_lt", "%lanemask_le", "%lanemask_gt", "%lanemask_ge",
    XYZ("%ntid"), XYZ("%ctaid"), XYZ("%nctaid"), 
    XYZ("%clusterid"), XYZ("%nclusterid"), XYZ("%cluster_ctaid"), XYZ("%cluster_nctaid"),
    "%warpid", "%nwarpid", "%smid", "%nsmid", "%dynamic_smem_size", "%total_smem_size",
    "%cluster_ctarank", "%cluster_nctarank",
    "%clock", "%globaltimer_lo", "%clock64", "%globaltimer",
};
enum {
    TID, LANE = 3, MASK_EQ, MASK_LT, MASK_LE, MASK_GT, MASK_GE,
    NTID, CTAID = NTID + 3, NCTAID = CTAID + 3, CLUSTER = NCTAID + 3,
    WARP = CLUSTER + 12, NWARP, UNIT, NUNIT, DYNAMIC_SHARED, TOTAL_SHARED, RANK, NRANK,
    CLOCK, CLOCK64 = CLOCK + 2,
};
/* clang-format on */

int special_register_named(const char *name)
{
    for (size_t i = 0; *name == '%' && i < G_N_ELEMENTS(SPECIALS); i++)
        if (g_str_equal(name, SPECIALS[i]))
            return (int)i;
    return -1;
}

Width special_register_width(int number)
{
    bool is_mask = number >= MASK_EQ && number <= MASK_GE;
    return number >= CLOCK64 || (is_mask && !IS_CUDA) ? WIDTH_WIDE : WIDTH_NARROW;
}

ALWAYS_INLINE uint32_t along(const CordonSimIndex *index, unsigned axis)
{
    return axis == 0 ? index->x : axis == 1 ? index->y : index->z;
}

/* One of the indices and sizes, which nearly every kernel reads. */
ALWAYS_INLINE uint32_t dimension(const Block *block, unsigned number)
{
    const GridLaunch *launch = &block->grid->launch;
    const CordonSimIndex *index = number < CTAID    ? &launch->block_size
                                  : number < NCTAID ? &block->index
                                                    : &launch->size;
    return along(index, (number - NTID) % 3);
}

static uint64_t uniform_value(const Warp *warp, int number)
{
    const Block *block = warp->block;
    const GridLaunch *launch = &block->grid->launch;
    if (number < CLUSTER)
        return dimension(block, number);
    if (number < WARP) {
        unsigned axis = (number - CLUSTER) % 3, side = along(&launch->cluster_size, axis);
        uint32_t index = along(&block->index, axis);
        const uint32_t values[] = {index / side, along(&launch->size, axis) / side, index % side,
                                   side};
        return values[(number - CLUSTER) / 3];
    }
    if (number >= CLOCK)
        return run_of(warp)->clock += 1000;
    const uint64_t values[] = {warp->index,
                               64,
                               block->index.x % CORDON_SIM_UNITS,
                               CORDON_SIM_UNITS,
                               launch->shared_bytes,
                               block->grid->shared_bytes,
                               block->rank,
                               block->cluster->size};
    return values[number - WARP];
}

VECTORISED static HANDLER(run_thread_index)
{
    const uint32_t *indices =
        &warp->block->grid->thread_index[in->variant][warp->index * WARP_SIZE];
    uint32_t *result = narrow(warp, in->operands);
    EACH_LANE_AT_ONCE (lane)
        result[lane] = indices[lane];
}

VECTORISED static HANDLER(run_uniform)
{
    uint32_t *result = narrow(warp, in->operands);
    uint32_t value = in->variant < CLUSTER ? dimension(warp->block, in->variant)
                                           : (uint32_t)uniform_value(warp, in->variant);
    EACH_LANE_AT_ONCE (lane)
        result[lane] = value;
}

static HANDLER(run_special)
{
    Values values;
    uint64_t uniform = in->variant > MASK_GE ? uniform_value(warp, in->variant) : 0;
    EACH_LANE (lane) {
        Lanes own = lane_bit(lane), below = own - 1;
        const uint64_t all[] = {lane,         own, below, below | own, (Lanes) ~(below | own),
                                (Lanes)~below};
        values[lane] = in->variant > MASK_GE ? uniform : all[in->variant - LANE];
    }
    warp_write(warp, in->operands, lanes, values);
}

static bool prepare_special(Instruction *in)
{
    static const FastForm THREAD_INDEX = {"", "n", run_thread_index},
                          UNIFORM = {"", "n", run_uniform};
    in->fast = in->variant < LANE ? &THREAD_INDEX : in->variant > MASK_GE ? &UNIFORM : NULL;
    return in->operands->width == special_register_width(in->variant);
}

#define SPACES "u64 u32 global const local param shared shared::cta shared::cluster"

const InstructionRow MOVE_ROWS[] = {
    {"mov", "pred f32 f64 f16 f16x2" BIT_TYPES INTEGER_TYPES, "DS", .run = run_copy,
     .prepare = prepare_move},
    {"cvta", SPACES, "ds", to_generic},
    {"cvta.to", SPACES, "ds", from_generic},
    {"isspacep.shared", "", "da", .run = run_is_own},
    {"isspacep.shared::cta", "", "da", .run = run_is_own},
    {"isspacep", "global local shared::cluster", "ds", is_in_space},
    {OPCODE_LOCAL, "", "d", .run = run_local},
    {OPCODE_SPECIAL, "", "d", .run = run_special, .prepare = prepare_special},
    {0},
};
