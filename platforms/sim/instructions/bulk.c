/* Hopper's bulk copies, of plain bytes or of a tensor's tiles (TMA), and st.async.
 *
 * A copy is made at once, and completes on its mbarrier at once. The checkers know it for
 * asynchronous, and take it to go on until a thread has waited for it. */
#include "platforms/sim/instructions/numbers.h"
#include "platforms/sim/instructions/rows.h"
#include "platforms/sim/instructions/waits.h"
#include "platforms/sim/run/access.h"
#include "platforms/sim/run/tensor_map.h"

enum { CHUNK_BYTES = 16, TILE_ALIGNMENT = 128, MAX_BYTES = 256 * 1024 };

/* What a device puts outside a tensor whose map asks for NaN. It is one in each type of float. */
enum { FILL_NAN = 0x7ff77ff7 };

/* A variant is a set of these. */
enum { TO_GLOBAL = 1, FROM_SHARED = 2, IS_TENSOR = 4, REDUCES = 8, MULTICASTS = 16 };

/* One thread's copy. `data` has its bytes in the order of the source. */
typedef struct {
    Site site;
    Phased mbarrier;
    char *data;
    size_t bytes;
    EncodedMap map;
    int32_t corner[TENSOR_MAP_MAX_RANK];
    Instruction reduction; /* the `red` that it does to each element */
} Transfer;

static uint64_t value_of(Site site, const Operand *operand)
{
    Values values;
    warp_read(site.warp, operand, values);
    return values[site.lane];
}

static uint64_t address_of(Site site, const Operand *operand, Space space)
{
    Values addresses;
    access_addresses(site.warp, operand, space, addresses);
    return addresses[site.lane];
}

static void reduce(const Transfer *transfer, Access *access, const Values addresses,
                   const char *data)
{
    char *memory[WARP_SIZE];
    const Instruction *in = &transfer->reduction;
    unsigned size = TYPES[in->type].bits / 8;
    access->is_write = true;
    access_locate(access, addresses, memory);
    EACH_LANE_IN (lane, access->lanes) {
        for (unsigned at = 0; at < access->bytes; at += size) {
            uint64_t old = 0, value = 0;
            memcpy(&old, memory[lane] + at, size);
            memcpy(&value, data + (size_t)lane * access->bytes + at, size);
            value = in->row->scalar(in, old, value, 0, 0);
            memcpy(memory[lane] + at, &value, size);
        }
    }
}

/* Moves a stretch of memory to or from `data`, a chunk for each lane of an access. */
static void move(const Transfer *transfer, uint64_t address, char *data, size_t bytes,
                 AccessKind kind, bool is_write)
{
    bool is_shared = address >> 32 == SHARED_WINDOW >> 32;
    unsigned swizzle = is_shared ? transfer->map.swizzle_bytes : 0;
    size_t unit = (size_t)1 << __builtin_ctzll(address | bytes | CHUNK_BYTES);
    for (size_t done = 0; done < bytes; done += unit * WARP_SIZE) {
        Values addresses;
        EACH_LANE (lane)
            addresses[lane] = access_swizzle(address + done + lane * unit, swizzle);
        Access access;
        size_t count = MIN((bytes - done) / unit, WARP_SIZE);
        access_begin(&access, (Warp *)transfer->site.warp, transfer->site.in,
                     ALL_LANES >> (WARP_SIZE - count), unit, kind);
        access.issuer = transfer->site.lane;
        access.mbarrier = transfer->mbarrier;
        if (kind == ACCESS_BULK_REDUCE)
            reduce(transfer, &access, addresses, data + done);
        else if (is_write)
            access_write(&access, addresses, data + done);
        else
            access_read(&access, addresses, data + done);
    }
}

static unsigned side_of(const EncodedMap *map, unsigned axis)
{
    return (map->box[axis] + map->steps[axis] - 1) / map->steps[axis];
}

/* Moves the part of each row of the box that lies inside the tensor. A device writes whole
 * chunks, even where a row of the tensor ends within one. */
