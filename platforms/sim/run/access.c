#include "platforms/sim/run/access.h"

#include "platforms/sim/run/finding.h"

enum { NULL_PAGE_BYTES = 1 << 20, PREFETCH_BYTES = 2048 };

/* The stretch of memory that one address is in or near. */
typedef struct {
    uint64_t address;
    size_t bytes;
    char *memory;
    Region *region;     /* NULL for a stack or the parameters, which no checker looks at */
    size_t lane_stride; /* of stacks */
    Block *owner;       /* of a shared array */
} Target;

static uint64_t window_of(Space space)
{
    return space == SPACE_SHARED ? SHARED_WINDOW : space == SPACE_LOCAL ? LOCAL_WINDOW : 0;
}

VECTORISED void access_addresses(const Warp *warp, const Operand *operand, Space space,
                                 Values addresses)
{
    uint64_t displacement = (uint64_t)(int64_t)operand->displacement;
    uint64_t window = window_of(space);
    uint64_t kept = window ? UINT32_MAX : UINT64_MAX;
    if (operand->width == WIDTH_WIDE) {
        const uint64_t *base = wide(warp, operand);
        EACH_LANE_AT_ONCE (lane)
            addresses[lane] = ((base[lane] + displacement) & kept) | window;
    } else {
        const uint32_t *base = narrow(warp, operand);
        EACH_LANE_AT_ONCE (lane)
            addresses[lane] = (uint32_t)(base[lane] + displacement) | window;
    }
}

static Target find_in_cluster(const Block *own, uint64_t address)
{
    unsigned rank = ((uint32_t)address >> SHARED_RANK_SHIFT) - 1;
    unsigned index = kernel_shared_index((uint32_t)address % (1U << SHARED_RANK_SHIFT));
    if (rank >= own->cluster->size || index >= own->grid->shared_count)
        return (Target){0};
    Block *block = own->cluster->blocks[rank];
    Region *array = &own->grid->shared_arrays[index];
    return (Target){array->address + ((rank + 1) << SHARED_RANK_SHIFT),
                    array->bytes,
                    block->shared + array->address % (1 << SHARED_TAG_SHIFT),
                    array,
                    0,
                    block};
}

ALWAYS_INLINE Target find_target(const Warp *warp, uint64_t address)
{
    Block *block = warp->block;
    const Grid *grid = block->grid;
    uint64_t window = address & ~(uint64_t)UINT32_MAX;
    if (window == SHARED_WINDOW) {
        unsigned index = kernel_shared_index((uint32_t)address);
        if (G_UNLIKELY(index >= grid->shared_count))
            return find_in_cluster(block, address);
        Region *array = &grid->shared_arrays[index];
        return (Target){array->address,
                        array->bytes,
                        block->shared + array->address % (1 << SHARED_TAG_SHIFT),
                        array,
                        0,
                        block};
    }
    if (window == LOCAL_WINDOW)
        return (Target){window, warp->frame->stack_end, warp->stack, NULL, warp->stack_bytes};
    if (window == PARAMETER_WINDOW)
        return (Target){window, grid->launch.kernel->parameter_bytes, grid->parameters};
    Region *region = region_near(address);
    return region ? (Target){region->address, region->bytes, region->memory, region} : (Target){0};
}

const char *access_peek(const Warp *warp, uint64_t address, size_t bytes)
{
    Target target = find_target(warp, address);
    return target.region && region_holds(target.region, address, bytes)
               ? target.memory + (address - target.address)
               : NULL;
}

bool access_is_misaligned(const Warp *warp, uint64_t address, unsigned unit)
{
    Target target = find_target(warp, address);
    return address % unit && target.region && (!target.owner || (address - target.address) % unit);
}

Block *access_owner(const Warp *warp, uint64_t address)
{
    Block *owner = find_target(warp, address).owner;
    return owner ? owner : warp->block;
}

