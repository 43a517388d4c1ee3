#include "platforms/sim/instructions/library.h"

#include "platforms/sim/image.h"
#include "platforms/sim/instructions/numbers.h"
#include "platforms/sim/instructions/rows.h"
#include "platforms/sim/run/access.h"

#include <stdio.h>

enum { HEAP_BYTES = 1 << 30, HEAP_ALIGNMENT = 16, MAX_FORMAT_SPECIFIER = 32 };

/* The result lasts until the next call with that buffer. */
static const char *read_text(Site site, uint64_t address, GString *buffer)
{
    g_string_truncate(buffer, 0);
    for (char c; (c = (char)access_read_one(site, address++, 1));)
        g_string_append_c(buffer, c);
    return buffer->str;
}

static uint64_t take_argument(Site site, uint64_t *next, unsigned bytes)
{
    uint64_t address = (*next + bytes - 1) / bytes * bytes;
    *next = address + bytes;
    return access_read_one(site, address, bytes);
}

/* Prints the conversion that starts at `format`, and returns its length. */
static size_t print_conversion(Site site, const char *format, uint64_t *next)
{
    size_t length = 1 + strspn(format + 1, "#0- +'123456789.*hlzjt");
    char specifier[MAX_FORMAT_SPECIFIER * 12] = "", *end = specifier, conversion = format[length];
    if (length >= MAX_FORMAT_SPECIFIER || !conversion || !strchr("diouxXcpeEfFgGaAs", conversion)) {
        (void)fwrite(format, 1, conversion == '%' ? 1 : length + (conversion != '\0'), stdout);
        return length + (conversion != '\0');
    }
    for (size_t i = 0; i <= length; i++)
        end += format[i] == '*' ? sprintf(end, "%d", (int)take_argument(site, next, 4))
                                : sprintf(end, "%c", format[i]);
    if (conversion == 's') {
        uint64_t text = take_argument(site, next, 8);
        printf(specifier, text ? read_text(site, text, run_of(site.warp)->buffers[1]) : "(null)");
    } else if (strchr("eEfFgGaA", conversion)) {
        printf(specifier, double_of(take_argument(site, next, 8)));
    } else if (strpbrk(specifier, "lzjtp")) {
        printf(specifier, take_argument(site, next, 8));
    } else {
        printf(specifier, (int)take_argument(site, next, 4));
    }
    return length + 1;
}

static HANDLER(run_printf)
{
    Values formats, arguments;
    warp_read(warp, &in->operands[1], formats);
    warp_read(warp, &in->operands[2], arguments);
    EACH_LANE (turn) {
        Site site = site_of(warp, in, turn ^ warp->block->grid->lane_flips);
        if (!(lanes & lane_bit(site.lane)))
            continue;
        const char *format = read_text(site, formats[site.lane], run_of(warp)->buffers[0]);
        while (*format)
            format += *format == '%' ? print_conversion(site, format, &arguments[site.lane])
                                     : (putchar(*format), 1);
    }
    warp_write_all(warp, in->operands, lanes, 0);
}

static HANDLER(run_assertion)
{
    Values conditions;
    warp_read(warp, &in->operands[1], conditions);
    Site site = site_of(warp, in, lowest_lane(lanes));
    finding_report(site, "the assertion `%s` failed",
                   read_text(site, conditions[site.lane], run_of(warp)->buffers[0]));
}

/* A kernel's own allocations come from one stretch of memory, which is never reused. */
static HANDLER(run_malloc)
{
    Program *program = run_of(warp)->program;
    if (!program->heap && (program->heap = region_new(REGION_HEAP, "heap", HEAP_BYTES, 0)))
        program->heap->owner = program;
    Values values;
    warp_read(warp, &in->operands[1], values);
    EACH_LANE_IN (lane, lanes) {
        size_t bytes = values[lane];
        bool has_room = program->heap && bytes <= HEAP_BYTES - program->heap_used;
        values[lane] = has_room ? program->heap->address + program->heap_used : 0;
        if (has_room)
            program->heap_used += (bytes + HEAP_ALIGNMENT - 1) / HEAP_ALIGNMENT * HEAP_ALIGNMENT;
    }
    warp_write(warp, in->operands, lanes, values);
}