static void move_box(const Transfer *transfer, AccessKind kind, bool is_write)
{
    const EncodedMap *map = &transfer->map;
    int64_t size = (int64_t)map->stride_bytes[0], start = transfer->corner[0] * size;
    int64_t width = (int64_t)map->shape[0] * size, row_bytes = map->box[0] * size;
    width += is_write ? -width & (CHUNK_BYTES - 1) : 0;
    int64_t first = MAX(start, 0), end = MIN(start + row_bytes, width);
    for (size_t row = 0; first < end && row < transfer->bytes / row_bytes; row++) {
        uint64_t address = map->address + first;
        bool is_inside = true;
        for (size_t axis = 1, rest = row; axis < map->rank; rest /= side_of(map, axis++)) {
            uint64_t index = transfer->corner[axis] + rest % side_of(map, axis) * map->steps[axis];
            is_inside &= index < map->shape[axis];
            address += index * map->stride_bytes[axis];
        }
        if (is_inside)
            move(transfer, address, transfer->data + row * row_bytes + (first - start), end - first,
                 kind, is_write);
    }
}

/* The group is the map's address and then the corner's coordinates. */
static void read_map(Transfer *transfer, const Operand *group, unsigned count)
{
    Site site = transfer->site;
    EncodedMap *map = &transfer->map;
    uint64_t address = address_of(site, group, SPACE_GENERIC);
    for (size_t at = 0; at < sizeof *map; at += sizeof(uint64_t)) {
        uint64_t word = access_read_one(site, address + at, sizeof word);
        memcpy((char *)map + at, &word, sizeof word);
    }
    if (map->signature != TENSOR_MAP_SIGNATURE)
        finding_report(site, "the tensor map is not one that cuTensorMapEncodeTiled has filled in");
    if (map->rank != count - 1)
        finding_report(site, "the copy has %u coordinates, but its tensor map has %u axes",
                       count - 1, map->rank);
    if (map->swizzle_bytes && map->box[0] * map->stride_bytes[0] != map->swizzle_bytes)
        finding_skip(site, "a tensor map whose box is narrower than its swizzle");
    transfer->bytes = map->stride_bytes[0];
    for (unsigned axis = 0; axis < map->rank; axis++) {
        transfer->corner[axis] = (int32_t)value_of(site, group + 1 + axis);
        transfer->bytes *= side_of(map, axis);
        if (site.in->variant & TO_GLOBAL && transfer->corner[axis] < 0)
            finding_report(site, "a tensor copy to global memory cannot start at coordinate %d",
                           transfer->corner[axis]);
    }
    if (transfer->corner[0] * (int64_t)map->stride_bytes[0] % CHUNK_BYTES)
        finding_report(site,
                       "misaligned tensor copy: its first coordinate is %d, and must be a multiple "
                       "of %u elements, which is 16 bytes",
                       transfer->corner[0], (unsigned)(CHUNK_BYTES / map->stride_bytes[0]));
}

static void choose_reduction(Transfer *transfer)
{
    static const char *const NAMES[] = {"add", "min", "max", "inc", "dec", "and", "or", "xor"};
    enum { FIRST_BITWISE = 5 };
    const Instruction *in = transfer->site.in;
    int choice = MAX(instruction_choice(in, "add min max inc dec and or xor"), 0);
    Type type = in->variant & IS_TENSOR ? transfer->map.type : in->type;
    if (choice >= FIRST_BITWISE)
        type = TYPES[type].bits == 64 ? TYPE_B64 : TYPE_B32;
    g_autofree char *opcode = g_strconcat("red.", NAMES[choice], ".", TYPES[type].name, NULL);
    instruction_describe(g_intern_string(opcode), &transfer->reduction);
}

static void require_multiple(Site site, const char *what, uint64_t value, unsigned unit)
{
    if (value % unit)
        finding_report(site,
                       "misaligned bulk copy: its %s must be a multiple of %u, and is %u past one",
                       what, unit, (unsigned)(value % unit));
}

static void store(Transfer *transfer, uint64_t global, uint64_t shared)
{
    int variant = transfer->site.in->variant;
    AccessKind kind = variant & REDUCES ? ACCESS_BULK_REDUCE : ACCESS_BULK_WRITE;
    if (variant & REDUCES)
        choose_reduction(transfer);
    if (transfer->reduction.gap)
        finding_skip(transfer->site, "a bulk reduction of this type");
    move(transfer, shared, transfer->data, transfer->bytes, ACCESS_BULK_READ, false);
    if (variant & IS_TENSOR)
        move_box(transfer, kind, true);
    else
        move(transfer, global, transfer->data, transfer->bytes, kind, true);
    ((Warp *)transfer->site.warp)->queues.bulk_issuers |= lane_bit(transfer->site.lane);
}

