#include "platforms/sim/check/order.h"

/* The keys of one block in a vector clock: a row for its warps, a row for each of their queues of
 * asynchronous work, and then its mbarriers. */
enum { KEY_BITS = 9, FIRST_MBARRIER = (1 + QUEUE_COUNT) * CLOCK_ROW };
enum { MAX_MBARRIERS = (1 << KEY_BITS) - FIRST_MBARRIER };
G_STATIC_ASSERT((int)MAX_WARPS <= (int)CLOCK_ROW);

/* What has been released at a flag, or at something that has phases. */
typedef struct {
    Knowledge released; /* for a flag, by its last block and only to that block */
    uint64_t last_block;
    VectorClock *published, *loaded; /* to any block */
    Knowledge completed;             /* by the arrivals up to the end of the last phase */
    unsigned number;                 /* among the mbarriers that copies complete on, + 1 */
} Signal;

static void knowledge_join(Knowledge *into, const Knowledge *from)
{
    for (int i = 0; i < CLOCK_COUNT; i++)
        vector_clock_join(&into->clocks[i], from->clocks[i]);
}

static void knowledge_clear(Knowledge *knowledge)
{
    for (int i = 0; i < CLOCK_COUNT; i++)
        vector_clock_clear(&knowledge->clocks[i]);
}

static void signal_free(void *data)
{
    Signal *signal = data;
    knowledge_clear(&signal->released);
    knowledge_clear(&signal->completed);
    vector_clock_clear(&signal->published);
    vector_clock_clear(&signal->loaded);
    g_free(signal);
}

static GHashTable **table_of(Grid *grid, Phased where)
{
    return where.owner ? &where.owner->order->signals : &grid->signals;
}

static Signal *find_signal(Grid *grid, Phased where)
{
    GHashTable *table = *table_of(grid, where);
    return table ? g_hash_table_lookup(table, where.key) : NULL;
}

static Signal *use_signal(Grid *grid, Phased where)
{
    GHashTable **table = table_of(grid, where);
    if (!*table)
        *table = g_hash_table_new_full(NULL, NULL, NULL, signal_free);
    Signal *signal = find_signal(grid, where);
    if (!signal)
        g_hash_table_insert(*table, (void *)where.key, signal = g_new0(Signal, 1));
    return signal;
}

static unsigned queue_of(AccessKind kind)
{
    return kind == ACCESS_BULK_READ ? 0 : kind == ACCESS_WGMMA ? 2 : 1;
}

static uint64_t key_of(uint64_t serial, AccessKind kind, unsigned index)
{
    unsigned first = kind < ACCESS_COPYING      ? 0
                     : kind == ACCESS_SIGNALLED ? FIRST_MBARRIER
                                                : (1 + queue_of(kind)) * CLOCK_ROW;
    return (serial << KEY_BITS) + first + index;
}

bool order_includes(const VectorClock *clock, uint64_t serial, Stamp earlier)
{
    AccessKind kind = stamp_kind(earlier);
    unsigned index = stamp_rank(earlier) / (kind == ACCESS_SIGNALLED ? 1 : WARP_SIZE);
    return kind != ACCESS_COPYING &&
           stamp_time(earlier) < vector_clock_get(clock, key_of(serial, kind, index));
}

/* Returns a time that is later than every stamp so far. */
static Stamp tick(const Order *order)
{
    return order->leader->time = order->leader->next_time;
}

/* Adds what a warp knows, and its own accesses before `until`. */
static void add_history(VectorClock **clock, const Order *order, unsigned warp, Stamp until)
{
    uint32_t times[CLOCK_ROW];
    for (int i = 0; i < CLOCK_ROW; i++)
        times[i] = stamp_time(order->synced_at);
    times[warp] = stamp_time(MAX(until, order->synced_at));
    vector_clock_join(clock, order->warps[warp].knowledge.clocks[KNOWN]);
    vector_clock_raise_row(clock, key_of(order->block->serial, ACCESS_PLAIN, 0), times);
}

static void release(Knowledge *into, const Order *order, unsigned warp, Stamp until)
{
    knowledge_join(into, &order->warps[warp].knowledge);
    add_history(&into->clocks[KNOWN], order, warp, until);
}

