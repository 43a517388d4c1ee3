/* Loads, stores and fences. A parameter's address is generic, so `.param` needs no space. */
#include "platforms/sim/instructions/rows.h"
#include "platforms/sim/run/access.h"

enum { MAX_ACCESS_BYTES = 32 };

typedef union {
    _Alignas(64) uint8_t bytes[WARP_SIZE * MAX_ACCESS_BYTES];
    uint16_t halves[WARP_SIZE * MAX_ACCESS_BYTES / 2];
    uint32_t words[WARP_SIZE * MAX_ACCESS_BYTES / 4];
    uint64_t doubles[WARP_SIZE * MAX_ACCESS_BYTES / 8];
} Staging;

ALWAYS_INLINE void begin(Access *access, Warp *warp, const Instruction *in, Lanes lanes,
                         const Operand *address, Values addresses)
{
    bool is_store = address == in->operands;
    AccessKind kind = in->flags & FLAG_BLOCK_SCOPE ? ACCESS_BLOCK_ATOMIC
                      : in->flags & FLAG_ATOMIC    ? ACCESS_ATOMIC
                      : in->flags & (FLAG_VOLATILE | (is_store ? 0 : FLAG_UNCACHED))
                          ? ACCESS_VOLATILE
                          : ACCESS_PLAIN;
    access_begin(access, warp, in, lanes, (unsigned)in->variant, kind);
    access_addresses(warp, address, in->space, addresses);
}

/* The usual load, of a whole register with no ordering. */
static HANDLER(run_plain_load)
{
    Access access;
    access_begin(&access, warp, in, lanes, (unsigned)in->variant, ACCESS_PLAIN);
    access_load(&access, &in->operands[1],
                in->variant == 4 ? (void *)narrow(warp, in->operands) : wide(warp, in->operands));
}

static HANDLER(run_plain_store)
{
    Access access;
    access_begin(&access, warp, in, lanes, (unsigned)in->variant, ACCESS_PLAIN);
    const Operand *source = &in->operands[1];
    access_store(&access, in->operands,
                 in->variant == 4 ? (void *)narrow(warp, source) : wide(warp, source));
}

/* A kernel's parameter, which is the same for every lane. */
VECTORISED static HANDLER(run_parameter)
{
    const Grid *grid = warp->block->grid;
    uint64_t offset = *wide(warp, &in->operands[1]) - PARAMETER_WINDOW;
    size_t size = grid->launch.kernel->parameter_bytes;
    if (G_UNLIKELY(offset > size || (size_t)in->variant > size - offset)) {
        run_plain_load(warp, in, lanes);
    } else if (in->variant == 4) {
        uint32_t value, *result = narrow(warp, in->operands);
        memcpy(&value, grid->parameters + offset, sizeof value);
        EACH_LANE_AT_ONCE (lane)
            result[lane] = value;
    } else {
        uint64_t value, *result = wide(warp, in->operands);
        memcpy(&value, grid->parameters + offset, sizeof value);
        EACH_LANE_AT_ONCE (lane)
            result[lane] = value;
    }
}

/* Takes one element of each lane's vector. `count` is a constant where this is inlined. */
ALWAYS_INLINE void take_element(const Staging *staged, Type type, unsigned count, unsigned index,
                                Values values)
{
    unsigned bits = TYPES[type].bits;
    EACH_LANE_AT_ONCE (lane) {
        unsigned at = lane * count + index;
        values[lane] = bits == 32   ? staged->words[at]
                       : bits == 16 ? staged->halves[at]
                       : bits == 8  ? staged->bytes[at]
                                    : staged->doubles[at];
    }
    uint64_t sign = type_is_signed(type) ? 1ULL << (bits - 1) : 0;
    if (sign)
        EACH_LANE_AT_ONCE (lane)
            values[lane] = (values[lane] ^ sign) - sign;
}

VECTORISED static HANDLER(run_load)
{
    _Alignas(64) Values addresses, values;
    Staging staged;
    Access access;
    begin(&access, warp, in, lanes, &in->operands[in->vector_size], addresses);
    access_read(&access, addresses, &staged);
    for (unsigned i = 0; i < in->vector_size; i++) {
        if (in->vector_size == 1)
            take_element(&staged, in->type, 1, 0, values);
        else
            take_element(&staged, in->type, in->vector_size, i, values);
        warp_write(warp, &in->operands[i], lanes, values);
    }
    if (!(in->flags & (FLAG_VOLATILE | FLAG_ATOMIC | FLAG_UNCACHED)))
        return;
    uint64_t first = addresses[lowest_lane(lanes)];
    if (first >> 32 != LOCAL_WINDOW >> 32)
        warp_poll(warp, in, lanes, first);
}

