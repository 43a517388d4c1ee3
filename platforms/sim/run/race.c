#include "platforms/sim/run/race.h"

#include "platforms/sim/run/block.h"
#include "platforms/sim/run/finding.h"

#include <string.h>

typedef struct {
    Region *region;
    const char *address;
    size_t bytes;
    bool is_write;
    const void *pc;
} Access;

typedef struct {
    Stamp stamp;
    uint32_t pc;
    bool is_write;
} Earlier;

bool race_is_pending;
static struct {
    Access access;
    Earlier earlier;
    GByteArray *before;
} pending;

static struct {
    const char *address;
    Earlier read;
} unwritten;

static unsigned rank_of(Stamp stamp)
{
    return (stamp & STAMP_RANK_BITS) >> STAMP_RANK_SHIFT;
}

static AccessKind kind_of(Stamp stamp)
{
    return stamp % (1 << STAMP_RANK_SHIFT);
}

void race_reset(Region *region, size_t capacity)
{
    g_free(region->cells);
    region->cells = g_new0(Cell, capacity + (1 << WIDEST_CELL_SHIFT));
    region->cell_shift = WIDEST_CELL_SHIFT;
}

/* Halves the cells until the access covers whole ones, and returns the first of those. */
static Cell *cells_of(const Access *access, size_t *count)
{
    Region *region = access->region;
    size_t offset = (size_t)(access->address - region->base);
    while ((offset | access->bytes) & ((1U << region->cell_shift) - 1)) {
        region->cell_shift--;
        for (size_t i = (region->bytes >> region->cell_shift) + 1; i-- > 0;)
            region->cells[i] = region->cells[i / 2];
    }
    *count = access->bytes >> region->cell_shift;
    return &region->cells[offset >> region->cell_shift];
}

static bool is_ordered(Stamp earlier)
{
    unsigned rank = rank_of(earlier), own_rank = sim.thread->rank;
    const Warp *warp = &sim.block->warps[rank / WARP_SIZE];
    if (rank == own_rank)
        return true;
    if (rank / WARP_SIZE == own_rank / WARP_SIZE &&
        earlier < MAX(warp->synced_at, warp->heard_at[own_rank % WARP_SIZE][rank % WARP_SIZE]))
        return true;
    /* A lock or a flag, without following which one. */
    return earlier < sim.block->threads[rank].released_at && earlier < sim.thread->acquired_at;
}

/* Volatile accesses are how warps signal each other. Within a warp, and with no fence in sight,
 * they count on lanes that run in step, as AMD's do and NVIDIA's need not. */
static bool is_signal(Stamp earlier)
{
    return !IS_CUDA || (earlier ^ sim.now) & STAMP_WARP_BITS ||
           sim.thread->released_at >= sim.synced_at ||
           sim.block->threads[rank_of(earlier)].released_at >= sim.synced_at;
}

static bool conflicts(Stamp earlier, bool was_write, AccessKind kind, bool is_write)
{
    AccessKind earlier_kind = kind_of(earlier);
    if (earlier < sim.synced_at || is_ordered(earlier))
        return false;
    if (earlier_kind == ACCESS_AGREED)
        return is_write;
    if (earlier_kind == ACCESS_VOLATILE && kind == ACCESS_VOLATILE)
        return !is_signal(earlier);
    if (earlier_kind != ACCESS_PLAIN && kind != ACCESS_PLAIN)
        return false;
    return !(earlier_kind == ACCESS_COMPARE && !is_write) &&
           !(kind == ACCESS_COMPARE && !was_write);
}

/* This also drops a postponed finding: the race explains the unwritten read. */
static char *describe(const Access *access, Earlier earlier)
{
    g_clear_pointer(&finding_postponed, g_free);
    uintptr_t start = (uintptr_t)sim.image->start;
    const Thread *other = &sim.block->threads[rank_of(earlier.stamp)];
    g_autofree char *element = region_describe(access->region, access->address);
    g_autofree char *place = finding_place((void *)(start + (uint32_t)(earlier.pc - start)));
    g_autofree char *index = finding_index(other->index);
    bool in_one_warp = other->rank / WARP_SIZE == sim.thread->rank / WARP_SIZE;
    return g_strdup_printf(
        "shared-memory race on %s: this %s, and a %s at %s by thread %s, have no "
        "__syncthreads()%s between them",
        element, access->is_write ? "write" : "read", earlier.is_write ? "write" : "read", place,
        index, in_one_warp ? " or __syncwarp()" : "");
}