/* Gives a warp's knowledge, which the caller is about to add to. */
static Knowledge *teach(Order *order, unsigned warp)
{
    order->has_knowledge = true;
    order->warps[warp].taught_at = order->leader->time + 1;
    return &order->warps[warp].knowledge;
}

/* What has come from another block is visible to the device already, so a flag can pass it on. */
static void acquire_published(Knowledge *knowledge, VectorClock *published)
{
    vector_clock_join(&knowledge->clocks[KNOWN], published);
    vector_clock_join(&knowledge->clocks[PUBLISHED], published);
}

static void fence(Order *order, unsigned warp, unsigned flags)
{
    Knowledge *own = teach(order, warp);
    bool is_wide = !(flags & FLAG_BLOCK_SCOPE);
    unsigned sides = flags & (FLAG_ACQUIRE | FLAG_RELEASE);
    if (is_wide && sides != FLAG_RELEASE)
        acquire_published(own, own->clocks[OBSERVED]);
    if (sides == FLAG_ACQUIRE)
        return;
    Stamp now = order->warps[warp].fenced_at = tick(order);
    if (is_wide)
        add_history(&own->clocks[PUBLISHED], order, warp, now);
}

static Phased flag_at(const Access *access, unsigned lane)
{
    return (Phased){access->region->kind == REGION_SHARED ? access->owner : NULL,
                    access->memory + access->origin + access->offsets[lane]};
}

/* CUDA's own samples put no fence after the atomic or volatile read that sees a flag, so such a
 * read acquires. One that asks for a weaker order by name gets no more than that. */
static void observe(Order *order, const Access *access, const Signal *signal)
{
    unsigned flags = access->in->flags;
    Knowledge *own = teach(order, access->warp->index);
    vector_clock_join(&own->clocks[LOADED], signal->loaded);
    if (signal->last_block == order->block->serial)
        knowledge_join(own, &signal->released);
    if (flags & FLAG_BLOCK_SCOPE || (flags & FLAG_ATOMIC && !(flags & FLAG_ACQUIRE)))
        vector_clock_join(&own->clocks[OBSERVED], signal->published);
    else
        acquire_published(own, signal->published);
}

static void announce(Order *order, const Access *access, Signal *signal)
{
    const WarpOrder *own = &order->warps[access->warp->index];
    if (signal->last_block != order->block->serial)
        knowledge_clear(&signal->released);
    signal->last_block = order->block->serial;
    release(&signal->released, order, access->warp->index, own->fenced_at);
    if (access->in->flags & FLAG_BLOCK_SCOPE)
        return;
    vector_clock_join(&signal->published, own->knowledge.clocks[PUBLISHED]);
    vector_clock_join(&signal->loaded, own->knowledge.clocks[LOADED]);
    if (access->region->kind != REGION_SHARED && order->synced_at > order->born_at)
        add_history(&signal->loaded, order, access->warp->index, 0);
}

/* Sums of floats that nobody looks at are data, and there may be millions of them. With no
 * fence before it, only one thread's write is taken for a flag. */
static bool announces(Order *order, const Access *access)
{
    const Instruction *in = access->in;
    unsigned warp = access->warp->index;
    if (in->flags & FLAG_RELEASE)
        fence(order, warp, in->flags);
    else if (in->flags & FLAG_EXCHANGE)
        fence(order, warp, FLAG_BLOCK_SCOPE);
    else if (in->flags & FLAG_UNUSED && type_is_float(in->type))
        return false;
    const WarpOrder *own = &order->warps[warp];
    bool is_alone = !(access->lanes & (access->lanes - 1));
    return own->knowledge.clocks[PUBLISHED] || own->taught_at > order->synced_at ||
           (is_alone && access->region->kind != REGION_SHARED && order->synced_at > order->born_at);
}

