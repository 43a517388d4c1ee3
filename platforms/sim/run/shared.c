#include "platforms/sim/run/shared.h"

#include "platforms/sim/run/finding.h"
#include "platforms/sim/run/race.h"

#include <string.h>

/* NaN in every floating-point format. */
enum { POISON_BYTE = 0xff };

static Region *dynamic;
static const CordonSimShared *dynamic_declaration;
static size_t dynamic_bytes;

/* What the running kernel has declared so far. */
static GPtrArray *declared;
static size_t static_bytes;

static Region *array_new(const char *name, size_t bytes)
{
    Region *region = region_new(SPACE_SHARED, name, bytes, 0);
    if (!region) {
        finding_blame_host("a shared array");
        return NULL;
    }
    memset(region->base, POISON_BYTE, bytes);
    race_reset(region, bytes);
    return region;
}

static void *declare_dynamic(const CordonSimShared *declaration)
{
    if (!dynamic) {
        dynamic = array_new(NULL, CORDON_SIM_MAX_SHARED_BYTES);
        dynamic->bytes = dynamic_bytes;
    }
    /* All such arrays are one, which goes by the name that was last declared. */
    g_free(dynamic->name);
    dynamic->name = g_strdup(declaration->name);
    dynamic->element_bytes = declaration->element_bytes;
    dynamic_declaration = declaration;
    return dynamic->base;
}

static void count_static(CordonSimShared *declaration)
{
    declaration->is_counted = true;
    g_ptr_array_add(declared, declaration);
    static_bytes += declaration->bytes;
    if (static_bytes > CORDON_SIM_DEFAULT_SHARED_BYTES)
        finding_report(NULL, "%s brings the static shared memory to %zu bytes; the limit is %d",
                       declaration->name, static_bytes, CORDON_SIM_DEFAULT_SHARED_BYTES);
    if (static_bytes + dynamic_bytes > CORDON_SIM_MAX_SHARED_BYTES)
        finding_report(NULL, "%s brings the shared memory to %zu bytes; the limit is %d",
                       declaration->name, static_bytes + dynamic_bytes,
                       CORDON_SIM_MAX_SHARED_BYTES);
}

void *cordon_sim_shared(CordonSimShared *declaration)
{
    if (!declaration->bytes)
        return declaration == dynamic_declaration ? dynamic->base : declare_dynamic(declaration);
    if (!declaration->is_counted && sim.block)
        count_static(declaration);
    if (!declaration->address) {
        Region *region = array_new(declaration->name, declaration->bytes);
        region->element_bytes = declaration->element_bytes;
        declaration->address = region->base;
    }
    return declaration->address;
}

void shared_begin_launch(size_t bytes)
{
    if (!declared)
        declared = g_ptr_array_new();
    while (declared->len)
        ((CordonSimShared *)g_ptr_array_steal_index(declared, declared->len - 1))->is_counted = 0;
    static_bytes = 0;
    dynamic_bytes = bytes;
    if (dynamic) {
        dynamic->bytes = bytes;
        dynamic->cell_shift = WIDEST_CELL_SHIFT;
    }
}

void shared_forget(void)
{
    g_clear_pointer(&declared, g_ptr_array_unref);
    dynamic = NULL;
    dynamic_declaration = NULL;
    dynamic_bytes = 0;
}

static size_t history_bytes(const Region *region)
{
    return sim.is_checking ? ((region->bytes >> region->cell_shift) + 1) * sizeof(Cell) : 0;
}

/* Each array is kept as its cell size, its bytes and its history. */
void shared_park(Block *block)
{
    block->parked_shared = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < regions->len; i++) {
        const Region *region = regions->pdata[i];
        if (region->space != SPACE_SHARED)
            continue;
        guint8 *copy = g_malloc(1 + region->bytes + history_bytes(region));
        copy[0] = region->cell_shift;
        memcpy(mempcpy(copy + 1, region->base, region->bytes), region->cells,
               history_bytes(region));
        g_ptr_array_add(block->parked_shared, copy);
    }
}

void shared_resume(Block *block)
{
    for (guint i = 0, kept = 0; i < regions->len; i++) {
        Region *region = regions->pdata[i];
        if (region->space != SPACE_SHARED)
            continue;
        if (kept == block->parked_shared->len) {
            memset(region->cells, 0, history_bytes(region));
            continue;
        }
        const guint8 *copy = block->parked_shared->pdata[kept++];
        region->cell_shift = copy[0];
        memcpy(region->base, copy + 1, region->bytes);
        memcpy(region->cells, copy + 1 + region->bytes, history_bytes(region));
    }
    g_clear_pointer(&block->parked_shared, g_ptr_array_unref);
}
