#include "platforms/sim/check/shadow.h"

Mark *shadow_add_plane(ShadowPage *page, Plane plane, ShadowSize *size)
{
    size_t count = PAGE_BYTES >> page->cell_shift;
    size->bytes += count * sizeof(Mark);
    return page->planes[plane] = g_new0(Mark, count);
}

void shadow_refine(ShadowPage *page, unsigned cell_shift, unsigned lane_shift, ShadowSize *size)
{
    const ShadowPage old = *page;
    *page = (ShadowPage){{0}, cell_shift, lane_shift, true, old.has_updates};
    size->covered_bytes += old.is_used ? 0 : PAGE_BYTES;
    for (Plane plane = 0; plane < PLANE_COUNT; plane++) {
        if (!old.planes[plane])
            continue;
        Mark *marks = shadow_add_plane(page, plane, size);
        const unsigned parts = 1U << (old.cell_shift - cell_shift);
        for (unsigned cell = 0; cell < (unsigned)PAGE_BYTES >> old.cell_shift; cell++) {
            Mark mark = old.planes[plane][cell];
            for (unsigned part = 0; mark && part < parts; part++)
                marks[cell * parts + part] = mark + (part << cell_shift >> old.lane_shift);
        }
        size->bytes -= (PAGE_BYTES >> old.cell_shift) * sizeof(Mark);
        g_free(old.planes[plane]);
    }
}

void shadow_clear(Region *region)
{
    for (size_t i = 0; region->shadow && i <= region->bytes >> PAGE_SHIFT; i++)
        for (Plane plane = 0; region->shadow[i].is_used && plane < PLANE_COUNT; plane++)
            g_free(region->shadow[i].planes[plane]);
    g_clear_pointer(&region->shadow, g_free);
}
