/* Races in shared memory, reads of it before any write, and uses of it that outlast its block. Each
 * cell of an array remembers its last write and two other accesses, and a new access races with one
 * of those unless check/order.h says that it is ordered. */
#include "platforms/sim/check/race.h"

enum { WIDEST_CELL_SHIFT = 2, MAX_LOGGED_READS = 1024, MAX_LOGGED_CELLS = 1 << 16 };

/* In a stamp here, the member is 0 for the block that owns the memory: it is the two ranks' xor. So
 * only the owner's synchronous accesses ever seem older than its last barrier. */
#define AGENT_BITS (ASYNC_BIT | MEMBER_BITS | WARP_BITS)
#define LANE_STAMP_BITS (RANK_BITS & ~WARP_BITS)

/* A cell is four bytes of the array until something touches less than that. Atomics count among
 * the reads, so that the cell still knows the write that gave it its first value. */
typedef struct {
    Stamp write, reads[2];
} Cell;

/* Most reads lie between two barriers with no write to their array. They cannot race, unless a
 * write does follow, so they are only logged, and reach the cells if that happens. */
typedef struct {
    uint16_t cells[WARP_SIZE];
    Stamp stamp; /* of lane 0 */
    Lanes lanes;
    unsigned bytes;
} LoggedRead;

typedef struct {
    Cell *cells;
    unsigned cell_shift;
    size_t cell_count, written_count;
    bool has_new_write, has_new_read, has_new_atomic; /* in its cells, since the last barrier */
    size_t copying_count;                             /* cells that a cp.async is yet to fill */
    bool has_outsiders; /* accesses that the block's barriers do not order, other than those */
    LoggedRead *log;
    unsigned log_length;
} History;

/* The newest access by something that may go on after the block has ended. */
typedef struct {
    Stamp stamp;
    bool is_write;
} Outsider;

typedef struct {
    Block *block;
    Stamp born_at, synced_at;
    History *arrays;
    GArray *outsiders;
    /* The read that a postponed finding is about. A write may yet show it to be a race. */
    const Region *unwritten_array;
    size_t unwritten_offset;
    Stamp unwritten_read;
    /* By warp, as stamps of lane 0: its last volatile write to memory that had no value yet, and
     * its last strong read. */
    Stamp first_writes[MAX_WARPS], strong_reads[MAX_WARPS];
} State;

static const Block *block_of(const State *state, Stamp stamp)
{
    return state->block->cluster->blocks[stamp_member(stamp) ^ state->block->rank];
}

static bool is_ordered(const State *state, Stamp earlier, const Warp *warp, unsigned lane)
{
    return order_precedes(block_of(state, earlier)->serial, earlier & ~MEMBER_BITS, warp, lane);
}

/* Volatile accesses are how warps signal each other. Within a warp, and with no fence in sight,
 * they count on lanes that run in step, as AMD's do and NVIDIA's need not. */
static bool counts_on_lockstep(const State *state, Stamp earlier, const Access *access)
{
    const Warp *warp = access->warp;
    return IS_CUDA && stamp_kind(earlier) == ACCESS_VOLATILE && access->kind == ACCESS_VOLATILE &&
           block_of(state, earlier) == warp->block &&
           stamp_rank(earlier) / WARP_SIZE == warp->index &&
           warp->block->order->warps[warp->index].fenced_at < warp->block->order->synced_at;
}

/* A volatile write may meet a read by another warp, but not if it gives the memory its first value,
 * since the read could then come first. A warp that has read something else may have seen a flag.
 */
static bool may_read_unwritten(const State *state, Stamp write, const Access *access)
{
    unsigned writer = stamp_rank(write) / WARP_SIZE, reader = access->warp->index;
    return !access->is_write && access->warp->block == state->block && writer != reader &&
           state->first_writes[writer] == (write & ~LANE_STAMP_BITS) &&
           state->strong_reads[reader] < state->synced_at;
}

static bool conflicts(const State *state, Stamp earlier, bool was_write, const Access *access,
                      unsigned lane)
{
    if (earlier < state->born_at ||
        is_ordered(state, earlier, access->warp, access_thread(access, lane)))
        return false;
    return counts_on_lockstep(state, earlier, access) ||
           may_read_unwritten(state, earlier, access) ||
           !race_is_allowed(stamp_kind(earlier), was_write, access->kind, access->is_write,
                            block_of(state, earlier) == access->warp->block);
}

/* Of an access among a cell's reads. */
static bool is_update(Stamp stamp)
{
    return stamp_kind(stamp) > ACCESS_VOLATILE && stamp_kind(stamp) < ACCESS_COPYING;
}