void order_note_strong(const Access *access)
{
    Order *order = access->warp->block->order;
    Grid *grid = order->block->grid;
    if (access->kind >= ACCESS_MBARRIER ||
        (access->is_write ? !announces(order, access)
                          : !order_observes(access) ||
                                !*table_of(grid, flag_at(access, lowest_lane(access->lanes)))))
        return;
    const void *last = NULL;
    EACH_LANE_IN (lane, access->lanes) {
        Phased flag = flag_at(access, lane);
        if (flag.key == last)
            continue;
        last = flag.key;
        Signal *signal = (access->is_write ? use_signal : find_signal)(grid, flag);
        if (access->is_write)
            announce(order, access, signal);
        else if (signal)
            observe(order, access, signal);
    }
}

/* Past the last number, mbarriers share one, which may hide a race but cannot invent one. */
unsigned order_note_copy(const Access *access)
{
    Order *order = access->mbarrier.owner->order;
    Signal *signal = use_signal(order->block->grid, access->mbarrier);
    if (!signal->number)
        signal->number =
            g_array_set_size(order->issuers, MIN(order->issuers->len + 1, MAX_MBARRIERS))->len;
    g_array_index(order->issuers, Issuer, signal->number - 1) =
        (Issuer){access->warp->block->rank, access->warp->index * WARP_SIZE + access->issuer};
    return signal->number - 1;
}

/* A relaxed arrival releases only what an earlier fence has. */
static void note_phase(Order *order, const Event *event)
{
    Signal *signal = use_signal(order->block->grid, event->phased);
    unsigned warp = event->warp->index, flags = event->in->flags;
    if (event->kind == EVENT_PHASE_WAIT) {
        knowledge_join(teach(order, warp), &signal->completed);
    } else if (event->kind == EVENT_PHASE_END) {
        if (signal->number)
            vector_clock_raise(
                &signal->released.clocks[KNOWN],
                key_of(event->phased.owner->serial, ACCESS_SIGNALLED, signal->number - 1),
                stamp_time(tick(order)));
        knowledge_join(&signal->completed, &signal->released);
    } else if (flags & FLAG_ATOMIC && !(flags & FLAG_RELEASE)) {
        vector_clock_join(&signal->released.clocks[KNOWN],
                          order->warps[warp].knowledge.clocks[PUBLISHED]);
    } else {
        release(&signal->released, order, warp, tick(order));
    }
}

/* The four warps of a warpgroup do a wgmma together, so waiting for one also orders what each of
 * them did before it. */
static void note_group(Order *order, const Event *event)
{
    unsigned own = event->warp->index, slot = event->number % REMEMBERED_GROUPS;
    for (uint32_t rest = event->kind == EVENT_COMMIT ? 1U << own : event->warps; rest;
         rest &= rest - 1) {
        WarpOrder *warp = &order->warps[__builtin_ctz(rest)];
        if (!warp->groups)
            warp->groups = g_malloc0_n(QUEUE_COUNT, sizeof *warp->groups);
        VectorClock **group = &warp->groups[queue_of(event->queue)][slot];
        order->has_knowledge = true;
        if (event->kind == EVENT_GROUP_WAIT) {
            vector_clock_join(&teach(order, own)->clocks[KNOWN], *group);
            continue;
        }
        Stamp now = tick(order);
        vector_clock_clear(group);
        vector_clock_raise(group, key_of(order->block->serial, event->queue, own), stamp_time(now));
        if (event->queue == ACCESS_WGMMA)
            add_history(group, order, own, now);
    }
}

static void meet(WarpOrder *warp, Lanes lanes, Stamp now)
{
    if (!warp->heard_at)
        warp->heard_at = g_malloc0_n(WARP_SIZE, sizeof *warp->heard_at);
    Stamp heard_at[WARP_SIZE] = {0};
    EACH_LANE_IN (lane, lanes)
        EACH_LANE (other)
            heard_at[other] = MAX(heard_at[other], warp->heard_at[lane][other]);
    EACH_LANE_IN (lane, lanes)
        heard_at[lane] = now;
    EACH_LANE_IN (lane, lanes)
        memcpy(warp->heard_at[lane], heard_at, sizeof heard_at);
}

