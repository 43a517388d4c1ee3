#include "platforms/sim/check/accumulator.h"

#include "platforms/sim/check/race.h"
#include "platforms/sim/instructions/rows.h"
#include "platforms/sim/run/access.h"

/* What last gave a register its value. */
typedef struct Origin {
    const Instruction *in;
    uint32_t group;  /* of a wgmma; or 0 */
    uint32_t fences; /* for another instruction that needs a fence after it: those so far, + 1 */
} Origin;

/* The compiler copies, splits and packs accumulators between one wgmma and the next, where a
 * device's would leave them in place. So such instructions pass a value on, and do not use it. */
static bool only_moves(const Instruction *in)
{
    static const char *const NAMES[] = {"mov", "selp", "shl", "shr", "and",
                                        "or",  "prmt", "bfe", "bfi", NULL};
    const char *name = in->gap ? "" : in->row->name;
    return g_strv_contains(NAMES, name) ||
           (g_str_equal(name, "cvt") && !type_is_float(in->types[0]) &&
            !type_is_float(in->types[1]));
}

/* So does keeping it on the stack, from where it is not followed. */
static bool spills(const Warp *warp, const Instruction *in, Lanes lanes)
{
    if (!g_str_equal(in->row->name, "st"))
        return false;
    Values addresses;
    access_addresses(warp, in->operands, in->space, addresses);
    return addresses[lowest_lane(lanes)] >> 32 == LOCAL_WINDOW >> 32;
}

static Origin *origin_of(const Warp *warp, const Operand *operand)
{
    return &warp->queues.origins[(operand->at + (operand->width == WIDTH_WIDE ? WIDE_AT : 0)) /
                                 NARROW_BYTES];
}

static _Noreturn void report(Site site, const Origin *origin, const char *missing)
{
    Run *run = run_of(site.warp);
    bool is_early = origin->group;
    RaceSide earlier = race_side(run, stamp_of_place(origin->in->place), true);
    RaceSide later = race_side(run, stamp_of_place(site.in->place), !is_early);
    later.who = finding_who(site.warp->block->grid, site.warp->index * WARP_SIZE + site.lane, NULL);
    earlier.who = later.who;
    (is_early ? &earlier : &later)->kind = ACCESS_WGMMA;
    race_draw(run, "the accumulators", &earlier, &later, missing);
    finding_report(site, "race on a wgmma's accumulators: this %s, and %s, have no %s between them",
                   is_early ? "use" : "wgmma", race_describe(run, &earlier), missing);
}

static HANDLER(run_watched)
{
    WarpQueues *queues = &warp->queues;
    if (!queues->origins)
        queues->origins = g_new0(Origin, warp->root.function->register_bytes / NARROW_BYTES + 1);
    Site site = site_of(warp, in, lowest_lane(lanes));
    bool is_wgmma = instruction_is_wgmma(in), has_checks = run_of(warp)->program->has_checks;
    if (has_checks && is_wgmma && !queues->wgmma_fences)
        finding_report(site, "the first wgmma must have a wgmma.fence before it");
    Origin passed = {0};
    for (unsigned i = is_wgmma ? 0 : in->result_count; has_checks && i < in->operand_count; i++) {
        if (!in->operands[i].is_watched || !origin_of(warp, &in->operands[i])->in)
            continue;
        const Origin *origin = origin_of(warp, &in->operands[i]);
        bool is_sum = i < in->result_count;
        if (is_sum && origin->fences == queues->wgmma_fences + 1)
            report(site, origin, "wgmma.fence");
        if (!is_sum && !in->only_moves && origin->group > queues->finished_groups &&
            !spills(warp, in, lanes))
            report(site, origin, "wgmma.wait_group");
        passed = origin->group >= passed.group ? *origin : passed;
    }
    in->watched(warp, in, lanes);
    /* The compiler may move arithmetic past a fence, but has no cause to move it past a wait too.
     */
    Origin own = is_wgmma ? (Origin){in, queues->wgmma_groups + 1}
                 : in->only_moves
                     ? passed
                     : (Origin){in, 0, queues->has_waited ? queues->wgmma_fences + 1 : 0};
    for (unsigned i = 0; i < in->result_count; i++)
        if (in->operands[i].is_watched)
            *origin_of(warp, &in->operands[i]) = own;
}

static bool is_register(const Operand *operand)
{
    return operand->width >= WIDTH_NARROW && !operand->is_constant;
}

/* Extends the set to the results of an instruction that moves one of its registers, and to what a
 * `mov` copies into one. Returns whether it has grown. */
static bool spread(const Draft *draft, const Instruction *in, bool *is_watched)
{
    const Operand *operands = draft_operands(draft, in);
    bool is_copy = in->only_moves && g_str_equal(in->row->name, "mov");
    bool has_any = instruction_is_wgmma(in), has_grown = false;
    for (unsigned i = is_copy ? 0 : in->result_count; in->only_moves && i < in->operand_count; i++)
        has_any |= is_register(&operands[i]) && is_watched[operands[i].at];
    for (unsigned i = 0; has_any && i < (is_copy ? in->operand_count : in->result_count); i++) {
        if (is_register(&operands[i]) && !is_watched[operands[i].at])
            has_grown = is_watched[operands[i].at] = true;
    }
    return has_grown;
}

void accumulator_watch(const Draft *draft)
{
    Instruction *all = (Instruction *)draft->function->code->data;
    guint count = draft->function->code->len, first = 0;
    while (first < count && !instruction_is_wgmma(&all[first]))
        first++;
    if (first == count)
        return;
    g_autofree bool *is_watched = g_new0(bool, draft->widths->len);
    for (guint i = 0; i < count; i++)
        all[i].only_moves = only_moves(&all[i]);
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (guint i = 0; i < 2 * count; i++)
            has_grown |= spread(draft, &all[i < count ? i : 2 * count - 1 - i], is_watched);
    }
    for (Instruction *in = all; in < all + count; in++) {
        Operand *operands = draft_operands(draft, in);
        for (unsigned i = 0; !instruction_is_call(in) && i < in->operand_count; i++) {
            operands[i].is_watched = is_register(&operands[i]) && is_watched[operands[i].at];
            if (operands[i].is_watched && !in->watched) {
                in->watched = in->run;
                in->run = run_watched;
            }
        }
    }
}