static HANDLER(run_free)
{
    Values addresses;
    warp_read(warp, &in->operands[1], addresses);
    EACH_LANE_IN (lane, lanes) {
        const Region *region = region_near(addresses[lane]);
        if (!addresses[lane] || (region && region->kind == REGION_HEAP))
            continue;
        char *what = region ? region_describe(region, (int64_t)(addresses[lane] - region->address))
                            : g_strdup("a pointer");
        finding_report(site_of(warp, in, lane), "free() of %s, which malloc() did not give",
                       work_keep(run_of(warp), what));
    }
}

static HANDLER(run_missing_return)
{
    finding_report(site_of(warp, in, lowest_lane(lanes)),
                   "the function ends without returning its value");
}

static HANDLER(run_return_statement)
{
    block_tell(warp->block, (Event){EVENT_RETURN, warp, in, lanes});
}

/* The operands are an offset, the last one that would fit, and an index of the image's arrays. */
VECTORISED static HANDLER(run_check_array)
{
    Values offsets, last, number;
    warp_read(warp, &in->operands[1], offsets);
    warp_read(warp, &in->operands[2], last);
    Lanes outside = 0;
    EACH_LANE_AT_ONCE (lane)
        outside |=
            (int64_t)(offsets[lane] | (last[lane] - offsets[lane])) < 0 ? LANE_BITS[lane] : 0;
    if (G_LIKELY(!(outside & lanes)))
        return;
    unsigned lane = lowest_lane(outside & lanes);
    warp_read(warp, &in->operands[3], number);
    const json_t *facts = json_array_get(
        json_object_get(run_of(warp)->program->description, "arrays"), (uint32_t)number[lane]);
    const char *name = json_get_text(facts, "name");
    Region array = {.bytes = json_get_int(facts, "bytes"),
                    .kind = REGION_VARIABLE,
                    .name = name && *name ? name : "array",
                    .element_bytes = MAX(json_get_int(facts, "element_bytes"), 1)};
    finding_report(site_of(warp, in, lane), "out-of-bounds access to %s in local memory, but %s",
                   work_keep(run_of(warp), region_describe(&array, (int64_t)offsets[lane])),
                   work_keep(run_of(warp), region_describe_size(&array)));
}

VECTORISED static HANDLER(run_check_product)
{
    const int32_t *a = (int32_t *)narrow(warp, &in->operands[1]);
    const int32_t *b = (int32_t *)narrow(warp, &in->operands[2]);
    /* A float's product is near enough to rule out nearly every case. */
    int32_t is_near = 0;
    EACH_LANE_AT_ONCE (lane)
        is_near |= __builtin_fabsf((float)a[lane] * (float)b[lane]) > 0x1p30F;
    EACH_LANE_IN (lane, is_near ? lanes : 0) {
        int64_t product = (int64_t)a[lane] * b[lane];
        if (product != (int32_t)product)
            finding_report(site_of(warp, in, lane),
                           "signed overflow in an index: %d * %d is %" G_GINT64_FORMAT
                           ", which an int cannot hold; use a 64-bit type",
                           a[lane], b[lane], product);
    }
}

/* The operands are the address of a wmma matrix, the multiple that it must be of, and the bytes
 * from one row to the next. */
static HANDLER(run_check_matrix)
{
    enum { STRIDE_UNIT = 16 };
    Site site = site_of(warp, in, lowest_lane(lanes));
    Values addresses, units, strides;
    warp_read(warp, &in->operands[1], addresses);
    warp_read(warp, &in->operands[2], units);
    warp_read(warp, &in->operands[3], strides);
    uint64_t address = addresses[site.lane];
    uint32_t unit = (uint32_t)units[site.lane], stride = (uint32_t)strides[site.lane];
    if (stride % STRIDE_UNIT)
        finding_report(
            site, "misaligned wmma matrix: its stride must be a multiple of %u bytes, and is %u",
            STRIDE_UNIT, stride);
    if (access_is_misaligned(warp, address, unit))
        finding_report(site,
                       "misaligned wmma matrix at %s: its address must be a multiple of %u bytes",
                       access_describe(warp, address), unit);
}