/* Warps that only arrived have released at the barrier's signal, and learn nothing. */
static void pass_barrier(Order *order, const Event *event)
{
    Stamp now = tick(order);
    bool is_whole = event->warps == order->block->live_warps;
    if (is_whole)
        order->synced_at = now;
    if (is_whole && !order->has_knowledge)
        return;
    Knowledge all = {0};
    const Signal *arrivals = find_signal(order->block->grid, event->phased);
    if (arrivals)
        knowledge_join(&all, &arrivals->released);
    for (unsigned i = 0; i < order->block->grid->warp_count; i++) {
        if (is_whole)
            knowledge_join(&all, &order->warps[i].knowledge);
        else if (event->warps >> i & 1)
            release(&all, order, i, now);
    }
    if (arrivals)
        g_hash_table_remove(order->signals, event->phased.key);
    for (uint32_t rest = event->warps; rest; rest &= rest - 1) {
        unsigned warp = __builtin_ctz(rest);
        knowledge_join(is_whole ? &order->warps[warp].knowledge : teach(order, warp), &all);
    }
    knowledge_clear(&all);
}

static void forget(Order *order)
{
    for (unsigned i = 0; i < order->block->grid->warp_count; i++) {
        WarpOrder *warp = &order->warps[i];
        knowledge_clear(&warp->knowledge);
        for (int k = 0; warp->groups && k < QUEUE_COUNT * REMEMBERED_GROUPS; k++)
            vector_clock_clear(&warp->groups[k / REMEMBERED_GROUPS][k % REMEMBERED_GROUPS]);
        g_free(warp->groups);
        g_free(warp->heard_at);
        *warp = (WarpOrder){0};
    }
    order->has_knowledge = false;
}

/* Time goes on from the last block, so that its stamps need no clearing, until it has grown large.
 */
static void start(Order *order)
{
    enum { LATEST_START = 1 << 24 };
    if (order == order->leader)
        order->next_time = stamp_time(order->time) > LATEST_START ? TICK : order->time + TICK;
    Stamp now = tick(order);
    if (order->has_knowledge || now < order->born_at)
        forget(order);
    g_clear_pointer(&order->signals, g_hash_table_unref);
    if (order->issuers->len)
        g_array_set_size(order->issuers, 0);
    order->born_at = order->synced_at = now;
}

static void on_event(void *data, const Event *event)
{
    Order *order = data;
    if (event->kind == EVENT_START) {
        start(order);
        return;
    }
    if (G_UNLIKELY(order->leader->next_time >> MEMBER_SHIFT)) {
        work_skip(order->block->grid->run, order->block->grid->run->where,
                  "the checks of a block that synchronises a billion times");
        finding_stop(order->block->grid);
    }
    if (event->kind == EVENT_BARRIER) {
        pass_barrier(order, event);
        return;
    }
    unsigned warp = event->warp->index;
    if (event->kind == EVENT_MEETING && event->lanes == event->warp->alive)
        order->warps[warp].synced_at = tick(order);
    else if (event->kind == EVENT_MEETING)
        meet(&order->warps[warp], event->lanes, tick(order));
    else if (event->kind == EVENT_FENCE)
        fence(order, warp, event->in->flags);
    else if (event->kind == EVENT_PROXY_FENCE)
        add_history(&teach(order, warp)->clocks[PROXIED], order, warp, tick(order));
    else if (event->kind >= EVENT_COMMIT)
        note_group(order, event);
    else
        note_phase(order, event);
}

static void *watch(Block *block)
{
    Order *order = g_malloc0(sizeof *order + block->grid->warp_count * sizeof *order->warps);
    order->block = block;
    block->order = order;
    order->leader = block->rank ? block->cluster->blocks[0]->order : order;
    order->issuers = g_array_new(FALSE, FALSE, sizeof(Issuer));
    return order;
}

static void free_state(void *data)
{
    Order *order = data;
    forget(order);
    g_clear_pointer(&order->signals, g_hash_table_unref);
    g_array_unref(order->issuers);
    g_free(order);
}

const Checker order_checker = {
    watch, free_state, .on_event = on_event,
    .events = ~(1U << EVENT_END | 1U << EVENT_ARRIVAL | 1U << EVENT_RETURN | 1U << EVENT_EXIT)};
