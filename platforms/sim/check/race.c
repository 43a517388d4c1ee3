/* Races in shared memory, and reads of it before any write. Each cell of an array remembers its
 * last write and two reads, and an access races with one of those unless a barrier, a meeting of
 * lanes or a fence lies between. */
#include "platforms/sim/run/finding.h"

/* An access: from the top, a clock that ticks whenever threads synchronise, the thread's rank, the
 * kind of the access, and its place. A bare clock is later than all that went before its tick. */
typedef uint64_t Stamp;
enum { KIND_SHIFT = 20, RANK_SHIFT = 23, CLOCK_SHIFT = 33 };
#define TICK ((Stamp)1 << CLOCK_SHIFT)
#define RANK_BITS ((Stamp)(MAX_THREADS - 1) << RANK_SHIFT)
#define WARP_BITS ((Stamp)(MAX_THREADS - WARP_SIZE) << RANK_SHIFT)

enum {
    KIND_AGREED = ACCESS_COMPARE + 1, /* a write of the value that was there already */
    WIDEST_CELL_SHIFT = 2,
    MAX_LOGGED_READS = 1024,
    MAX_LOGGED_CELLS = 1 << 16,
};

/* A cell is four bytes of the array until something touches less than that. */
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
    bool has_new_write, has_new_read; /* in its cells, since the last barrier */
    LoggedRead *log;
    unsigned log_length;
} History;

typedef struct {
    Stamp synced_at;                      /* all lanes */
    Stamp heard_of_warp[MAX_WARPS];       /* at a named barrier */
    Stamp heard_at[WARP_SIZE][WARP_SIZE]; /* [a][b]: what b did before this is visible to a */
    Stamp released_at[WARP_SIZE], acquired_at[WARP_SIZE];
} WarpOrder;

typedef struct {
    Block *block;
    Stamp clock, born_at, synced_at;
    History *arrays;
    WarpOrder *warps;
    /* The read that a postponed finding is about. A write may yet show it to be a race. */
    const Region *unwritten_array;
    size_t unwritten_offset;
    Stamp unwritten_read;
} State;

static unsigned rank_of(Stamp stamp)
{
    return (stamp & RANK_BITS) >> RANK_SHIFT;
}

static unsigned kind_of(Stamp stamp)
{
    return stamp % ((Stamp)1 << RANK_SHIFT) >> KIND_SHIFT;
}

static Stamp released_at(const State *state, Stamp by)
{
    return state->warps[rank_of(by) / WARP_SIZE].released_at[rank_of(by) % WARP_SIZE];
}

static bool is_ordered(const State *state, Stamp earlier, Stamp now)
{
    unsigned rank = rank_of(earlier), own_rank = rank_of(now), own_lane = own_rank % WARP_SIZE;
    const WarpOrder *own = &state->warps[own_rank / WARP_SIZE];
    if (rank == own_rank || earlier < own->heard_of_warp[rank / WARP_SIZE])
        return true;
    if (rank / WARP_SIZE == own_rank / WARP_SIZE &&
        earlier < MAX(own->synced_at, own->heard_at[own_lane][rank % WARP_SIZE]))
        return true;
    /* A lock or a flag, without following which one. */
    return earlier < released_at(state, earlier) && earlier < own->acquired_at[own_lane];
}

/* Volatile accesses are how warps signal each other. Within a warp, and with no fence in sight,
 * they count on lanes that run in step, as AMD's do and NVIDIA's need not. */
static bool is_signal(const State *state, Stamp earlier, Stamp now)
{
    return !IS_CUDA || (earlier ^ now) & WARP_BITS ||
           MAX(released_at(state, now), released_at(state, earlier)) >= state->synced_at;
}

