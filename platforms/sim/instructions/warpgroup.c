/* Hopper's wgmma, which multiplies 64 rows of A by a tile of B that lies in shared memory.
 *
 * When all four warps of a warpgroup have come to one, each does its 16 rows at once. Its registers
 * are laid out as those of mma.m16n8 are (matrix.c), with one tile of 8 columns after another. The
 * checkers take the reads to go on until wgmma.wait_group, and accumulator.c does the same for the
 * results. */
#include "platforms/sim/instructions/numbers.h"
#include "platforms/sim/instructions/rows.h"
#include "platforms/sim/instructions/waits.h"
#include "platforms/sim/run/access.h"

#include <stdlib.h>

enum { GROUP_WARPS = 4, LANES = 32, ROWS = 16, MAX_COLUMNS = 256 };
enum { CHUNK_BYTES = 16, DEPTH_BYTES = 32, MAX_DEPTH = DEPTH_BYTES };
enum { D, A, B };

/* An operand, by k and then by its row of A or column of B. */
typedef float Tile[MAX_DEPTH][MAX_COLUMNS];

/* A matrix descriptor. Its address has the tag of the array that it points into. */
typedef struct {
    uint64_t address;
    unsigned leading, stride, width; /* bytes; the last is the swizzle's, or 16 */
} Layout;

static Layout read_layout(Site site, const Operand *operand)
{
    enum { FIELD = 0x3fff };
    Values values;
    warp_read(site.warp, operand, values);
    uint64_t bits = values[site.lane], mode = bits >> 62;
    if (mode && bits >> 49 & 7)
        finding_skip(site, "a matrix descriptor with a base offset");
    return (Layout){access_at_position(site.warp, (bits & FIELD) * CHUNK_BYTES),
                    (bits >> 16 & FIELD) * CHUNK_BYTES, (bits >> 32 & FIELD) * CHUNK_BYTES,
                    mode ? 256 >> mode : CHUNK_BYTES};
}

/* Where the chunk lies that starts at one row and k. A transposed chunk runs along the rows, which
 * only 16-bit types allow, and any other along k, which is then counted in chunks. */
static uint64_t chunk_at(Layout layout, bool is_transposed, unsigned row, unsigned k)
{
    unsigned width = layout.width, across = width / CHUNK_BYTES, offset = 0;
    if (!is_transposed)
        offset = row / 8 * layout.stride + row % 8 * width +
                 k * (across > 1 ? CHUNK_BYTES : layout.leading);
    else if (across == 1)
        offset = row / 8 * layout.stride + k % 8 * width + k / 8 * layout.leading;
    else
        offset = row / 8 / across * layout.leading + row / 8 % across * CHUNK_BYTES +
                 k % 8 * width + k / 8 * layout.stride;
    return access_swizzle(layout.address + offset, width);
}

ALWAYS_INLINE void decode(const void *bytes, size_t count, Type type, float *values)
{
    static float tables[TYPE_E5M2 + 1][256];
    const uint16_t *halves = bytes;
    if (TYPES[type].bits == 8 && tables[type][1] == 0)
        for (unsigned bits = 0; bits < 256; bits++)
            tables[type][bits] = type_is_float(type) ? (float)numbers_decode(bits, type, 0)
                                                     : (float)(int64_t)extend(bits, type);
    for (size_t i = 0; type == TYPE_F16 && i < count; i++)
        values[i] = f16_to_float(halves[i]);
    for (size_t i = 0; type == TYPE_BF16 && i < count; i++)
        values[i] = bf16_to_float(halves[i]);
    for (size_t i = 0; type == TYPE_TF32 && i < count; i++)
        values[i] = float_of(((const uint32_t *)bytes)[i] >> 13 << 13);
    for (size_t i = 0; TYPES[type].bits == 8 && i < count; i++)
        values[i] = tables[type][((const uint8_t *)bytes)[i]];
}

/* Reads the warp's own rows of A, or all of B, which PTX requires to be the same for each warp. */
VECTORISED static void read_tile(Site site, const Operand *descriptor, int operand,
                                 bool is_transposed, Tile tile)
{
    const Type type = site.in->types[operand];
    const unsigned member = site.warp->index % GROUP_WARPS;
    const unsigned first = operand == A ? member * ROWS : 0;
    const unsigned count = operand == A ? ROWS : site.in->variant;
    Layout layout = read_layout(site, descriptor);
    const unsigned each = CHUNK_BYTES * 8 / TYPES[type].bits;
    for (unsigned start = 0; start < count; start += ROWS) {
        /* Either way, 16 rows are 32 chunks, and the first 8 rows are the first 16 of them. */
        Values addresses = {0};
        for (unsigned i = 0; i < LANES; i++)
            addresses[i] = is_transposed
                               ? chunk_at(layout, true, first + start + i / 16 * 8, i % 16)
                               : chunk_at(layout, false, first + start + i / 2, i % 2);
        _Alignas(64) char chunks[WARP_SIZE * CHUNK_BYTES] = {0};
        float values[LANES * CHUNK_BYTES];
        Access access;
        access_begin(&access, (Warp *)site.warp, site.in,
                     count - start < ROWS ? 0xffff : 0xffffffff, CHUNK_BYTES, ACCESS_WGMMA);
        access.issuer = site.lane;
        access.is_repeat = operand == B && member != 0;
        access_read(&access, addresses, chunks);
        decode(chunks, (size_t)LANES * each, type, values);
        for (unsigned k = 0; k < 2 * each; k++)
            for (unsigned row = 0; row < ROWS; row++)
                tile[k][start + row] =
                    values[is_transposed ? (row / 8 * 16 + k) * 8 + row % 8 : row * 2 * each + k];
    }
}

