/* What the checker of global memory remembers about each part of a region: marks of its last plain
 * write, and of its last two other accesses. A page has marks only once it is touched, and no finer
 * ones than its accesses have needed. */
#pragma once

#include "platforms/sim/run/region.h"

/* The number of a record of some block's access, times MAX_THREADS, plus the thread's rank; or 0.
 */
typedef uint32_t Mark;

typedef enum { LAST_WRITE, LAST_READ, EARLIER_READ, PLANE_COUNT } Plane;
enum { PAGE_SHIFT = 12, PAGE_BYTES = 1 << PAGE_SHIFT, LANE_SHIFT = IS_CUDA ? 5 : 6 };
enum { RECORD_SHIFT = 10, ALLOWANCE_BYTES = 16 << 20 };
G_STATIC_ASSERT(1 << RECORD_SHIFT == CORDON_SIM_MAX_THREADS);

/* If a page has been touched only by whole warps in rows, a cell is one such row. It then has the
 * mark of lane 0, and `lane_shift` says how wide each lane's part is. Otherwise the two shifts are
 * equal. */
typedef struct ShadowPage {
    Mark *planes[PLANE_COUNT]; /* NULL where all marks are 0 */
    uint8_t cell_shift, lane_shift;
    bool is_used;
    bool has_updates; /* strong writes, which are kept among the reads */
    Mark newest_read; /* no mark among the reads is of a later record */
} ShadowPage;

/* The memory that the pages of one work take, and how much of the regions they are for. */
typedef struct {
    size_t bytes, covered_bytes;
} ShadowSize;

static inline ShadowPage *shadow_page(Region *region, size_t offset)
{
    if (G_UNLIKELY(!region->shadow))
        region->shadow = g_new0(ShadowPage, (region->bytes >> PAGE_SHIFT) + 1);
    return &region->shadow[offset >> PAGE_SHIFT];
}

/* Gives the page cells that are no wider than they were. */
void shadow_refine(ShadowPage *page, unsigned cell_shift, unsigned lane_shift, ShadowSize *size);
/* Once all pages are past the allowance, none gets more than four bytes of marks for each of its
 * own. With narrow cells, reads then make way for writes, and the result for them may be NULL. */
Mark *shadow_add_plane(ShadowPage *page, Plane plane, ShadowSize *size);
void shadow_clear(Region *region);
