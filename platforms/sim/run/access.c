#include "platforms/sim/run/access.h"

#include "platforms/sim/run/finding.h"

enum { NULL_PAGE_BYTES = 1 << 20 };

/* The stretch of memory that one address is in or near. */
typedef struct {
    uint64_t address;
    size_t bytes;
    char *memory;
    Region *region;     /* NULL for a stack or the parameters, which no checker looks at */
    size_t lane_stride; /* of stacks */
} Target;

VECTORISED void access_addresses(const Warp *warp, const Operand *operand, Space space,
                                 Values addresses)
{
    uint64_t displacement = (uint64_t)(int64_t)operand->displacement;
    uint64_t window = space == SPACE_SHARED  ? SHARED_WINDOW
                      : space == SPACE_LOCAL ? LOCAL_WINDOW
                                             : 0;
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

ALWAYS_INLINE Target find_target(const Warp *warp, uint64_t address)
{
    const Block *block = warp->block;
    const Grid *grid = block->grid;
    uint64_t window = address & ~(uint64_t)UINT32_MAX;
    if (window == SHARED_WINDOW) {
        unsigned index = kernel_shared_index((uint32_t)address);
        if (index >= grid->shared_count)
            return (Target){0};
        Region *array = &grid->shared_arrays[index];
        return (Target){array->address, array->bytes,
                        block->shared + array->address % (1 << SHARED_TAG_SHIFT), array};
    }
    if (window == LOCAL_WINDOW)
        return (Target){window, warp->frame->stack_end, warp->stack, NULL, warp->stack_bytes};
    if (window == PARAMETER_WINDOW)
        return (Target){window, grid->launch.kernel->parameter_bytes, grid->parameters};
    Region *region = region_near(address);
    return region ? (Target){region->address, region->bytes, region->memory, region} : (Target){0};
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
    finding_report(site_of(access->warp, access->in, lane),
                   "out-of-bounds %s of %u byte%s at %s%s, but %s%s", verb(access), access->bytes,
                   access->bytes == 1 ? "" : "s", work_keep(run, region_describe(region, offset)),
                   space, work_keep(run, region_describe_size(region)),
                   work_keep(run, explain_wrap(region, offset, access->bytes)));
}

static _Noreturn void report(const Access *access, unsigned lane, uint64_t address)
{
    Site site = site_of(access->warp, access->in, lane);
    Target target = find_target(access->warp, address);
    const Region *region = target.region;
    int64_t offset = (int64_t)(address - target.address);
    if (region && region_holds(region, address, access->bytes))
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
    if (nearest_window - SHARED_WINDOW <= 1ULL << 32)
        finding_report(site, "out-of-bounds %s in shared memory, far from any array", verb(access));
    if (address < NULL_PAGE_BYTES)
        finding_report(site, "%s through a null pointer", verb(access));
    finding_report(site,
                   "%s through a host pointer, or far out of bounds: the address is in no tensor, "
                   "allocation or shared array",
                   verb(access));
}

/* Fills in the second part of the access and tells the checkers, if all of its lanes are in bounds
 * of one target, and aligned. Other lanes get the first one's offset, so that loops need no mask.
 */
ALWAYS_INLINE bool resolve(Access *access, const uint64_t *addresses)
{
    const Lanes lanes = access->lanes;
    const uint64_t first = addresses[lowest_lane(lanes)], bytes = access->bytes;
    const Target target = find_target(access->warp, first);
    const uint64_t last = target.bytes - bytes, start = first - target.address;
    uint64_t *offsets = access->offsets, outside = 0, any = 0, uneven = 0;
    if (lanes == ALL_LANES) {
        EACH_LANE_AT_ONCE (lane)
            offsets[lane] = addresses[lane] - target.address;
    } else {
        EACH_LANE_AT_ONCE (lane)
            offsets[lane] = lanes & LANE_BITS[lane] ? addresses[lane] - target.address : start;
    }
    uint64_t expected = start;
    EACH_LANE_AT_ONCE (lane) {
        outside |= last - offsets[lane];
        any |= offsets[lane];
        uneven |= offsets[lane] ^ expected;
        expected += bytes;
    }
    if ((int64_t)(outside | any) < 0)
        return false;
    access->memory = target.memory;
    access->region = target.region;
    access->is_contiguous = !uneven && !target.lane_stride;
    if (!target.region) {
        EACH_LANE_AT_ONCE (lane)
            offsets[lane] += lane * target.lane_stride;
        return true;
    }
    /* An array may itself lie at an odd address, which the offsets alone do not show. */
    uint64_t low_bits = access->alignment - 1;
    if (G_UNLIKELY((any | target.address) & low_bits))
        EACH_LANE (lane)
            if ((offsets[lane] + target.address) & low_bits)
                return false;
    const Block *block = access->warp->block;
    bool is_shared = target.region->kind == REGION_SHARED;
    for (const Watcher *at = block->watchers; at < block->watchers + block->watcher_count; at++) {
        AccessHook *hook = is_shared ? at->checker->on_shared : at->checker->on_global;
        if (hook)
            hook(at->state, access);
    }
    return true;
}

ALWAYS_INLINE void move_each(const Access *access, char *values, size_t bytes, bool is_write)
{
    char *memory = access->memory;
    if (access->is_contiguous) {
        memory += access->offsets[0];
        memcpy(is_write ? memory : values, is_write ? values : memory, bytes * WARP_SIZE);
    } else if (access->lanes == ALL_LANES) {
        EACH_LANE (lane) {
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
        if (!resolve(access, addresses))
            report(access, lane, addresses[lane]);
        char *there = access->memory + access->offsets[lane];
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
    if (G_LIKELY(resolve(access, addresses)))
        move(access, values, false);
    else
        access_singly(access, addresses, values, NULL);
}

VECTORISED void access_write(Access *access, const Values addresses, const void *values)
{
    access->is_write = true;
    access->values = values;
    if (G_LIKELY(resolve(access, addresses)))
        move(access, (char *)values, true);
    else
        access_singly(access, addresses, (char *)values, NULL);
}

VECTORISED void access_locate(Access *access, const Values addresses, char **memory)
{
    if (!resolve(access, addresses)) {
        access_singly(access, addresses, NULL, memory);
        return;
    }
    EACH_LANE (lane)
        memory[lane] = access->memory + access->offsets[lane];
}
