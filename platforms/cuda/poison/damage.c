#include "platforms/cuda/poison/damage.h"

#include "base/files.h"

#include <inttypes.h>
#include <stdlib.h>

enum { BEFORE, AFTER, MOST_LISTED = 5 };

/* A long overrun also crosses the zones of the tensors next to the one that it starts from. It
 * enters those from outside, so the first tensor is the one whose damage does not reach the outer
 * edge of the zone before it, or failing that of the zone after it. Lower ranks come first. */
static int rank(const Damage *damage)
{
    /* An edge's own bytes may have been given the values that they had. */
    enum { SLACK = 4 };
    if (!damage->serial)
        return 3;
    if (damage->zones[BEFORE].end && ~damage->zones[BEFORE].not_start < SLACK)
        return damage->zones[AFTER].end ? 2 : 1;
    return 0;
}

static int compare(const void *a, const void *b)
{
    const Damage *left = a, *right = b;
    int order = rank(left) - rank(right);
    return order ? order : (left->serial > right->serial) - (left->serial < right->serial);
}

static char *describe(const Damage *damage)
{
    g_autofree char *here = g_get_current_dir();
    const char *origin = g_quark_to_string((GQuark)damage->origin);
    const char *relative = origin ? files_below(here, origin) : NULL;
    GString *text = g_string_new(NULL);
    if (origin)
        g_string_printf(text, "%s: ", relative ? relative : origin);
    g_string_append_printf(text, "a write outside the tensor of %" PRIu64 " bytes that %s",
                           damage->bytes, origin ? "this line allocates" : "native code allocated");
    const char *joint = ", at";
    for (int side = BEFORE; side <= AFTER; side++) {
        if (!damage->zones[side].end)
            continue;
        uint64_t start = ~damage->zones[side].not_start, end = damage->zones[side].end;
        bool is_open = side == BEFORE ? !start : end == damage->bytes + 2 * damage->zone_bytes;
        g_string_append_printf(text, "%s bytes %" PRId64 " to %" PRId64 "%s", joint,
                               (int64_t)(start - damage->zone_bytes),
                               (int64_t)(end - 1 - damage->zone_bytes),
                               is_open ? " or further" : "");
        joint = " and";
    }
    return g_string_free(text, FALSE);
}

void damage_describe(Damage table[DAMAGE_SLOTS], Result *result)
{
    qsort(table, DAMAGE_SLOTS, sizeof *table, compare);
    for (int i = 0; i <= MOST_LISTED && table[i].serial; i++) {
        g_autofree char *text = describe(&table[i]);
        if (i)
            result_add_detail(result, "also %s", text);
        else
            result_set(result, OUTCOME_FAULT, "%s", text);
    }
}