uint64_t access_in_block(Site site, uint64_t address, unsigned rank)
{
    if (site.warp->block->grid->shared_count > MAX_CLUSTER_ARRAYS)
        finding_skip(site, "distributed shared memory in a kernel with so many shared arrays");
    return SHARED_WINDOW | (uint32_t)address % (1U << SHARED_RANK_SHIFT) |
           (MIN(rank, MAX_CLUSTER_BLOCKS) + 1) << SHARED_RANK_SHIFT;
}

uint64_t access_at_position(const Warp *warp, uint32_t position)
{
    const Grid *grid = warp->block->grid;
    uint64_t address = SHARED_WINDOW + position;
    for (const Region *at = grid->shared_arrays; at < grid->shared_arrays + grid->shared_count;
         at++)
        if (at->address % (1 << SHARED_TAG_SHIFT) <= position)
            address = (at->address >> SHARED_TAG_SHIFT << SHARED_TAG_SHIFT) + position;
    return address;
}

const char *access_describe(const Warp *warp, uint64_t address)
{
    Target target = find_target(warp, address);
    return work_keep(run_of(warp),
                     region_describe(target.region, (int64_t)(address - target.address)));
}

static const char *verb(const Access *access)
{
    return access->is_write ? "write" : "read";
}

/* A sum that has wrapped round lies 2^32 elements, or bytes, before the place that was meant. */
static char *explain_wrap(const Region *region, int64_t offset, unsigned bytes)
{
    const size_t units[] = {region->element_bytes, bytes, 1};
    for (size_t i = 0; offset < 0 && i < G_N_ELEMENTS(units); i++) {
        int64_t meant = offset + (int64_t)(units[i] << 32);
        if (meant >= 0 && (size_t)meant < region->bytes) {
            g_autofree char *element = region_describe(region, meant);
            return g_strdup_printf(": a signed 32-bit index has overflowed on its way to %s",
                                   element);
        }
    }
    return g_strdup("");
}

void access_report_outside(const Access *access, unsigned lane, const Region *region,
                           int64_t offset, const char *space)
{
    Run *run = run_of(access->warp);
    finding_report(site_of(access->warp, access->in, access_thread(access, lane)),
                   "out-of-bounds %s of %u byte%s at %s%s, but %s%s", verb(access), access->bytes,
                   access->bytes == 1 ? "" : "s", work_keep(run, region_describe(region, offset)),
                   space, work_keep(run, region_describe_size(region)),
                   work_keep(run, explain_wrap(region, offset, access->bytes)));
}

static _Noreturn void report(const Access *access, unsigned lane, uint64_t address)
{
    Site site = site_of(access->warp, access->in, access_thread(access, lane));
    Target target = find_target(access->warp, address);
    const Region *region = target.region;
    int64_t offset = (int64_t)(address - target.address);
    if (region && region_holds(region, region->address + offset, access->bytes))
        finding_report(site,
                       "misaligned access at %s: its type needs a multiple of %u bytes, and the "
                       "address is %u past one",
                       work_keep(run_of(site.warp), region_describe(region, offset)),
                       access->alignment, (unsigned)(address % access->alignment));
    if (region)
        access_report_outside(access, lane, region, offset,
                              region->kind == REGION_SHARED ? " in shared memory" : "");
    uint64_t nearest_window = (address + (1U << 31)) & ~(uint64_t)UINT32_MAX;
    if (nearest_window == LOCAL_WINDOW || nearest_window == PARAMETER_WINDOW)
        finding_report(site, "out-of-bounds %s of a local array or a parameter", verb(access));
    const Cluster *cluster = access->warp->block->cluster;
    unsigned rank = ((uint32_t)address >> SHARED_RANK_SHIFT) - 1;
    if (address >> 32 == SHARED_WINDOW >> 32 && rank >= cluster->size && rank <= MAX_CLUSTER_BLOCKS)
        finding_report(site,
                       "%s in the shared memory of the block of rank %u, but the cluster has %u",
                       verb(access), rank, cluster->size);
    if (nearest_window - SHARED_WINDOW <= 1ULL << 32)
        finding_report(site, "out-of-bounds %s in shared memory, far from any array", verb(access));
    if (address < NULL_PAGE_BYTES)
        finding_report(site, "%s through a null pointer", verb(access));
    finding_report(site,
                   "%s through a host pointer, or far out of bounds: the address is in no tensor, "
                   "allocation or shared array",
                   verb(access));
}