static void fetch(Transfer *transfer, uint64_t source)
{
    if (!(transfer->site.in->variant & IS_TENSOR)) {
        move(transfer, source, transfer->data, transfer->bytes, ACCESS_SIGNALLED, false);
        return;
    }
    const uint32_t fill = transfer->map.fills_nan ? FILL_NAN : 0;
    uint32_t *words = (uint32_t *)transfer->data;
    for (size_t i = 0; i < transfer->bytes / sizeof *words; i++)
        words[i] = fill;
    move_box(transfer, ACCESS_SIGNALLED, false);
    for (size_t i = 0; transfer->map.type == TYPE_TF32 && i < transfer->bytes / sizeof *words; i++)
        if (words[i] != fill)
            words[i] = (uint32_t)numbers_encode(float_of(words[i]), TYPE_TF32, ROUND_NEAREST, 0);
}

static void deliver(Transfer *transfer, uint64_t destination, uint64_t barrier)
{
    if (access_owner(transfer->site.warp, destination) != transfer->mbarrier.owner)
        finding_report(transfer->site, "a copy's mbarrier must be in the block of its destination");
    move(transfer, destination, transfer->data, transfer->bytes, ACCESS_SIGNALLED, true);
    mbarrier_complete(transfer->site, barrier, transfer->mbarrier, transfer->bytes);
}

/* `operands` are the mbarrier and then any mask of blocks. A multicast reads its source as part of
 * the copy to its own block, if there is one. */
static void load(Transfer *transfer, uint64_t destination, uint64_t source, const Operand *operands)
{
    Site site = transfer->site;
    uint64_t barrier = address_of(site, operands, SPACE_SHARED);
    bool multicasts = site.in->variant & MULTICASTS;
    uint32_t blocks = multicasts ? (uint16_t)value_of(site, operands + 1) : 1;
    for (uint32_t rest = blocks; rest;) {
        unsigned own = site.warp->block->rank,
                 rank = rest >> own & 1 ? own : (unsigned)__builtin_ctz(rest);
        uint64_t at = multicasts ? access_in_block(site, barrier, rank) : barrier;
        transfer->mbarrier = mbarrier_find(site, at);
        if (rest == blocks)
            fetch(transfer, source);
        deliver(transfer, multicasts ? access_in_block(site, destination, rank) : destination, at);
        rest &= ~(1U << rank);
    }
}

static HANDLER(run_copy)
{
    const int variant = in->variant;
    const bool is_store = variant & TO_GLOBAL, is_tensor = variant & IS_TENSOR;
    const Operand *from = in->operands + in->group_sizes[0], *rest = from + in->group_sizes[1];
    const Operand *far = is_store ? in->operands : from;
    EACH_LANE_IN (lane, lanes) {
        Site site = site_of(warp, in, lane);
        Transfer transfer = {site};
        uint64_t shared = address_of(site, is_store ? from : in->operands, SPACE_SHARED);
        uint64_t other = address_of(site, far, variant & FROM_SHARED ? SPACE_SHARED : SPACE_GLOBAL);
        if (is_tensor)
            read_map(&transfer, far, in->group_sizes[!is_store]);
        else
            transfer.bytes = (uint32_t)value_of(site, rest);
        require_multiple(site, "shared address", shared, is_tensor ? TILE_ALIGNMENT : CHUNK_BYTES);
        require_multiple(site, "size", transfer.bytes, CHUNK_BYTES);
        require_multiple(site, "other address", is_tensor ? 0 : other, CHUNK_BYTES);
        if (transfer.bytes > MAX_BYTES)
            finding_report(site, "a bulk copy of %zu bytes cannot fit in shared memory",
                           transfer.bytes);
        transfer.data = g_string_set_size(run_of(warp)->buffers[0], transfer.bytes)->str;
        if (is_store)
            store(&transfer, other, shared);
        else
            load(&transfer, shared, other, rest + !is_tensor);
    }
}

