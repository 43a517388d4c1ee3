#include "platforms/sim/check/shadow.h"

static size_t plane_bytes(const ShadowPage *page)
{
    return (PAGE_BYTES >> page->cell_shift) * sizeof(Mark);
}

static bool has_room(const ShadowPage *page, const ShadowSize *size)
{
    size_t bytes = plane_bytes(page);
    for (Plane plane = 0; plane < PLANE_COUNT; plane++)
        bytes += page->planes[plane] ? plane_bytes(page) : 0;
    return size->bytes < ALLOWANCE_BYTES || bytes <= 4 * PAGE_BYTES;
}

Mark *shadow_add_plane(ShadowPage *page, Plane plane, ShadowSize *size)
{
    for (Plane other = EARLIER_READ; other > plane && !has_room(page, size); other--) {
        size->bytes -= page->planes[other] ? plane_bytes(page) : 0;
        g_clear_pointer(&page->planes[other], g_free);
    }
    if (!has_room(page, size))
        return NULL;
    size->bytes += plane_bytes(page);
    return page->planes[plane] = g_malloc0(plane_bytes(page));
}

void shadow_refine(ShadowPage *page, unsigned cell_shift, unsigned lane_shift, ShadowSize *size)
{
    const ShadowPage old = *page;
    *page = (ShadowPage){{0}, cell_shift, lane_shift, true, old.has_updates, old.newest_read};
    size->covered_bytes += old.is_used ? 0 : PAGE_BYTES;
    for (Plane plane = 0; plane < PLANE_COUNT; plane++) {
        if (!old.planes[plane])
            continue;
        Mark *marks = shadow_add_plane(page, plane, size);
        const unsigned parts = 1U << (old.cell_shift - cell_shift);
        for (unsigned cell = 0; marks && cell < (unsigned)PAGE_BYTES >> old.cell_shift; cell++) {
            Mark mark = old.planes[plane][cell];
            for (unsigned part = 0; mark && part < parts; part++)
                marks[cell * parts + part] = mark + (part << cell_shift >> old.lane_shift);
        }
        size->bytes -= plane_bytes(&old);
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