static RaceSide describe(const State *state, Stamp stamp, bool is_write, const Warp *reporter,
                         Distance *distance)
{
    const Block *block = block_of(state, stamp);
    const Grid *grid = block->grid;
    unsigned rank = stamp_rank(stamp);
    if (stamp_kind(stamp) == ACCESS_SIGNALLED) {
        Issuer issuer = g_array_index(block->order->issuers, Issuer, rank);
        block = block->cluster->blocks[issuer.member];
        rank = issuer.rank;
    }
    *distance = block != reporter->block              ? SAME_CLUSTER
                : rank / WARP_SIZE != reporter->index ? SAME_BLOCK
                                                      : SAME_WARP;
    RaceSide side = race_side(grid->run, stamp, is_write);
    side.who = finding_who(grid, rank, block == reporter->block ? NULL : &block->index);
    return side;
}

/* `missing` may be NULL, for the barrier or wait that suits the two sides. */
static _Noreturn void report(const State *state, const Access *access, unsigned lane, Stamp earlier,
                             bool was_write, const char *missing)
{
    Distance distance = 0;
    RaceSide side = describe(state, earlier, was_write, access->warp, &distance);
    race_report(access, lane, &side, missing ? missing : race_remedy(access, &side, distance));
}

/* Keeps two readers from different warps if there are any, for then every writer races with one of
 * them; else the last two threads. */
static inline void note_read(Stamp synced_at, Cell *cell, Stamp now)
{
    Stamp first = cell->reads[0];
    if (!((first ^ now) & (AGENT_BITS | RANK_BITS))) {
        cell->reads[0] = now;
        return;
    }
    int slot = first >= synced_at && (first ^ now) & AGENT_BITS;
    if (!slot && first >= synced_at && (first ^ now) & RANK_BITS &&
        (cell->reads[1] < synced_at || !((cell->reads[1] ^ now) & AGENT_BITS)))
        cell->reads[1] = first;
    cell->reads[slot] = now;
}

static void replay_log(const State *state, History *array)
{
    for (const LoggedRead *read = array->log; read < array->log + array->log_length; read++) {
        EACH_LANE_IN (lane, read->lanes) {
            Cell *first = &array->cells[read->cells[lane]];
            for (Cell *cell = first; cell < first + (read->bytes >> array->cell_shift); cell++)
                note_read(state->synced_at, cell, read->stamp + ((Stamp)lane << RANK_SHIFT));
        }
    }
    array->has_new_read |= array->log_length > 0;
    array->log_length = 0;
}

/* Halves the cells. Accesses are aligned, so one as small as a cell covers whole ones. */
static void split_cells(const State *state, History *array)
{
    replay_log(state, array);
    array->cells = g_renew(Cell, array->cells, 2 * array->cell_count);
    for (size_t i = 2 * array->cell_count; i-- > 0;)
        array->cells[i] = array->cells[i / 2];
    array->cell_shift--;
    array->cell_count *= 2;
    array->written_count *= 2;
    array->copying_count *= 2;
}

static void postpone_unwritten(State *state, const Access *access, unsigned lane, Stamp now)
{
    Run *run = run_of(access->warp);
    if (run->postponed || unwritten_is_excused(access))
        return;
    size_t offset = access->offsets[lane];
    run->postponed = finding_text(site_of(access->warp, access->in, lane),
                                  "read of %s in shared memory%s, which nothing has written",
                                  work_keep(run, region_describe(access->region, (int64_t)offset)),
                                  finding_owner(access));
    state->unwritten_array = access->region;
    state->unwritten_offset = offset;
    state->unwritten_read = now;
}

static bool logs_reads(const History *array)
{
    return !array->has_new_write && array->cell_count <= MAX_LOGGED_CELLS;
}

/* CUTLASS gives what a cp.async has written to wgmma with no proxy fence, so that is accepted. */
static void check_proxy(const State *state, const Access *access, unsigned lane, Stamp write)
{
    const Warp *warp = access->warp;
    const VectorClock *proxied = warp->block->order->warps[warp->index].knowledge.clocks[PROXIED];
    if (write >= state->born_at && !(write & ASYNC_BIT) && stamp_kind(write) != ACCESS_COPIED &&
        !order_includes(proxied, block_of(state, write)->serial, write & ~MEMBER_BITS))
        report(state, access, lane, write, true, "fence.proxy.async");
}

/* Writes with equal keys are all ordered before an asynchronous read, or none is. Before the last
 * barrier it does not matter which lane of a warp wrote. */
static Stamp key_of_write(Stamp synced_at, Stamp write)
{
    return write < synced_at ? write & ~LANE_STAMP_BITS : write;
}