static bool prepare_copy(Instruction *in)
{
    const char *global = strstr(in->opcode, ".global"), *shared = strstr(in->opcode, ".shared");
    if (!IS_CUDA || !shared)
        return false;
    bool is_store = global && global < shared, is_tensor = in->variant & IS_TENSOR;
    bool multicasts = instruction_choice(in, "multicast::cluster") == 0;
    in->variant |=
        (is_store ? TO_GLOBAL : 0) | (global ? 0 : FROM_SHARED) | (multicasts ? MULTICASTS : 0);
    unsigned count = 2 + !is_tensor + !is_store + multicasts;
    unsigned far_size = is_tensor ? 2 + instruction_choice(in, "1d 2d 3d 4d 5d") : 1;
    for (unsigned i = 0; i < MIN(count, in->group_count); i++)
        if (in->group_sizes[i] != (i == !is_store ? far_size : 1))
            return false;
    for (unsigned i = 0; i < in->operand_count; i++)
        if (in->operands[i].width < WIDTH_NARROW)
            return false;
    return in->group_count >= count && (is_store || !(in->variant & REDUCES));
}

static HANDLER(run_store)
{
    unsigned size = TYPES[in->type].bits / 8, count = in->group_sizes[1];
    EACH_LANE_IN (lane, lanes) {
        Site site = site_of(warp, in, lane);
        char data[4 * sizeof(uint64_t)];
        for (unsigned i = 0; i < count; i++)
            memcpy(data + (size_t)i * size, &(uint64_t){value_of(site, &in->operands[1 + i])},
                   size);
        uint64_t barrier = address_of(site, &in->operands[1 + count], in->space);
        Transfer transfer = {site, mbarrier_find(site, barrier), data, (size_t)size * count};
        deliver(&transfer, address_of(site, in->operands, in->space), barrier);
    }
}

static bool prepare_store(Instruction *in)
{
    return in->group_sizes[1] == in->vector_size;
}

/* A warp has one sequence of groups for all its lanes, which never leaves more of a lane's copies
 * pending than a sequence of its own would. */
static HANDLER(run_commit)
{
    uint32_t number = ++warp->queues.bulk_groups;
    block_tell(warp->block,
               (Event){EVENT_COMMIT, warp, in, lanes, .queue = ACCESS_BULK_READ, number});
    block_tell(warp->block,
               (Event){EVENT_COMMIT, warp, in, lanes, .queue = ACCESS_BULK_WRITE, number});
}

/* The variant says whether it waits only for the reads. */
static HANDLER(run_wait)
{
    uint32_t kept = *narrow(warp, in->operands), groups = warp->queues.bulk_groups;
    if (groups <= kept || !(lanes & warp->queues.bulk_issuers))
        return;
    for (AccessKind queue = ACCESS_BULK_READ;
         queue <= (in->variant ? ACCESS_BULK_READ : ACCESS_BULK_WRITE); queue++)
        block_tell(warp->block, (Event){EVENT_GROUP_WAIT, warp, in, lanes, 1U << warp->index,
                                        .queue = queue, groups - kept});
}

#define SIGNALLED " mbarrier::complete_tx::bytes "
#define WORDS "global bulk_group multicast::cluster L2::cache_hint" SIGNALLED SHARED_WORDS
#define TILES " tile 1d 2d 3d 4d 5d "
#define REDUCTIONS " add min max inc dec and or xor noftz u32 s32 u64 s64 b32 b64 f16 bf16 f64 "
#define COPY(name, words, variant)                                                                 \
    {                                                                                              \
        name, WORDS words, "SS?ssss", NULL, run_copy, variant, prepare_copy                        \
    }

const InstructionRow BULK_ROWS[] = {
    COPY("cp.async.bulk", "", 0),
    COPY("cp.async.bulk.tensor", TILES, IS_TENSOR),
    COPY("cp.reduce.async.bulk", REDUCTIONS "f32", REDUCES),
    COPY("cp.reduce.async.bulk.tensor", REDUCTIONS TILES, IS_TENSOR | REDUCES),
    {"cp.async.bulk.commit_group", "", "", .run = run_commit},
    {"cp.async.bulk.wait_group", "", "a", .run = run_wait},
    {"cp.async.bulk.wait_group.read", "", "a", NULL, run_wait, true},
    {"cp.async.bulk.prefetch", "tensor L2 global L2::cache_hint" TILES, "S?ss", .run = run_nothing},
    {"st.async", "weak cluster v2 v4 b32 b64 u32 u64 s32 s64 f32 f64" SIGNALLED SHARED_WORDS, "aSa",
     .run = run_store, .prepare = prepare_store},
    {0},
};