static inline bool conflicts(const State *state, Stamp earlier, bool was_write, Stamp now,
                             bool is_write)
{
    if (G_LIKELY(earlier < state->synced_at || !((earlier ^ now) & RANK_BITS)) ||
        is_ordered(state, earlier, now))
        return false;
    unsigned earlier_kind = kind_of(earlier), kind = kind_of(now);
    if (earlier_kind == KIND_AGREED)
        return is_write;
    if (earlier_kind == ACCESS_VOLATILE && kind == ACCESS_VOLATILE)
        return !is_signal(state, earlier, now);
    if (earlier_kind != ACCESS_PLAIN && kind != ACCESS_PLAIN)
        return false;
    return !(earlier_kind == ACCESS_COMPARE && !is_write) &&
           !(kind == ACCESS_COMPARE && !was_write);
}

/* This also drops a postponed finding: the race explains the unwritten read. */
static _Noreturn void report(const State *state, const Access *access, unsigned lane, Stamp earlier,
                             bool was_write)
{
    Run *run = run_of(access->warp);
    run->postponed = NULL;
    const char *place = program_line(run->program, earlier % (1 << KIND_SHIFT), 0);
    finding_report(site_of(access->warp, access->in, lane),
                   "shared-memory race on %s: this %s, and a %s at %s by thread %s, have no "
                   "__syncthreads()%s between them",
                   work_keep(run, region_describe(access->region, (int64_t)access->offsets[lane])),
                   access->is_write ? "write" : "read", was_write ? "write" : "read",
                   place ? place : run->where, finding_thread(state->block, rank_of(earlier)),
                   rank_of(earlier) / WARP_SIZE == access->warp->index ? " or __syncwarp()" : "");
}

/* Keeps two readers from different warps if there are any, for then every writer races with one of
 * them; else the last two threads. */
static inline void note_read(const State *state, Cell *cell, Stamp now)
{
    Stamp first = cell->reads[0];
    int slot = first >= state->synced_at && (first ^ now) & WARP_BITS;
    if (!slot && first >= state->synced_at && (first ^ now) & RANK_BITS &&
        (cell->reads[1] < state->synced_at || !((cell->reads[1] ^ now) & WARP_BITS)))
        cell->reads[1] = first;
    cell->reads[slot] = now;
}

