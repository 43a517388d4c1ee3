/* Puts an access's marks into the shadow of global memory. Nearly all accesses find nothing there
 * that could race with them, and this is their whole path, so it is inline. global_race.c judges
 * the rest. */
#pragma once

#include "platforms/sim/check/shadow.h"
#include "platforms/sim/run/block.h"

/* Marks from `floor` on may be unordered with the running operation, whose own begin at `start`.
 * Those from `turn` on are of synchronous accesses by the block that is running. */
typedef struct {
    Mark floor, start, turn;
} Bounds;

/* GCC would unroll a short loop, and then not vectorise it. */
#define EACH_CELL(i, count) _Pragma("GCC unroll 1") for (unsigned i = 0; i < (count); i++)

/* A cell keeps its newest read, and the newest of those that are furthest from it: in another
 * operation, block, warp or lane. That one is the least likely to be ordered before the next write.
 * This says whether the read that `mark` displaces takes the place of the one that has been kept.
 */
ALWAYS_INLINE bool is_worth_keeping(Bounds bounds, Mark displaced, Mark kept, Mark mark)
{
    Mark difference = (displaced ^ mark) % MAX_THREADS;
    if (displaced < bounds.floor || (displaced >= bounds.turn && !difference))
        return false;
    if (kept < bounds.floor || displaced < bounds.start)
        return true;
    return displaced < bounds.turn ? kept >= bounds.start
                                   : kept >= bounds.turn && difference >= WARP_SIZE;
}

/* Whether an earlier access is old, or the thread's own. */
ALWAYS_INLINE bool is_quiet(Bounds bounds, Mark earlier, Mark mark)
{
    return (earlier < bounds.floor) |
           ((earlier >= bounds.turn) & !((earlier ^ mark) % MAX_THREADS));
}

/* For `count` cells in a row, whose marks are those of one lane after another. */
ALWAYS_INLINE void note_reads(ShadowSize *size, Bounds bounds, ShadowPage *page, size_t cell,
                              Mark mark, unsigned count)
{
    Mark *last = page->planes[LAST_READ], *earlier = page->planes[EARLIER_READ];
    if (G_UNLIKELY(!last) && !(last = shadow_add_plane(page, LAST_READ, size)))
        return;
    page->newest_read = MAX(page->newest_read, mark);
    unsigned needs_plane = 0;
    if (!earlier)
        EACH_CELL (i, count)
            needs_plane |= !is_quiet(bounds, last[cell + i], mark + i);
    if (G_UNLIKELY(needs_plane))
        earlier = shadow_add_plane(page, EARLIER_READ, size);
    if (earlier) {
        EACH_CELL (i, count) {
            Mark displaced = last[cell + i], kept = earlier[cell + i];
            earlier[cell + i] =
                is_worth_keeping(bounds, displaced, kept, mark + i) ? displaced : kept;
        }
    }
    EACH_CELL (i, count)
        last[cell + i] = mark + i;
}

ALWAYS_INLINE void note_writes(ShadowSize *size, ShadowPage *page, size_t cell, Mark mark,
                               unsigned count)
{
    Mark *writes = page->planes[LAST_WRITE];
    if (G_UNLIKELY(!writes))
        writes = shadow_add_plane(page, LAST_WRITE, size);
    EACH_CELL (i, count)
        writes[cell + i] = mark + i;
}

/* Many accesses are by a whole warp to an aligned row, and one cell can stand for all of it. */
ALWAYS_INLINE bool is_row(const Access *access)
{
    size_t bytes = (size_t)access->bytes << LANE_SHIFT;
    return access->is_contiguous && bytes <= PAGE_BYTES &&
           !((bytes | (access->origin + access->offsets[0])) & (bytes - 1));
}

/* Marks cells for a plain access, if all that they hold is quiet. */
ALWAYS_INLINE bool mark_quiet_cells(ShadowSize *size, Bounds bounds, ShadowPage *page, size_t cell,
                                    Mark mark, unsigned count, bool is_write)
{
    unsigned needs_check = !is_write && page->has_updates;
    bool checks_reads = is_write && page->newest_read >= bounds.floor;
    for (Plane plane = 0; plane < (checks_reads ? PLANE_COUNT : 1); plane++) {
        const Mark *marks = page->planes[plane];
        if (!marks)
            continue;
        EACH_CELL (i, count)
            needs_check |= !is_quiet(bounds, marks[cell + i], mark + i);
    }
    if (G_UNLIKELY(needs_check))
        return false;
    if (is_write)
        note_writes(size, page, cell, mark, count);
    else
        note_reads(size, bounds, page, cell, mark, count);
    return true;
}

ALWAYS_INLINE bool has_cells_for(const ShadowPage *page, size_t offset, unsigned shift)
{
    return page->is_used && page->cell_shift == shift && page->lane_shift == shift &&
           !(offset % (1U << shift));
}

/* The short way for a plain access whose pages have just the cells that it needs. Returns the lanes
 * that it has not served. */
ALWAYS_INLINE Lanes mark_quiet_lanes(ShadowSize *size, Bounds bounds, const Access *access,
                                     Mark mark, bool is_write)
{
    ShadowPage *const pages = access->region->shadow;
    const size_t origin = access->origin, bytes = access->bytes,
                 first = origin + access->offsets[0];
    const unsigned shift = __builtin_ctz(bytes);
    Lanes rest = access->lanes;
    if (!pages || bytes != 1U << shift)
        return rest;
    ShadowPage *page = &pages[first >> PAGE_SHIFT];
    size_t cell = first % PAGE_BYTES >> page->cell_shift;
    if (page->lane_shift == shift && page->cell_shift == shift + LANE_SHIFT && is_row(access))
        return mark_quiet_cells(size, bounds, page, cell, mark, 1, is_write) ? 0 : rest;
    /* A tile's rows are runs of lanes. Of lanes that all read one place, two are enough. */
    enum { RUN = 16 };
    int32_t spread = is_write || rest != ALL_LANES, breaks = rest != ALL_LANES;
    for (int run = 0; run < WARP_SIZE; run += RUN) {
        EACH_CELL (i, RUN) {
            spread |= access->offsets[run + i] ^ access->offsets[0];
            breaks |= access->offsets[run + i] - access->offsets[run] - (i << shift);
        }
    }
    rest = spread ? rest : lane_bit(0) | lane_bit(WARP_SIZE - 1);
    for (unsigned lane = 0; !breaks && lane < WARP_SIZE; lane += RUN) {
        size_t offset = origin + access->offsets[lane];
        page = &pages[offset >> PAGE_SHIFT];
        if (has_cells_for(page, offset, shift) && offset % PAGE_BYTES + RUN * bytes <= PAGE_BYTES &&
            mark_quiet_cells(size, bounds, page, offset % PAGE_BYTES >> shift, mark + lane, RUN,
                             is_write))
            rest &= ~((lane_bit(RUN) - 1) << lane);
    }
    EACH_LANE_IN (lane, rest) {
        size_t offset = origin + access->offsets[lane];
        page = &pages[offset >> PAGE_SHIFT];
        if (has_cells_for(page, offset, shift) &&
            mark_quiet_cells(size, bounds, page, offset % PAGE_BYTES >> shift, mark + lane, 1,
                             is_write))
            rest &= ~lane_bit(lane);
    }
    return rest;
}