VECTORISED static HANDLER(run_store)
{
    _Alignas(64) Values addresses, values;
    Staging staged;
    unsigned bits = TYPES[in->type].bits, count = in->vector_size;
    for (unsigned i = 0; i < count; i++) {
        warp_read(warp, &in->operands[1 + i], values);
        EACH_LANE (lane) {
            unsigned at = lane * count + i;
            if (bits == 32)
                staged.words[at] = (uint32_t)values[lane];
            else if (bits == 16)
                staged.halves[at] = (uint16_t)values[lane];
            else if (bits == 8)
                staged.bytes[at] = (uint8_t)values[lane];
            else
                staged.doubles[at] = values[lane];
        }
    }
    Access access;
    begin(&access, warp, in, lanes, in->operands, addresses);
    access_write(&access, addresses, &staged);
    if (access.kind != ACCESS_PLAIN && region_near(addresses[lowest_lane(lanes)]))
        cluster_note_signal(warp);
}

/* The variant becomes the bytes that each lane moves. */
static bool prepare_access(Instruction *in)
{
    bool is_store = in->row->shape[0] == 'a';
    const Operand *value = &in->operands[is_store];
    in->variant = (int)(TYPES[in->type].bits / 8 * in->vector_size);
    if (in->group_sizes[is_store] != in->vector_size || !in->variant)
        return false;
    Width whole = in->variant == 4 ? WIDTH_NARROW : in->variant == 8 ? WIDTH_WIDE : WIDTH_NONE;
    if (in->vector_size > 1 || in->flags || !whole || in->operands[!is_store].width != WIDTH_WIDE ||
        (value->width != whole && !value->is_constant))
        return true;
    in->is_unmasked =
        !is_store && in->operands[1].is_constant && instruction_choice(in, "param") == 0;
    in->run = is_store ? run_plain_store : in->is_unmasked ? run_parameter : run_plain_load;
    return true;
}

static HANDLER(run_fence)
{
    block_tell(warp->block, (Event){EVENT_FENCE, warp, in, lanes});
}

static HANDLER(run_proxy_fence)
{
    block_tell(warp->block, (Event){EVENT_PROXY_FENCE, warp, in, lanes});
}

static HANDLER(run_zero)
{
    warp_write_all(warp, in->operands, lanes, 0);
}

#define ACCESS_WORDS                                                                               \
    "global local param const weak volatile relaxed mmio v2 v4 b8 u8 s8 f32 f64" SHARED_WORDS      \
        SCOPE_WORDS CACHE_WORDS BIT_TYPES INTEGER_TYPES
#define EVICTIONS " L2::evict_last L2::evict_normal L2::evict_first L2::evict_unchanged "

const InstructionRow MEMORY_ROWS[] = {
    {"ld", ACCESS_WORDS "acquire nc ca cg cs lu cv", "Da?s", .run = run_load,
     .prepare = prepare_access},
    {"ldu", ACCESS_WORDS, "Da", .run = run_load, .prepare = prepare_access},
    {"st", ACCESS_WORDS "release wb cg cs wt", "aS?s", .run = run_store, .prepare = prepare_access},
    {"membar", "cta gl sys", "", .run = run_fence},
    {"fence", "sc acq_rel acquire release mbarrier_init sync_restrict::shared::*" SCOPE_WORDS, "",
     .run = run_fence},
    {"fence.proxy",
     "async async::generic global acquire release sync_restrict::shared::*" SCOPE_WORDS
         SHARED_WORDS,
     "", .run = run_proxy_fence},
    {"fence.proxy.tensormap::generic", "acquire release" SCOPE_WORDS, "?as", .run = run_nothing},
    /* Hints about caches, and about kernels that would overlap if they did not run in order. */
    {"prefetch", "global local const param tensormap L1 L2" EVICTIONS, "a", .run = run_nothing},
    {"createpolicy.fractional", "b64" EVICTIONS, "d?s", .run = run_zero},
    {"griddepcontrol", "wait launch_dependents", "", .run = run_nothing},
    {0},
};