/* Returns the write's key if other cells with that key need no check either, and else 0. */
static Stamp judge_read(const State *state, const History *array, const Access *access,
                        unsigned lane, const Cell *cell)
{
    for (int i = 0; array->has_new_atomic && i < 2; i++)
        if (is_update(cell->reads[i]) && conflicts(state, cell->reads[i], true, access, lane))
            report(state, access, lane, cell->reads[i], true, NULL);
    if (conflicts(state, cell->write, true, access, lane))
        report(state, access, lane, cell->write, true, NULL);
    if (access->kind > ACCESS_COPYING)
        check_proxy(state, access, lane, cell->write);
    bool is_alike = cell->write & ASYNC_BIT || access->kind > ACCESS_COPYING;
    return is_alike ? key_of_write(state->synced_at, cell->write) : 0;
}

/* The stamps of a synchronous access differ by this from lane to lane. */
static Stamp lane_step(const Access *access)
{
    return access->kind > ACCESS_COPYING ? 0 : (Stamp)1 << RANK_SHIFT;
}

/* Writes from before this need no check. */
static Stamp settled_at(const State *state, const Access *access)
{
    return access->warp->block == state->block ? state->synced_at : state->born_at;
}

static void check_read(State *state, History *array, const Access *access, Stamp stamp)
{
    AccessKind kind = access->kind;
    bool is_noted = !logs_reads(array) && (kind <= ACCESS_VOLATILE || kind > ACCESS_COPYING);
    bool is_checked = !logs_reads(array) || array->copying_count;
    const Stamp settled = kind > ACCESS_COPYING ? state->born_at : settled_at(state, access);
    const Stamp synced_at = state->synced_at, step = lane_step(access);
    const unsigned shift = array->cell_shift, count = is_checked ? access->bytes >> shift : 0;
    const bool has_new_atomic = array->has_new_atomic;
    array->has_new_read |= is_noted;
    Stamp cleared = 0;
    EACH_LANE_IN (lane, access->lanes) {
        Stamp now = stamp + lane * step;
        Cell *first = &array->cells[access->offsets[lane] >> shift];
        /* The rest may be a structure's padding, or the unused end of a vector. */
        if (G_UNLIKELY(first->write < state->born_at))
            postpone_unwritten(state, access, lane, now);
        for (Cell *cell = first; cell < first + count; cell++) {
            if (G_UNLIKELY(
                    (cell->write >= settled && key_of_write(synced_at, cell->write) != cleared) ||
                    (has_new_atomic && (is_update(cell->reads[0]) || is_update(cell->reads[1])))))
                cleared = judge_read(state, array, access, lane, cell);
            if (is_noted)
                note_read(synced_at, cell, now);
        }
    }
}

/* Returns the stamp for the cell. A cp.async was compared with other writes when it began. */
static Stamp judge_write(const State *state, const Access *access, unsigned lane, const Cell *cell,
                         Stamp now)
{
    const Stamp earlier[] = {cell->write, cell->reads[0], cell->reads[1]};
    bool has_agreed = false;
    for (int i = 0; i < 3; i++) {
        bool was_write = i == 0 || is_update(earlier[i]);
        if (!conflicts(state, earlier[i], was_write, access, lane))
            continue;
        bool is_end_of_copy = i == 0 && access->kind == ACCESS_COPIED;
        if (!is_end_of_copy && !race_changes_nothing(access, lane))
            report(state, access, lane, earlier[i], was_write, NULL);
        has_agreed |= !is_end_of_copy && access->kind <= ACCESS_VOLATILE;
    }
    return has_agreed ? stamp_with_kind(now, ACCESS_AGREED) : now;
}

static void explain_unwritten(const State *state, const Access *access)
{
    EACH_LANE_IN (lane, access->lanes)
        if (state->unwritten_offset - access->offsets[lane] < access->bytes &&
            !is_ordered(state, state->unwritten_read, access->warp, access_thread(access, lane)))
            report(state, access, lane, state->unwritten_read, false, NULL);
}

/* For a cell that has something new in it, or an access that is not plain. */
static void write_cell(const State *state, History *array, const Access *access, unsigned lane,
                       Cell *cell, Stamp now)
{
    Stamp stamp = judge_write(state, access, lane, cell, now);
    if (is_update(now) && cell->write >= state->born_at) {
        array->has_new_read = array->has_new_atomic = true;
        note_read(state->synced_at, cell, now);
        return;
    }
    array->copying_count -= stamp_kind(cell->write) == ACCESS_COPYING;
    array->copying_count += access->kind == ACCESS_COPYING;
    cell->write = stamp;
    if (stamp == now && !access_is_strong(access->kind))
        cell->reads[0] = cell->reads[1] = 0;
}

