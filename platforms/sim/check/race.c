#include "platforms/sim/check/race.h"

/* An earlier lane of the same instruction has not reached memory yet. */
bool race_changes_nothing(const Access *access, unsigned lane)
{
    const char *before = access->memory + access->origin + access->offsets[lane];
    EACH_LANE_IN (other, access->values ? access->lanes & (lane_bit(lane) - 1) : 0) {
        if (access->offsets[other] == access->offsets[lane]) {
            before = access->values + (size_t)other * access->bytes;
            break;
        }
    }
    return access->values &&
           memcmp(before, access->values + (size_t)lane * access->bytes, access->bytes) == 0;
}

RaceSide race_side(Run *run, Stamp stamp, bool is_write)
{
    const char *place = program_line(run->program, stamp_place(stamp), 0), *from = NULL;
    for (size_t depth = 1; program_line(run->program, stamp_place(stamp), depth); depth++)
        from = program_line(run->program, stamp_place(stamp), depth);
    place = place ? place : program_library_line(run->program, stamp_place(stamp));
    return (RaceSide){stamp_kind(stamp), is_write, place ? place : run->where,
                      g_strcmp0(from, place) != 0 ? from : NULL};
}

static const char *name_of(const RaceSide *side)
{
    AccessKind kind = side->kind;
    if (kind == ACCESS_COPYING || kind == ACCESS_COPIED)
        return "cp.async's write";
    if (kind == ACCESS_WGMMA)
        return side->is_write ? "wgmma's write" : "wgmma's read";
    if (kind == ACCESS_MBARRIER)
        return "use of the mbarrier";
    if (kind > ACCESS_COPYING)
        return side->is_write ? "bulk copy's write" : "bulk copy's read";
    if (kind == ACCESS_BLOCK_ATOMIC)
        return "block-scoped atomic";
    return side->is_write ? "write" : "read";
}

const char *race_remedy(const Access *access, const RaceSide *earlier, Distance distance)
{
    static const char *const WAITS[] = {
        [ACCESS_COPYING] = "cp.async.wait_group",
        [ACCESS_SIGNALLED] = "wait for the right phase of that copy's mbarrier",
        [ACCESS_BULK_READ] = "cp.async.bulk.wait_group.read",
        [ACCESS_BULK_WRITE] = "cp.async.bulk.wait_group",
        [ACCESS_BULK_REDUCE] = "cp.async.bulk.wait_group",
        [ACCESS_WGMMA] = "wgmma.wait_group",
    };
    static const char *const BARRIERS[] = {
        [SAME_WARP] = "__syncthreads() or __syncwarp()",
        [SAME_BLOCK] = "__syncthreads()",
        [SAME_CLUSTER] = "cluster barrier or mbarrier wait",
        [SAME_GRID] = "__threadfence() followed by a flag, and no grid-wide sync,",
        [SAME_DEVICE] = "event or synchronisation of their streams",
    };
    const char *wait = distance == SAME_DEVICE ? NULL : WAITS[earlier->kind];
    if (wait && (distance == SAME_WARP || earlier->kind == ACCESS_SIGNALLED))
        return wait;
    if (wait)
        return work_keep(run_of(access->warp), g_strconcat(wait, " followed by a barrier", NULL));
    if (distance <= SAME_BLOCK && access->kind == ACCESS_SIGNALLED)
        return "mbarrier wait or __syncthreads()";
    return BARRIERS[distance];
}

const char *race_describe(Run *run, const RaceSide *side)
{
    g_autofree char *from = side->from ? g_strdup_printf(" (called from %s)", side->from) : NULL;
    return work_keep(run, g_strdup_printf("a %s at %s%s by %s", name_of(side), side->place,
                                          from ? from : "", side->who));
}

static json_t *draw_side(const RaceSide *side)
{
    return json_pack("{so so so so*}", "who", json_text(side->who), "access",
                     json_text(name_of(side)), "place", json_text(side->place), "from",
                     side->from ? json_text(side->from) : NULL);
}

void race_draw(Run *run, const char *element, const RaceSide *earlier, const RaceSide *later,
               const char *missing)
{
    g_autofree char *plain = g_strndup(missing, strlen(missing) - g_str_has_suffix(missing, ","));
    json_decref(run->result->race);
    run->result->race =
        json_pack("{so s[oo] so}", "element", json_text(element), "sides", draw_side(earlier),
                  draw_side(later), "missing", json_text(plain));
}

/* This also drops a postponed finding: the race explains the unwritten read. */
void race_report(const Access *access, unsigned lane, const RaceSide *earlier, const char *missing)
{
    const Warp *warp = access->warp;
    Run *run = run_of(warp);
    run->postponed = NULL;
    Site site = site_of(warp, access->in, access_thread(access, lane));
    const char *element = work_keep(
        run, region_describe(access->region, (int64_t)access->origin + access->offsets[lane]));
    RaceSide later = race_side(run, order_stamp(access), access->is_write);
    later.who =
        finding_who(warp->block->grid, warp->index * WARP_SIZE + site.lane, &warp->block->index);
    race_draw(run, element, earlier, &later, missing);
    finding_report(site, "%s-memory race on %s%s: this %s, and %s, have no %s between them",
                   access->region->kind == REGION_SHARED ? "shared" : "global", element,
                   finding_owner(access), name_of(&later), race_describe(run, earlier), missing);
}