/* `owner` is NULL for global memory. */
ALWAYS_INLINE void tell_checkers(Access *access, Block *owner)
{
    access->owner = owner ? owner : access->warp->block;
    for (const Watcher *at = owner ? owner->on_shared : access->owner->on_global; at->hook; at++)
        at->hook(at->state, access);
}

/* Each lane's address is its base and the displacement. In a window only the low half counts. */
typedef struct {
    const uint64_t *bases;
    uint64_t displacement, window;
} Addresses;

/* Fills in the second part of the access and tells the checkers, if all of its lanes are aligned,
 * in bounds of one target, and within 1 GiB of the first. Other lanes get the first one's offset,
 * so that loops need no mask. */
ALWAYS_INLINE bool resolve(Access *access, Addresses addresses)
{
    enum { IS_UNEVEN = 1, IS_BAD = 2, REACH = 1 << 30 };
    const Lanes lanes = access->lanes;
    uint64_t first = addresses.bases[lowest_lane(lanes)] + addresses.displacement;
    first = addresses.window ? addresses.window | (uint32_t)first : first;
    const Target target = find_target(access->warp, first);
    const uint64_t start = first - target.address, bytes = access->bytes;
    if (start > target.bytes || bytes > target.bytes - start)
        return false;
    const uint64_t origin = start < REACH ? 0 : start - REACH, base = target.address + origin;
    const uint64_t bias = addresses.displacement - base;
    const uint32_t last = MIN(target.bytes - bytes - origin, INT32_MAX), own = start - origin;
    const uint32_t high_bits = addresses.window ? 0 : UINT32_MAX;
    /* A thread's own memory is not checked for alignment: clang may have placed it otherwise. */
    const uint32_t low_bits = target.region ? access->alignment - 1 : 0;
    int32_t *offsets = access->offsets;
    uint32_t found = 0;
    EACH_LANE_AT_ONCE (lane) {
        uint64_t distance = addresses.bases[lane] + bias;
        uint32_t is_active = -(uint32_t)((lanes & LANE_BITS[lane]) != 0);
        uint32_t offset = ((uint32_t)distance & is_active) | (own & ~is_active);
        uint32_t stray = ((uint32_t)(distance >> 32) & high_bits & is_active) |
                         ((offset + (uint32_t)base) & low_bits) | (offset > last);
        found |= (stray ? IS_BAD : 0) | (offset != own + (uint32_t)lane * (uint32_t)bytes);
        offsets[lane] = (int32_t)offset;
    }
    if (found & IS_BAD)
        return false;
    access->memory = target.memory;
    access->origin = origin;
    access->region = target.region;
    access->is_contiguous = !(found & IS_UNEVEN) && !target.lane_stride;
    if (!target.region) {
        EACH_LANE_AT_ONCE (lane)
            offsets[lane] += lane * (int32_t)target.lane_stride;
        return true;
    }
    tell_checkers(access, target.owner);
    return true;
}

typedef uint32_t Word __attribute__((aligned(1)));

ALWAYS_INLINE void move_each(const Access *access, char *values, size_t bytes, bool is_write)
{
    char *memory = access->memory + access->origin;
    if (access->is_contiguous) {
        memory += access->offsets[0];
        memcpy(is_write ? memory : values, is_write ? values : memory, bytes * WARP_SIZE);
    } else if (access->lanes == ALL_LANES && bytes == sizeof(uint32_t) && !is_write) {
        EACH_LANE_AT_ONCE (lane)
            ((uint32_t *)values)[lane] = *(const Word *)(memory + access->offsets[lane]);
    } else if (access->lanes == ALL_LANES) {
        _Pragma("GCC unroll 8") EACH_LANE (lane)
        {
            char *there = memory + access->offsets[lane], *here = values + lane * bytes;
            memcpy(is_write ? there : here, is_write ? here : there, bytes);
        }
    } else {
        EACH_LANE_IN (lane, access->lanes) {
            char *there = memory + access->offsets[lane], *here = values + lane * bytes;
            memcpy(is_write ? there : here, is_write ? here : there, bytes);
        }
    }
}