/* One thread of each block makes these two calls for a grid-wide sync. */
static HANDLER(run_grid_arrive)
{
    Grid *grid = warp->block->grid;
    if (!grid->launch.is_cooperative)
        finding_report(site_of(warp, in, lowest_lane(lanes)),
                       "a grid-wide sync needs a cooperative launch");
    warp->block->grid_syncs++;
    block_tell(warp->block, (Event){EVENT_PHASE_ARRIVAL, warp, in, lanes, .phased = {NULL, grid}});
    if (++grid->arrivals == index_volume(grid->launch.size)) {
        block_tell(warp->block, (Event){EVENT_PHASE_END, warp, in, lanes, .phased = {NULL, grid}});
        grid->arrivals = 0;
        grid->syncs++;
    }
}

static HANDLER(run_grid_has_synced)
{
    bool has_synced = warp->block->grid->syncs >= warp->block->grid_syncs;
    warp_write_all(warp, in->operands, lanes, has_synced);
    warp->block->cluster->may_wait_for_others = true;
    warp->block->cluster->idle_polls = 0;
    warp->block->has_met_cluster |= has_synced;
    if (has_synced)
        block_tell(warp->block,
                   (Event){EVENT_PHASE_WAIT, warp, in, lanes, .phased = {NULL, warp->block->grid}});
    else
        warp_yield(warp, warp->active);
}

static const InstructionRow ROWS[] = {
    {"vprintf", "", "dss", .run = run_printf},
    {"__assert_fail", "", "ds?sss", .run = run_assertion},
    {"malloc", "", "ds", .run = run_malloc},
    {"free", "", "ds?s", .run = run_free},
    {"cordon_sim_missing_return", "", "d", .run = run_missing_return},
    {"cordon_sim_return", "", "d", .run = run_return_statement},
    {"cordon_sim_check_array", "", "dsss", .run = run_check_array},
    {"cordon_sim_check_product", "", "daa", .run = run_check_product},
    {"cordon_sim_check_matrix", "", "dsss", .run = run_check_matrix},
    {"cordon_sim_grid_arrive", "", "d", .run = run_grid_arrive},
    {"cordon_sim_grid_has_synced", "", "d", .run = run_grid_has_synced},
    {0},
};

/* Other names for those, and functions that PTX has an instruction for. */
static const char *const ALIASES[][2] = {
    {"_Znwm", IMAGE_CALL_PREFIX "malloc"},
    {"_Znam", IMAGE_CALL_PREFIX "malloc"},
    {"_ZdlPv", IMAGE_CALL_PREFIX "free"},
    {"_ZdaPv", IMAGE_CALL_PREFIX "free"},
    {"_ZdlPvm", IMAGE_CALL_PREFIX "free"},
    {"_ZdaPvm", IMAGE_CALL_PREFIX "free"},
    {"sqrtf", "sqrt.rn.f32"},
    {"sqrt", "sqrt.rn.f64"},
    {"fmaf", "fma.rn.f32"},
    {"fma", "fma.rn.f64"},
};

const InstructionRow *library_row(const char *name)
{
    const InstructionRow *const lists[] = {ROWS, LIBRARY_MATHS};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        for (const InstructionRow *row = lists[i]; row->name; row++)
            if (g_str_equal(row->name, name))
                return row;
    return NULL;
}

char *library_opcode(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(ALIASES); i++)
        if (g_str_equal(ALIASES[i][0], name))
            return g_strdup(ALIASES[i][1]);
    return library_row(name) ? g_strconcat(IMAGE_CALL_PREFIX, name, NULL) : NULL;
}
