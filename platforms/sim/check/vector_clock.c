/* A radix tree whose nodes are counted. A level with only one child is left out. */
#include "platforms/sim/check/vector_clock.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

enum { ROW_BITS = 5, BRANCH_BITS = 4, BRANCHES = 1 << BRANCH_BITS };
G_STATIC_ASSERT(CLOCK_ROW == 1 << ROW_BITS);

struct VectorClock {
    unsigned references, bits; /* it has 2^bits keys, from `first` */
    uint64_t first;
    /* After a barrier between blocks, each of them joins the same two large clocks. So a node
     * remembers the last one that added nothing to it. */
    uint64_t id, covered_id;
    union {
        uint32_t times[CLOCK_ROW];
        VectorClock *children[BRANCHES];
    };
};

static unsigned branch_of(const VectorClock *node, uint64_t key)
{
    return (key >> (node->bits - BRANCH_BITS)) % BRANCHES;
}

uint32_t vector_clock_get(const VectorClock *clock, uint64_t key)
{
    for (; clock && !((key ^ clock->first) >> clock->bits);
         clock = clock->children[branch_of(clock, key)])
        if (clock->bits == ROW_BITS)
            return clock->times[key % CLOCK_ROW];
    return 0;
}

static void drop_children(VectorClock *node)
{
    for (int i = 0; node->bits > ROW_BITS && i < BRANCHES; i++)
        vector_clock_clear(&node->children[i]);
}

void vector_clock_clear(VectorClock **clock)
{
    VectorClock *node = g_steal_pointer(clock);
    if (node && !--node->references) {
        drop_children(node);
        g_free(node);
    }
}

static VectorClock *share(VectorClock *node)
{
    if (node)
        node->references++;
    return node;
}

static VectorClock *keep(VectorClock *draft)
{
    static uint64_t last_id;
    draft->references = 1;
    draft->id = ++last_id;
    return g_memdup2(draft, sizeof *draft);
}

/* The node above two that have no key in common. */
static VectorClock *pair(VectorClock *a, VectorClock *b)
{
    VectorClock draft = {.bits = a->bits};
    while ((a->first ^ b->first) >> draft.bits)
        draft.bits += BRANCH_BITS;
    draft.first = a->first >> draft.bits << draft.bits;
    draft.children[branch_of(&draft, a->first)] = share(a);
    draft.children[branch_of(&draft, b->first)] = share(b);
    return keep(&draft);
}

static VectorClock *merge(VectorClock *a, VectorClock *b)
{
    if (!a || !b || a == b || a->covered_id == b->id)
        return share(a ? a : b);
    if (a->bits < b->bits || b->covered_id == a->id)
        return merge(b, a);
    if ((a->first ^ b->first) >> a->bits)
        return pair(a, b);
    VectorClock draft = {.bits = a->bits, .first = a->first};
    for (unsigned i = 0; a->bits == ROW_BITS && i < CLOCK_ROW; i++)
        draft.times[i] = MAX(a->times[i], b->times[i]);
    for (unsigned i = 0; a->bits > ROW_BITS && i < BRANCHES; i++)
        draft.children[i] = merge(a->children[i], a->bits == b->bits            ? b->children[i]
                                                  : i == branch_of(a, b->first) ? b
                                                                                : NULL);
    bool is_b = a->bits == b->bits && memcmp(draft.times, b->times, sizeof draft.times) == 0;
    if (!is_b && memcmp(draft.times, a->times, sizeof draft.times) != 0)
        return keep(&draft);
    drop_children(&draft);
    (is_b ? b : a)->covered_id = (is_b ? a : b)->id;
    return share(is_b ? b : a);
}

void vector_clock_join(VectorClock **clock, VectorClock *other)
{
    if (!other || other == *clock)
        return;
    VectorClock *joined = merge(*clock, other);
    vector_clock_clear(clock);
    *clock = joined;
}

void vector_clock_raise_row(VectorClock **clock, uint64_t first, const uint32_t times[CLOCK_ROW])
{
    VectorClock draft = {.bits = ROW_BITS, .first = first};
    memcpy(draft.times, times, sizeof draft.times);
    VectorClock *row = keep(&draft);
    vector_clock_join(clock, row);
    vector_clock_clear(&row);
}

void vector_clock_raise(VectorClock **clock, uint64_t key, uint32_t time)
{
    uint32_t times[CLOCK_ROW] = {0};
    times[key % CLOCK_ROW] = time;
    vector_clock_raise_row(clock, key - key % CLOCK_ROW, times);
}
