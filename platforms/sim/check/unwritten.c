/* Reads of global memory that nothing has written. Only a value's first byte counts: the rest may
 * be a structure's padding, or the unused end of a vector. */
#include "platforms/sim/run/finding.h"

bool unwritten_is_excused(const Access *access)
{
    /* An exchange may well be the first write. Bulk copies and wgmma work on whole tiles, whose
     * unused rows are often left unwritten. */
    return access->in->flags & FLAG_EXCHANGE || access->kind > ACCESS_COPYING ||
           program_library_line(run_of(access->warp)->program, access->in->place) != NULL;
}

static void on_global(void *state, const Access *access)
{
    Region *region = access->region;
    if (!region->written)
        return;
    if (access->is_write && access->is_contiguous) {
        region_mark(region, access->origin + access->offsets[0], (size_t)access->bytes * WARP_SIZE,
                    true);
        return;
    }
    EACH_LANE_IN (lane, access->lanes) {
        size_t offset = access->origin + access->offsets[lane];
        if (access->is_write)
            region_mark(region, offset, access->bytes, true);
        else if (!region_is_written(region, offset) && !unwritten_is_excused(access))
            finding_report(
                site_of(access->warp, access->in, lane), "read of %s, which nothing has written%s",
                work_keep(run_of(access->warp), region_describe(region, (int64_t)offset)),
                region->kind == REGION_TENSOR ? "; write it first, or give the tensor an `init`"
                                              : "");
    }
}

const Checker unwritten_checker = {.on_global = on_global};