/* A size that is known makes each copy one instruction. */
ALWAYS_INLINE void move(const Access *access, char *values, bool is_write)
{
    if (access->bytes == 4)
        move_each(access, values, 4, is_write);
    else if (access->bytes == 16)
        move_each(access, values, 16, is_write);
    else if (access->bytes == 2)
        move_each(access, values, 2, is_write);
    else if (access->bytes == 8)
        move_each(access, values, 8, is_write);
    else if (access->bytes == 1)
        move_each(access, values, 1, is_write);
    else
        move_each(access, values, access->bytes, is_write);
}

/* For lanes that are in different regions, or of which one is at fault. */
static void access_singly(Access *access, const Values addresses, char *values, char **memory)
{
    const Lanes lanes = access->lanes;
    EACH_LANE_IN (lane, lanes) {
        access->lanes = lane_bit(lane);
        if (!resolve(access, (Addresses){addresses}))
            report(access, lane, addresses[lane]);
        char *there = access->memory + access->origin + access->offsets[lane];
        if (memory)
            memory[lane] = there;
        else if (values && access->is_write)
            memcpy(there, values + (size_t)lane * access->bytes, access->bytes);
        else if (values)
            memcpy(values + (size_t)lane * access->bytes, there, access->bytes);
    }
    access->lanes = lanes;
}

VECTORISED void access_read(Access *access, const Values addresses, void *values)
{
    if (G_LIKELY(resolve(access, (Addresses){addresses})))
        move(access, values, false);
    else
        access_singly(access, addresses, values, NULL);
}

VECTORISED void access_write(Access *access, const Values addresses, const void *values)
{
    access->is_write = true;
    access->values = values;
    if (G_LIKELY(resolve(access, (Addresses){addresses})))
        move(access, (char *)values, true);
    else
        access_singly(access, addresses, (char *)values, NULL);
}

ALWAYS_INLINE void access_operand(Access *access, const Operand *address, char *values,
                                  bool is_write)
{
    Space space = access->in->space;
    Addresses addresses = {wide(access->warp, address), (uint64_t)(int64_t)address->displacement,
                           window_of(space)};
    if (G_LIKELY(resolve(access, addresses))) {
        move(access, values, is_write);
        return;
    }
    Values all;
    access_addresses(access->warp, address, space, all);
    access_singly(access, all, values, NULL);
}

#ifndef __clang__
typedef uint32_t Words __attribute__((vector_size(64), aligned(1)));
#endif

ALWAYS_INLINE void pick_words(const char *memory, const uint32_t *indices, uint32_t *values)
{
#ifndef __clang__
    const Words *from = (const Words *)memory;
    for (int i = 0; WARP_SIZE == 32 && i < 2; i++)
        ((Words *)values)[i] = __builtin_shuffle(from[0], from[1], ((const Words *)indices)[i]);
    if (WARP_SIZE == 32)
        return;
#endif
    EACH_LANE_AT_ONCE (lane)
        values[lane] = ((const Word *)memory)[indices[lane]];
}

/* Most loads give every lane a word from one short stretch that starts at the first lane's: a row,
 * or a few words that many lanes share. That needs one test of bounds, and no gather. */