static void read_fragment(const Warp *warp, const Operand *registers, Type type, Tile tile)
{
    const unsigned each = 32 / TYPES[type].bits;
    for (unsigned i = 0; i < 4; i++) {
        float values[LANES * 4] = {0};
        decode(narrow(warp, &registers[i]), (size_t)LANES * each, type, values);
        for (unsigned at = 0; at < LANES * each; at++)
            tile[i / 2 * 4 * each + at % (4 * each)][i % 2 * 8 + at / (4 * each)] = values[at];
    }
}

/* Adds the products to the accumulators, or with `keeps` false replaces those. */
VECTORISED static void write_sums(const Warp *warp, const Instruction *in, Tile products,
                                  bool keeps)
{
    const Type type = in->types[D];
    for (unsigned i = 0; i < in->result_count; i++) {
        uint32_t *sums = narrow(warp, &in->operands[i]);
        unsigned first = type == TYPE_F16 ? 2 * i : i;
        const float *corner = &products[first / 2 % 2 * 8][first / 4 * 8 + first % 2];
        for (unsigned lane = 0; lane < LANES; lane++) {
            const float *own = corner + lane / 4 * MAX_COLUMNS + lane % 4 * 2;
            uint32_t old = keeps ? sums[lane] : 0;
            if (type == TYPE_F32) {
                sums[lane] = float_bits(float_of(old) + own[0]);
            } else if (type == TYPE_F16) {
                sums[lane] = f16_from_float(f16_to_float(old) + own[0]) |
                             f16_from_float(f16_to_float(old >> 16) + own[1]) << 16;
            } else {
                int64_t sum = (int32_t)old + (int64_t)own[0];
                sums[lane] = in->flags & FLAG_FINITE ? CLAMP(sum, INT32_MIN, INT32_MAX) : sum;
            }
        }
    }
}

/* Whether all four warps have counted up to `number` in a member of their queues, which lies at
 * this offset. If not, the lanes will try again. */
static bool has_gathered(Warp *warp, const Instruction *in, Lanes lanes, size_t member,
                         uint32_t number)
{
    const Block *block = warp->block;
    unsigned first = warp->index - warp->index % GROUP_WARPS;
    for (unsigned i = first; number && i < first + GROUP_WARPS; i++) {
        bool is_there = i < block->grid->warp_count;
        if (is_there && G_STRUCT_MEMBER(uint32_t, &block->warps[i].queues, member) >= number)
            continue;
        if (!is_there || !block->warps[i].alive || wait_is_hopeless(warp, WAIT_FOR_WARPS))
            finding_report(site_of(warp, in, lowest_lane(lanes)),
                           "all threads of a warpgroup must do its wgmma, but warp %u does not", i);
        warp_retry(warp, in, lanes);
        return false;
    }
    return true;
}

/* A wgmma is one operation of the whole warpgroup, and so comes after what each of its warps has
 * done. PTX does not promise that in so many words, but CUTLASS counts on it. Lanes that try again
 * are joined by any others that have come since. */
static bool begin(Warp *warp, const Instruction *in, Lanes lanes)
{
    WarpQueues *own = &warp->queues;
    Event event = {EVENT_MEETING, warp, in, lanes,
                   .phased = {warp->block, warp - warp->index % GROUP_WARPS}};
    bool arrives = lanes == warp->alive && own->wgmma_arrivals == own->wgmma_count;
    if (arrives) {
        own->wgmma_arrivals++;
        block_tell(warp->block, event);
        event.kind = EVENT_PHASE_ARRIVAL;
        block_tell(warp->block, event);
    }
    if (!has_gathered(warp, in, lanes, offsetof(WarpQueues, wgmma_arrivals), own->wgmma_count + 1))
        return false;
    for (event.kind = arrives ? EVENT_PHASE_END : EVENT_PHASE_WAIT; event.kind <= EVENT_PHASE_WAIT;
         event.kind++)
        block_tell(warp->block, event);
    own->wgmma_count++;
    warp->block->cluster->idle_polls = 0;
    return true;
}

/* The variant is the number of columns. After B come whether to add to D; for floats, the signs of
 * A and B; and for 16-bit ones, whether each operand in shared memory is transposed. */