/* `count` is the number of cells for each lane. */
ALWAYS_INLINE void check_write(State *state, History *array, const Access *access, Stamp stamp,
                               unsigned count)
{
    if (state->unwritten_array == access->region && !is_update(stamp))
        explain_unwritten(state, access);
    replay_log(state, array);
    array->has_new_write = true;
    const Stamp settled = is_update(stamp) ? 0 : settled_at(state, access);
    const Stamp born_at = state->born_at, step = lane_step(access);
    const unsigned shift = array->cell_shift;
    const bool has_new_read = array->has_new_read;
    size_t newly_written = 0, clear_count = 0;
    EACH_LANE_IN (lane, access->lanes) {
        Stamp now = stamp + lane * step;
        Cell *cell = &array->cells[access->offsets[lane] >> shift];
        for (unsigned i = 0; i < count; i++, cell++) {
            newly_written += cell->write < born_at;
            if (G_LIKELY(cell->write < settled &&
                         (!has_new_read || MAX(cell->reads[0], cell->reads[1]) < settled))) {
                cell->write = now;
                clear_count++;
            } else {
                write_cell(state, array, access, lane, cell, now);
            }
        }
    }
    array->written_count += newly_written;
    if (G_UNLIKELY(access->kind == ACCESS_VOLATILE)) {
        Stamp *first = &state->first_writes[access->warp->index];
        if (newly_written == (size_t)count * __builtin_popcountll(access->lanes))
            *first = stamp;
        else if (*first == stamp)
            *first = 0;
    }
    array->copying_count += access->kind == ACCESS_COPYING ? clear_count : 0;
}

/* A wait for an mbarrier is left out: it is never one in another block, and so the read is that of
 * a copy, which is noted in its own right. */
static void note_outsider(State *state, History *array, const Access *access, Stamp stamp)
{
    if (!array->has_outsiders)
        replay_log(state, array);
    array->has_outsiders = array->has_new_write = true;
    if (!(stamp & (ASYNC_BIT | MEMBER_BITS)) || access->kind == ACCESS_COPYING ||
        (access->kind == ACCESS_MBARRIER && !access->is_write))
        return;
    Stamp same = access->kind == ACCESS_SIGNALLED ? AGENT_BITS | RANK_BITS : AGENT_BITS;
    GArray *all = state->outsiders;
    guint i = 0;
    for (; i < all->len; i++) {
        Stamp known = g_array_index(all, Outsider, i).stamp;
        if (!((known ^ stamp) & same) &&
            (!(stamp & ASYNC_BIT) || stamp_kind(known) == access->kind))
            break;
    }
    g_array_set_size(all, MAX(all->len, i + 1));
    g_array_index(all, Outsider, i) =
        (Outsider){stamp + lowest_lane(access->lanes) * lane_step(access), access->is_write};
}

static void check_owner(const Access *access)
{
    Site site =
        site_of(access->warp, access->in, access_thread(access, lowest_lane(access->lanes)));
    const char *element =
        work_keep(run_of(site.warp),
                  region_describe(access->region, access->offsets[lowest_lane(access->lanes)]));
    if (!access->warp->block->has_met_cluster)
        finding_report(site,
                       "access to %s%s, which may not have started: a cluster barrier must come "
                       "first",
                       element, finding_owner(access));
    finding_report(site,
                   "access to %s%s, which has ended: it must wait for the others at a cluster "
                   "barrier first",
                   element, finding_owner(access));
}

VECTORISED static void on_shared(void *data, const Access *access)
{
    State *state = data;
    const Block *block = state->block, *own = access->warp->block;
    if (G_UNLIKELY(access->kind == ACCESS_WGMMA) && access->is_repeat)
        return;
    History *array = &state->arrays[access->region - block->grid->shared_arrays];
    while (
        G_UNLIKELY((access->alignment | access->region->address) & ((1U << array->cell_shift) - 1)))
        split_cells(state, array);
    Stamp stamp = order_stamp(access);
    if (G_UNLIKELY(access->kind > ACCESS_COPYING || block->cluster->size > 1)) {
        if (own != block && (!block->live_warps || !own->has_met_cluster))
            check_owner(access);
        const Block *agent = access->kind == ACCESS_SIGNALLED ? access->mbarrier.owner : own;
        stamp |= (Stamp)(agent->rank ^ block->rank) << MEMBER_SHIFT;
        note_outsider(state, array, access, stamp);
    }
    unsigned count = access->bytes >> array->cell_shift;
    if (access->is_write && count == 1)
        check_write(state, array, access, stamp, 1);
    else if (access->is_write)
        check_write(state, array, access, stamp, count);
    else if (!logs_reads(array) || array->written_count < array->cell_count || array->copying_count)
        check_read(state, array, access, stamp);
    if (G_UNLIKELY(access_is_strong(access->kind))) {
        order_note_strong(access);
        if (own == block && !access->is_write)
            state->strong_reads[access->warp->index] = stamp;
    }
    if (!logs_reads(array) || access->kind > ACCESS_VOLATILE)
        return;
    if (array->log_length == MAX_LOGGED_READS)
        replay_log(state, array);
    LoggedRead *read = &array->log[array->log_length++];
    const unsigned shift = array->cell_shift;
    EACH_LANE_AT_ONCE (lane)
        read->cells[lane] = (uint16_t)(access->offsets[lane] >> shift);
    read->stamp = stamp;
    read->lanes = access->lanes;
    read->bytes = access->bytes;
}