ALWAYS_INLINE bool load_nearby_words(Access *access, const Operand *address, uint32_t *values)
{
    const uint64_t *bases = wide(access->warp, address), first_base = bases[0];
    uint32_t indices[WARP_SIZE];
    uint64_t spread = 0;
    uint32_t strays = 0;
    EACH_LANE_AT_ONCE (lane) {
        spread |= bases[lane] - first_base;
        indices[lane] = (uint32_t)(bases[lane] - first_base) / sizeof *values;
        strays |= indices[lane] ^ lane;
    }
    uint64_t window = window_of(access->in->space),
             first = first_base + (int64_t)address->displacement;
    first = window ? window | (uint32_t)first : first;
    const Target target = find_target(access->warp, first);
    const uint64_t start = first - target.address;
    bool is_shared = first >> 32 == SHARED_WINDOW >> 32;
    if (spread & ~(uint64_t)(NARROW_BYTES - sizeof *values) || first % sizeof *values ||
        !target.region || start > target.bytes ||
        target.bytes - start < (is_shared ? spread + sizeof *values : NARROW_BYTES))
        return false;
    access->memory = target.memory;
    access->region = target.region;
    access->origin = is_shared ? 0 : start;
    access->is_contiguous = !strays;
    const uint32_t own = start - access->origin;
    EACH_LANE_AT_ONCE (lane)
        access->offsets[lane] = (int32_t)(own + indices[lane] * sizeof *values);
    pick_words(target.memory + start, indices, values);
    /* Warps and blocks tend to go on in one direction, but too slowly for the processor to see it.
     */
    if (!is_shared) {
        const char *ahead =
            target.memory + start +
            (access->warp->block->grid->is_downwards ? -PREFETCH_BYTES : PREFETCH_BYTES);
        for (int at = 0; at < NARROW_BYTES; at += 64)
            __builtin_prefetch(ahead + at);
    }
    tell_checkers(access, target.owner);
    return true;
}

/* Most stores put each lane's word after the one before. */
ALWAYS_INLINE bool store_row_of_words(Access *access, const Operand *address)
{
    const uint64_t *bases = wide(access->warp, address), first_base = bases[0];
    uint64_t strays = 0;
    EACH_LANE_AT_ONCE (lane)
        strays |= bases[lane] - first_base - lane * sizeof(Word);
    uint64_t first = first_base + (int64_t)address->displacement;
    if (strays || access->in->space != SPACE_GLOBAL || first % sizeof(Word))
        return false;
    Region *region = region_near(first);
    if (!region || !region_holds(region, first, NARROW_BYTES))
        return false;
    access->memory = region->memory;
    access->region = region;
    access->origin = first - region->address;
    access->is_contiguous = true;
    EACH_LANE_AT_ONCE (lane)
        access->offsets[lane] = lane * (int32_t)sizeof(Word);
    tell_checkers(access, NULL);
    memcpy(region->memory + access->origin, access->values, NARROW_BYTES);
    return true;
}

VECTORISED void access_load(Access *access, const Operand *address, void *values)
{
    if (access->bytes != sizeof(uint32_t) || access->lanes != ALL_LANES ||
        !load_nearby_words(access, address, values))
        access_operand(access, address, values, false);
}

VECTORISED void access_store(Access *access, const Operand *address, const void *values)
{
    access->is_write = true;
    access->values = values;
    if (access->bytes == sizeof(uint32_t) && access->lanes == ALL_LANES &&
        store_row_of_words(access, address))
        return;
    access_operand(access, address, (char *)values, true);
}

VECTORISED void access_locate(Access *access, const Values addresses, char **memory)
{
    if (!resolve(access, (Addresses){addresses})) {
        access_singly(access, addresses, NULL, memory);
        return;
    }
    EACH_LANE (lane)
        memory[lane] = access->memory + access->origin + access->offsets[lane];
}

uint64_t access_read_one(Site site, uint64_t address, unsigned bytes)
{
    Values addresses = {0}, values = {0};
    Access access;
    access_begin(&access, (Warp *)site.warp, site.in, lane_bit(site.lane), bytes, ACCESS_PLAIN);
    addresses[site.lane] = address;
    access_read(&access, addresses, values);
    uint64_t value = 0;
    memcpy(&value, (char *)values + (size_t)site.lane * bytes, bytes);
    return value;
}