VECTORISED static HANDLER(run_multiply)
{
    if (!begin(warp, in, lanes))
        return;
    Site site = site_of(warp, in, lowest_lane(lanes));
    const Operand *a = in->operands + in->result_count, *b = a + in->group_sizes[A];
    const Operand *last = &in->operands[in->operand_count - 1];
    const unsigned bits = TYPES[in->types[A]].bits, depth = DEPTH_BYTES * 8 / bits;
    const unsigned columns = in->variant;
    g_assert(columns > 0);
    _Alignas(64) Tile left, right, products;
    if (in->group_sizes[A] == 1)
        read_tile(site, a, A, bits == 16 && *narrow(warp, last - 1), left);
    else
        read_fragment(warp, a, in->types[A], left);
    read_tile(site, b, B, bits == 16 && *narrow(warp, last), right);
    float sign = b + 1 < last && *narrow(warp, b + 2) != *narrow(warp, b + 3) ? -1 : 1;
    /* Eight vectors of eight sums stay in registers with AVX2. */
    enum { SIDE = 8 };
    typedef float Row __attribute__((vector_size(SIDE * sizeof(float))));
    for (unsigned start = 0; start < columns; start += SIDE) {
        for (unsigned top = 0; top < ROWS; top += SIDE) {
            Row sums[SIDE] = {0};
            for (unsigned k = 0; k < depth; k++)
                for (unsigned row = 0; row < SIDE; row++)
                    sums[row] += left[k][top + row] * *(const Row *)&right[k][start];
            for (unsigned row = 0; row < SIDE; row++)
                *(Row *)&products[top + row][start] = sign * sums[row];
        }
    }
    Values keeps;
    warp_read(warp, b + 1, keeps);
    write_sums(warp, in, products, keeps[site.lane]);
}

static bool prepare_multiply(Instruction *in)
{
    const char *shape = strstr(in->opcode, ".m64n");
    char *end = NULL;
    unsigned bits = TYPES[in->types[A]].bits, a_size = in->group_sizes[A];
    unsigned long columns = shape ? strtoul(shape + strlen(".m64n"), &end, 10) : 0;
    if (!IS_CUDA || !columns || columns % 8 || columns > MAX_COLUMNS || *end != 'k' ||
        strtoul(end + 1, NULL, 10) * bits != 8UL * DEPTH_BYTES ||
        TYPES[in->types[B]].bits != bits || in->types[A] == TYPE_F32 || in->types[B] == TYPE_F32 ||
        in->types[A] == TYPE_S32 || in->types[B] == TYPE_S32 ||
        (in->types[D] != TYPE_F16 && in->types[D] != TYPE_F32 && in->types[D] != TYPE_S32))
        return false;
    in->variant = (int)columns;
    unsigned options = !type_is_float(in->types[A]) ? 0 : bits != 16 ? 2 : a_size == 1 ? 4 : 3;
    for (unsigned i = 0; i < in->operand_count; i++) {
        bool is_register = i < in->group_sizes[D] + (a_size == 1 ? 0 : a_size);
        if ((is_register || i + options >= in->operand_count) &&
            in->operands[i].width != WIDTH_NARROW && !in->operands[i].is_constant)
            return false;
    }
    return in->group_sizes[D] == columns / (in->types[D] == TYPE_F16 ? 4 : 2) &&
           (a_size == 1 || a_size == 4) && in->group_count == 4 + options;
}

static HANDLER(run_fence)
{
    if (!meeting_converge(warp, in, lanes))
        return;
    warp->queues.wgmma_fences++;
    warp->queues.has_waited = false;
}

static HANDLER(run_commit)
{
    if (meeting_converge(warp, in, lanes))
        block_tell(warp->block, (Event){EVENT_COMMIT, warp, in, lanes, .queue = ACCESS_WGMMA,
                                        ++warp->queues.wgmma_groups});
}

/* A group is the whole warpgroup's, so it cannot complete before all four warps have committed it.
 */
static HANDLER(run_wait)
{
    WarpQueues *own = &warp->queues;
    uint32_t number = own->wgmma_groups - MIN(own->wgmma_groups, *narrow(warp, in->operands));
    if (!has_gathered(warp, in, lanes, offsetof(WarpQueues, wgmma_groups), number))
        return;
    own->has_waited = true;
    own->finished_groups = MAX(own->finished_groups, number);
    if (number)
        block_tell(warp->block, (Event){EVENT_GROUP_WAIT, warp, in, lanes,
                                        0xfU << (warp->index - warp->index % GROUP_WARPS),
                                        .queue = ACCESS_WGMMA, number});
}

bool instruction_is_wgmma(const Instruction *in)
{
    return !in->gap && in->row && in->row->prepare == prepare_multiply;
}

const InstructionRow WARPGROUP_ROWS[] = {
    {"wgmma.mma_async", "sync aligned satfinite m64n* f32 f16 bf16 tf32 e4m3 e5m2 s32 s8 u8",
     "DSas?ssss", .run = run_multiply, .prepare = prepare_multiply},
    {"wgmma.fence", "sync aligned", "", .run = run_fence},
    {"wgmma.commit_group", "sync aligned", "", .run = run_commit},
    {"wgmma.wait_group", "sync aligned", "a", .run = run_wait},
    /* Registers are no limit here. */
    {"setmaxnreg", "inc dec sync aligned u32", "a", .run = run_nothing},
    {0},
};