/* A device gives the memory to another block as soon as this one has ended. */
static void check_end(const State *state, const Event *event)
{
    const Block *block = state->block;
    Run *run = block->grid->run;
    for (guint i = 0; i < state->outsiders->len; i++) {
        Outsider last = g_array_index(state->outsiders, Outsider, i);
        bool is_over = false;
        for (unsigned k = 0; !is_over && k < block->grid->warp_count; k++)
            is_over = is_ordered(state, last.stamp, &block->warps[k], 0);
        if (is_over)
            continue;
        Distance distance = 0;
        RaceSide side = describe(state, last.stamp, last.is_write, event->warp, &distance);
        const char *missing = race_remedy(&(Access){event->warp}, &side,
                                          last.stamp & ASYNC_BIT ? SAME_WARP : distance);
        finding_report(site_of(event->warp, event->in, lowest_lane(event->lanes)),
                       "the block ends while its shared memory is in use: %s has no %s after it",
                       race_describe(run, &side), missing);
    }
}

static void start(State *state)
{
    Stamp now = state->block->order->born_at;
    for (unsigned i = 0; i < state->block->grid->shared_count; i++) {
        History *array = &state->arrays[i];
        if (array->has_outsiders || array->copying_count || now < state->born_at)
            memset(array->cells, 0, array->cell_count * sizeof *array->cells);
        array->has_outsiders = false;
        array->written_count = array->copying_count = 0;
    }
    if (now < state->born_at) {
        memset(state->first_writes, 0, sizeof state->first_writes);
        memset(state->strong_reads, 0, sizeof state->strong_reads);
    }
    state->born_at = now;
    state->outsiders->len = 0;
}

static void on_event(void *data, const Event *event)
{
    State *state = data;
    if (event->kind == EVENT_END) {
        check_end(state, event);
        return;
    }
    if (event->kind == EVENT_START)
        start(state);
    else
        finding_flush(state->block->grid);
    if (event->kind == EVENT_BARRIER && event->warps != state->block->live_warps)
        return;
    state->synced_at = state->block->order->synced_at;
    for (unsigned i = 0; i < state->block->grid->shared_count; i++) {
        History *array = &state->arrays[i];
        if (!array->has_outsiders)
            array->has_new_write = array->has_new_read = array->has_new_atomic = false;
        array->log_length = 0;
    }
}

static void *watch(Block *block)
{
    const Grid *grid = block->grid;
    if (!grid->shared_count)
        return NULL;
    State state = {block, .arrays = g_new0(History, grid->shared_count),
                   .outsiders = g_array_new(FALSE, FALSE, sizeof(Outsider))};
    for (unsigned i = 0; i < grid->shared_count; i++) {
        size_t count =
            (grid->shared_arrays[i].bytes + (1 << WIDEST_CELL_SHIFT) - 1) >> WIDEST_CELL_SHIFT;
        state.arrays[i] = (History){g_new0(Cell, count + 1), WIDEST_CELL_SHIFT, count,
                                    .log = g_new(LoggedRead, MAX_LOGGED_READS)};
    }
    return g_memdup2(&state, sizeof state);
}

static void free_state(void *data)
{
    State *state = data;
    for (unsigned i = 0; i < state->block->grid->shared_count; i++) {
        g_free(state->arrays[i].cells);
        g_free(state->arrays[i].log);
    }
    g_free(state->arrays);
    g_array_unref(state->outsiders);
    g_free(state);
}

const Checker shared_race_checker = {
    watch, free_state, .on_shared = on_shared, .on_event = on_event,
    .events = 1U << EVENT_START | 1U << EVENT_BARRIER | 1U << EVENT_END};