void race_settle(void)
{
    const Access *access = &pending.access;
    race_is_pending = false;
    if (memcmp(access->address, pending.before->data, access->bytes) != 0)
        finding_report(access->pc, "%s", finding_keep(describe(access, pending.earlier)));
    size_t count = 0;
    Cell *cells = cells_of(access, &count);
    for (size_t i = 0; i < count; i++)
        if (kind_of(cells[i].write) <= ACCESS_VOLATILE)
            cells[i].write += ACCESS_AGREED - kind_of(cells[i].write);
}

/* If another thread writes it before the next barrier, the race is the better explanation. */
static void postpone_unwritten(const Access *access)
{
    g_autofree char *element = region_describe(access->region, access->address);
    g_autofree char *text =
        g_strdup_printf("read of %s in shared memory, which nothing has written", element);
    finding_postpone(text);
    unwritten.address = access->address;
    unwritten.read = (Earlier){sim.now, (uint32_t)(uintptr_t)access->pc, false};
}

void race_read(Region *region, const void *address, size_t bytes, AccessKind kind, const void *pc)
{
    block_self();
    Access access = {region, address, bytes, false, pc};
    size_t count = 0;
    Cell *cells = cells_of(&access, &count);
    /* The rest may be a structure's padding, or the unused end of a vector. */
    if (cells->write < sim.born_at && !finding_postponed)
        postpone_unwritten(&access);
    for (Cell *cell = cells; kind <= ACCESS_VOLATILE && cell < cells + count; cell++) {
        if (conflicts(cell->write, true, kind, false))
            finding_report(
                NULL, "%s",
                finding_keep(describe(&access, (Earlier){cell->write, cell->write_pc, true})));
        race_note_read(cell, sim.now | kind, pc);
    }
}

static void suspect(const Access *access, Earlier earlier)
{
    if (!pending.before)
        pending.before = g_byte_array_new();
    g_byte_array_set_size(pending.before, 0);
    g_byte_array_append(pending.before, (const guint8 *)access->address, (guint)access->bytes);
    pending.access = *access;
    pending.earlier = earlier;
    race_is_pending = true;
}

void race_write(Region *region, const void *address, size_t bytes, AccessKind kind, const void *pc)
{
    if (race_is_pending)
        race_settle();
    block_self();
    Access access = {region, address, bytes, true, pc};
    if (finding_postponed && kind <= ACCESS_VOLATILE &&
        (size_t)(unwritten.address - access.address) < bytes && !is_ordered(unwritten.read.stamp))
        finding_report(NULL, "%s", finding_keep(describe(&access, unwritten.read)));
    size_t count = 0;
    Cell *cells = cells_of(&access, &count);
    for (Cell *cell = cells; cell < cells + count; cell++) {
        if (!race_is_pending && conflicts(cell->write, true, kind, true))
            suspect(&access, (Earlier){cell->write, cell->write_pc, true});
        for (int i = 0; i < 2 && !race_is_pending; i++)
            if (conflicts(cell->reads[i], false, kind, true))
                suspect(&access, (Earlier){cell->reads[i], cell->read_pcs[i], false});
        cell->write = sim.now | kind;
        cell->write_pc = (uint32_t)(uintptr_t)pc;
    }
}

void race_synchronise(Warp *warp, Lanes lanes)
{
    Stamp now = sim_tick();
    if (lanes == warp->alive) {
        warp->synced_at = now;
        return;
    }
    Stamp heard_at[WARP_SIZE] = {0};
    for (Lanes rest = lanes; rest; rest &= rest - 1)
        for (unsigned other = 0; other < WARP_SIZE; other++)
            heard_at[other] = MAX(heard_at[other], warp->heard_at[__builtin_ctzll(rest)][other]);
    for (Lanes rest = lanes; rest; rest &= rest - 1)
        heard_at[__builtin_ctzll(rest)] = now;
    for (Lanes rest = lanes; rest; rest &= rest - 1)
        memcpy(warp->heard_at[__builtin_ctzll(rest)], heard_at, sizeof heard_at);
}