static void replay_log(const State *state, History *array)
{
    for (const LoggedRead *read = array->log; read < array->log + array->log_length; read++) {
        EACH_LANE_IN (lane, read->lanes) {
            Cell *first = &array->cells[read->cells[lane]];
            for (Cell *cell = first; cell < first + (read->bytes >> array->cell_shift); cell++)
                note_read(state, cell, read->stamp + ((Stamp)lane << RANK_SHIFT));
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
}

static void postpone_unwritten(State *state, const Access *access, unsigned lane, Stamp now)
{
    Run *run = run_of(access->warp);
    if (run->postponed || unwritten_is_excused(access))
        return;
    size_t offset = access->offsets[lane];
    run->postponed = finding_text(site_of(access->warp, access->in, lane),
                                  "read of %s in shared memory, which nothing has written",
                                  work_keep(run, region_describe(access->region, (int64_t)offset)));
    state->unwritten_array = access->region;
    state->unwritten_offset = offset;
    state->unwritten_read = now;
}

static bool logs_reads(const History *array)
{
    return !array->has_new_write && array->cell_count <= MAX_LOGGED_CELLS;
}

static void check_read(State *state, History *array, const Access *access, Stamp stamp)
{
    bool is_noted = !logs_reads(array) && access->kind <= ACCESS_VOLATILE;
    array->has_new_read |= is_noted;
    EACH_LANE_IN (lane, access->lanes) {
        Stamp now = stamp + ((Stamp)lane << RANK_SHIFT);
        Cell *first = &array->cells[access->offsets[lane] >> array->cell_shift];
        /* The rest may be a structure's padding, or the unused end of a vector. */
        if (G_UNLIKELY(first->write < state->born_at))
            postpone_unwritten(state, access, lane, now);
        for (Cell *cell = first; is_noted && cell < first + (access->bytes >> array->cell_shift);
             cell++) {
            if (conflicts(state, cell->write, true, now, false))
                report(state, access, lane, cell->write, true);
            note_read(state, cell, now);
        }
    }
}

/* A write that races is harmless if it changes nothing. An earlier lane of the same instruction has
 * not reached memory yet. */
static bool changes_nothing(const Access *access, unsigned lane)
{
    const char *before = access->memory + access->offsets[lane];
    EACH_LANE_IN (other, access->values ? access->lanes & (lane_bit(lane) - 1) : 0) {
        if (access->offsets[other] == access->offsets[lane]) {
            before = access->values + (size_t)other * access->bytes;
            break;
        }
    }
    return access->values &&
           memcmp(before, access->values + (size_t)lane * access->bytes, access->bytes) == 0;
}

/* Returns the stamp for the cell. An asynchronous write was compared with other writes when it
 * began. */
static Stamp judge_write(const State *state, const Access *access, unsigned lane, const Cell *cell,
                         Stamp now)
{
    const Stamp earlier[] = {cell->write, cell->reads[0], cell->reads[1]};
    bool has_agreed = false;
    for (int i = 0; i < 3; i++) {
        if (!conflicts(state, earlier[i], i == 0, now, true))
            continue;
        if (!(i == 0 && access->is_completion) && !changes_nothing(access, lane))
            report(state, access, lane, earlier[i], i == 0);
        has_agreed = access->kind <= ACCESS_VOLATILE;
    }
    return has_agreed ? now + ((Stamp)(KIND_AGREED - access->kind) << KIND_SHIFT) : now;
}

static void explain_unwritten(const State *state, const Access *access, Stamp stamp)
{
    EACH_LANE_IN (lane, access->lanes)
        if (state->unwritten_offset - access->offsets[lane] < access->bytes &&
            !is_ordered(state, state->unwritten_read, stamp + ((Stamp)lane << RANK_SHIFT)))
            report(state, access, lane, state->unwritten_read, false);
}

/* `count` is the number of cells for each lane. */
ALWAYS_INLINE void check_write(State *state, History *array, const Access *access, Stamp stamp,
                               unsigned count)
{
    if (state->unwritten_array == access->region && access->kind <= ACCESS_VOLATILE)
        explain_unwritten(state, access, stamp);
    replay_log(state, array);
    array->has_new_write = true;
    const Stamp synced_at = state->synced_at, born_at = state->born_at;
    const unsigned shift = array->cell_shift;
    const bool has_new_read = array->has_new_read;
    size_t newly_written = 0;
    EACH_LANE_IN (lane, access->lanes) {
        Stamp now = stamp + ((Stamp)lane << RANK_SHIFT);
        Cell *cell = &array->cells[access->offsets[lane] >> shift];
        for (unsigned i = 0; i < count; i++, cell++) {
            newly_written += cell->write < born_at;
            bool is_clear = cell->write < synced_at &&
                            (!has_new_read || MAX(cell->reads[0], cell->reads[1]) < synced_at);
            cell->write = G_LIKELY(is_clear) ? now : judge_write(state, access, lane, cell, now);
        }
    }
    array->written_count += newly_written;
}

VECTORISED static void on_shared(void *data, const Access *access)
{
    State *state = data;
    History *array = &state->arrays[access->region - state->block->grid->shared_arrays];
    while (
        G_UNLIKELY((access->alignment | access->region->address) & ((1U << array->cell_shift) - 1)))
        split_cells(state, array);
    uint32_t place = access->in->place;
    Stamp stamp = state->clock | (Stamp)access->warp->index * WARP_SIZE << RANK_SHIFT |
                  (Stamp)access->kind << KIND_SHIFT | (place >> KIND_SHIFT ? 0 : place);
    if (access->is_write) {
        unsigned count = access->bytes >> array->cell_shift;
        if (count == 1)
            check_write(state, array, access, stamp, 1);
        else
            check_write(state, array, access, stamp, count);
        return;
    }
    if (!logs_reads(array) || array->written_count < array->cell_count)
        check_read(state, array, access, stamp);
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

static void meet(WarpOrder *warp, Lanes lanes, Stamp now)
{
    Stamp heard_at[WARP_SIZE] = {0};
    EACH_LANE_IN (lane, lanes)
        EACH_LANE (other)
            heard_at[other] = MAX(heard_at[other], warp->heard_at[lane][other]);
    EACH_LANE_IN (lane, lanes)
        heard_at[lane] = now;
    EACH_LANE_IN (lane, lanes)
        memcpy(warp->heard_at[lane], heard_at, sizeof heard_at);
}

/* The clock would run out after some minutes of one launch, so it starts again at a barrier. */
static void rewind_clock(State *state)
{
    const Grid *grid = state->block->grid;
    for (History *array = state->arrays; array < state->arrays + grid->shared_count; array++)
        for (Cell *cell = array->cells; cell < array->cells + array->cell_count; cell++)
            *cell = (Cell){cell->write >= state->born_at ? TICK : 0};
    memset(state->warps, 0, grid->warp_count * sizeof *state->warps);
    state->clock = state->born_at = TICK;
}

static void synchronise_block(State *state, bool is_new)
{
    if (state->clock >> 63)
        rewind_clock(state);
    state->synced_at = state->clock += TICK;
    state->born_at = is_new ? state->clock : state->born_at;
    for (unsigned i = 0; i < state->block->grid->shared_count; i++) {
        History *array = &state->arrays[i];
        array->has_new_write = array->has_new_read = false;
        array->log_length = 0;
        array->written_count = is_new ? 0 : array->written_count;
    }
}

/* A warp that only arrives hears nothing. One that has run on since is taken to arrive now. */
static void synchronise_warps(State *state, uint32_t arrived, uint32_t released)
{
    Stamp heard[MAX_WARPS] = {0}, now = state->clock += TICK;
    unsigned count = state->block->grid->warp_count;
    for (unsigned i = 0; i < count; i++)
        for (unsigned other = 0; arrived >> i & 1 && other < count; other++)
            heard[other] =
                MAX(heard[other], other == i ? now : state->warps[i].heard_of_warp[other]);
    for (unsigned i = 0; i < count; i++)
        if (released >> i & 1)
            memcpy(state->warps[i].heard_of_warp, heard, sizeof heard);
}

static void on_event(void *data, const Event *event)
{
    State *state = data;
    WarpOrder *warp = state->warps;
    if (event->kind != EVENT_START && event->kind != EVENT_BARRIER)
        warp += event->warp->index;
    if (event->kind == EVENT_START) {
        synchronise_block(state, true);
    } else if (event->kind == EVENT_BARRIER) {
        finding_flush(state->block->grid);
        if (event->released == state->block->live_warps)
            synchronise_block(state, false);
        else
            synchronise_warps(state, event->arrived, event->released);
    } else if (event->kind == EVENT_MEETING && event->lanes == event->warp->alive) {
        warp->synced_at = state->clock += TICK;
    } else if (event->kind == EVENT_MEETING) {
        meet(warp, event->lanes, state->clock += TICK);
    } else if (event->kind == EVENT_RELEASE || event->kind == EVENT_ACQUIRE) {
        state->clock += TICK;
        EACH_LANE_IN (lane, event->lanes)
            (event->kind == EVENT_RELEASE ? warp->released_at : warp->acquired_at)[lane] =
                state->clock;
    }
}

static void *watch(Block *block)
{
    const Grid *grid = block->grid;
    if (!grid->shared_count)
        return NULL;
    State state = {block, .arrays = g_new0(History, grid->shared_count),
                   .warps = g_new0(WarpOrder, grid->warp_count)};
    for (unsigned i = 0; i < grid->shared_count; i++) {
        size_t count =
            (grid->shared_arrays[i].bytes + (1 << WIDEST_CELL_SHIFT) - 1) >> WIDEST_CELL_SHIFT;
        state.arrays[i] = (History){g_new0(Cell, count), WIDEST_CELL_SHIFT, count,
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
    g_free(state->warps);
    g_free(state);
}

const Checker race_checker = {watch, free_state, .on_shared = on_shared, .on_event = on_event};
