#include "platforms/sim/check/global_race.h"

#include "platforms/sim/check/marks.h"
#include "platforms/sim/check/race.h"

enum {
    /* Past their allowance, records may take this much for each byte that has been touched. Then
     * all are dropped. */
    RECORD_BYTES_PER_BYTE = 1,
    MAX_RECORDS = (1 << (32 - RECORD_SHIFT)) - (1 << 16),
    CACHED_RECORDS = 16,
};

/* What the threads of a block did at one place and time, or what an operation did by itself. */
typedef struct {
    Stamp stamp; /* with no rank, unless it is asynchronous */
    uint32_t serial;
    uint32_t operation : 31, is_write : 1;
} Record;

/* The records that marks stand for. There is one for a work. */
typedef struct Ledger {
    Run *run;
    Record *records; /* the first is not used */
    uint32_t count, room;
    GArray *first_marks; /* of each operation */
    guint operation;
    Bounds bounds;
    uint64_t serial;             /* of that block */
    Mark cached[CACHED_RECORDS]; /* by place */
    ShadowSize size;
} Ledger;

/* One access, as it goes through its cells. */
typedef struct {
    Ledger *ledger;
    const Access *access; /* NULL unless a kernel makes it */
    Region *region;
    AccessKind kind;
    bool is_write, changes_nothing, is_hosts;
    Mark mark;        /* of lane 0; 0 if it is not to be remembered */
    uint32_t cleared; /* a warp's part of a record, which is known not to race with any lane */
} Visit;

static Mark next_mark(const Ledger *ledger)
{
    return ledger->count << RECORD_SHIFT;
}

static void drop_shadows(void)
{
    for (guint i = 0; i < region_list()->len; i++)
        shadow_clear(region_list()->pdata[i]);
}

static void forget(Ledger *ledger)
{
    drop_shadows();
    ledger->count = 1;
    ledger->size = (ShadowSize){0};
    ledger->bounds.floor = ledger->bounds.start = ledger->bounds.turn = next_mark(ledger);
    memset(ledger->cached, 0, sizeof ledger->cached);
    for (guint i = ledger->run->streams->settled; i < ledger->first_marks->len; i++)
        g_array_index(ledger->first_marks, Mark, i) = ledger->bounds.floor;
}

static size_t record_limit(const Ledger *ledger)
{
    size_t bytes = MAX(ALLOWANCE_BYTES, RECORD_BYTES_PER_BYTE * ledger->size.covered_bytes);
    return MIN(bytes / sizeof(Record), MAX_RECORDS);
}

static Mark add_record(Ledger *ledger, Stamp stamp, uint64_t serial, bool is_write)
{
    if (G_UNLIKELY(ledger->count >= ledger->room))
        ledger->records = g_renew(Record, ledger->records, ledger->room = 2 * ledger->count);
    ledger->records[ledger->count] = (Record){stamp, serial, ledger->operation, is_write};
    return ledger->count++ << RECORD_SHIFT;
}

/* A loop, or the next warp, makes the same record again and again. */
ALWAYS_INLINE Mark find_record(Ledger *ledger, Stamp stamp, uint64_t serial, bool is_write)
{
    Mark *cached = &ledger->cached[(stamp_place(stamp) * 2 + is_write) % CACHED_RECORDS];
    if (*cached >= ledger->bounds.turn) {
        const Record *known = &ledger->records[*cached >> RECORD_SHIFT];
        if (known->stamp == stamp && known->serial == serial)
            return *cached;
    }
    return *cached = add_record(ledger, stamp, serial, is_write);
}

static Mark first_mark(const Ledger *ledger, guint operation)
{
    return g_array_index(ledger->first_marks, Mark, operation);
}

void global_race_begin(Run *run, Operation operation)
{
    if (!run->program->has_checks)
        return;
    if (!run->ledger)
        run->ledger = g_memdup2(
            &(Ledger){run, .count = 1, .first_marks = g_array_new(FALSE, FALSE, sizeof(Mark))},
            sizeof(Ledger));
    Ledger *ledger = run->ledger;
    /* On an idle device nothing is lost by forgetting, which may save doing it during a kernel. */
    bool is_idle = run->streams->settled == ledger->first_marks->len;
    if (ledger->count > record_limit(ledger) / (is_idle ? 2 : 1))
        forget(ledger);
    streams_begin(run->streams, operation);
    ledger->operation = ledger->first_marks->len;
    ledger->bounds.start = ledger->bounds.turn = next_mark(ledger);
    g_array_append_val(ledger->first_marks, ledger->bounds.start);
    ledger->bounds.floor = first_mark(ledger, run->streams->ordered);
}

void global_race_end(Run *run)
{
    g_autofree Ledger *ledger = g_steal_pointer(&run->ledger);
    if (!ledger)
        return;
    drop_shadows();
    g_free(ledger->records);
    g_array_unref(ledger->first_marks);
}

/* Reports */

static Stamp stamp_of(const Record *record, Mark mark)
{
    return record->stamp +
           (record->stamp & ASYNC_BIT ? 0 : (Stamp)(mark % MAX_THREADS) << RANK_SHIFT);
}

static RaceSide describe_operation(Run *run, guint number, RaceSide side)
{
    const Operation *operation = streams_at(run->streams, number);
    g_autofree char *stream = streams_name(operation->stream);
    char *found = operation->caller ? program_host_place(run->program, operation->caller) : NULL;
    const char *place = found ? work_keep(run, found) : run->where;
    if (!operation->is_kernel)
        side.place = place;
    side.who =
        work_keep(run, operation->is_kernel ? g_strdup_printf("kernel %s, launched on %s at %s",
                                                              operation->name, stream, place)
                                            : g_strdup_printf("%s on %s", operation->name, stream));
    return side;
}

static _Noreturn void report_in_kernel(const Visit *visit, Mark mark, unsigned lane)
{
    const Record *record = &visit->ledger->records[mark >> RECORD_SHIFT];
    const Warp *warp = visit->access->warp;
    const GridLaunch *launch = &warp->block->grid->launch;
    Run *run = visit->ledger->run;
    unsigned rank = stamp_rank(stamp_of(record, mark));
    RaceSide side = race_side(run, record->stamp, record->is_write);
    Distance distance = mark < visit->ledger->bounds.start      ? SAME_DEVICE
                        : record->serial != warp->block->serial ? SAME_GRID
                        : rank / WARP_SIZE != warp->index       ? SAME_BLOCK
                                                                : SAME_WARP;
    CordonSimIndex block = grid_block_index(launch, record->serial);
    if (distance == SAME_DEVICE)
        side = describe_operation(run, record->operation, side);
    else if (side.kind == ACCESS_SIGNALLED)
        side.who = work_keep(run, g_strdup_printf("block (%u, %u, %u)", block.x, block.y, block.z));
    else
        side.who = finding_who(warp->block->grid, rank, distance == SAME_GRID ? &block : NULL);
    race_report(visit->access, lane, &side, race_remedy(visit->access, &side, distance));
}

static void report_on_host(const Visit *visit, const Record *record, size_t offset)
{
    Run *run = visit->ledger->run;
    if (run->has_stopped)
        return;
    RaceSide earlier =
        describe_operation(run, record->operation, race_side(run, record->stamp, record->is_write));
    RaceSide later = {ACCESS_PLAIN, visit->is_write, work_host_place(run), .who = "the host"};
    if (!visit->is_hosts)
        later = describe_operation(run, visit->ledger->operation, later);
    const char *element = work_keep(run, region_describe(visit->region, (int64_t)offset));
    const char *missing = visit->is_hosts ? "wait for that stream, an event or the device"
                                          : race_remedy(NULL, &earlier, SAME_DEVICE);
    race_draw(run, element, &earlier, &later, missing);
    work_stop_host(run, OUTCOME_FAULT,
                   "global-memory race on %s: this %s by %s, and %s, have no %s between them",
                   element, visit->is_write ? "write" : "read", later.who,
                   race_describe(run, &earlier), missing);
}

/* Checks */

typedef enum { NO_RACE, AGREEMENT, RACE } Judgement;

static bool is_ordered(Visit *visit, Mark mark, unsigned lane)
{
    const Ledger *ledger = visit->ledger;
    const Record *record = &ledger->records[mark >> RECORD_SHIFT];
    const Streams *streams = ledger->run->streams;
    if (mark < ledger->bounds.start || visit->is_hosts)
        return streams_precedes(streams, record->operation,
                                visit->is_hosts ? streams->host : streams->newest);
    const Access *access = visit->access;
    Stamp stamp = stamp_of(record, mark);
    return !access ||
           order_precedes(record->serial, stamp, access->warp, access_thread(access, lane)) ||
           (!record->is_write && order_has_loaded(record->serial, stamp, access->warp));
}

/* A strong write that a strong read has seen is ordered before the reader, fence or no fence. Who
 * the readers were is not kept, so the write is dropped. */
static Judgement judge(Visit *visit, Mark *mark, unsigned lane)
{
    const Ledger *ledger = visit->ledger;
    const Access *access = visit->access;
    const Record *record = &ledger->records[*mark >> RECORD_SHIFT];
    AccessKind kind = stamp_kind(record->stamp);
    bool is_same_block =
        access && *mark >= ledger->bounds.start && record->serial == access->warp->block->serial;
    if (race_is_allowed(kind, record->is_write, visit->kind, visit->is_write, is_same_block)) {
        if (record->is_write && access_is_strong(kind) && access_is_strong(visit->kind) &&
            order_observes(access) && !(kind >= ACCESS_COPYING))
            *mark = 0;
        else
            visit->cleared = *mark / WARP_SIZE;
        return NO_RACE;
    }
    if (is_ordered(visit, *mark, lane)) {
        if (!is_same_block ||
            stamp_rank(stamp_of(record, *mark)) / WARP_SIZE != access->warp->index)
            visit->cleared = *mark / WARP_SIZE;
        return NO_RACE;
    }
    if (visit->is_hosts && visit->changes_nothing) {
        Streams *streams = ledger->run->streams;
        streams_finish_stream(streams, streams_at(streams, record->operation)->stream);
        return NO_RACE;
    }
    bool is_harmless = access ? race_changes_nothing(access, lane) : visit->changes_nothing;
    return visit->is_write && is_harmless ? AGREEMENT : RACE;
}

/* Checks one cell and marks it. A row that is not plainly right is left as it was, for its lanes to
 * be checked singly, and the result is then false. */
static bool visit_cell(Visit *visit, ShadowPage *page, size_t offset, unsigned lane, bool is_row)
{
    Ledger *ledger = visit->ledger;
    size_t cell = offset % PAGE_BYTES >> page->cell_shift;
    Mark mark = visit->mark + lane;
    for (Plane plane = 0; plane < (visit->is_write || page->has_updates ? PLANE_COUNT : 1);
         plane++) {
        Mark *earlier = page->planes[plane] ? &page->planes[plane][cell] : NULL;
        if (!earlier || *earlier < ledger->bounds.floor || *earlier / WARP_SIZE == visit->cleared)
            continue;
        Judgement judgement = judge(visit, earlier, lane);
        const Record *own = &ledger->records[visit->mark >> RECORD_SHIFT];
        if (judgement != NO_RACE && is_row)
            return false;
        if (judgement == RACE && visit->access)
            report_in_kernel(visit, *earlier, lane);
        else if (judgement == RACE)
            report_on_host(visit, &ledger->records[*earlier >> RECORD_SHIFT], offset);
        else if (judgement == AGREEMENT && visit->access && visit->kind == ACCESS_PLAIN)
            mark =
                mark % MAX_THREADS +
                find_record(ledger, stamp_with_kind(own->stamp, ACCESS_AGREED), own->serial, true);
    }
    if (visit->mark && visit->is_write && !access_is_strong(visit->kind)) {
        note_writes(&ledger->size, page, cell, mark, 1);
    } else if (visit->mark) {
        page->has_updates |= visit->is_write;
        note_reads(&ledger->size, ledger->bounds, page, cell, mark, 1);
    }
    return true;
}

static void visit_bytes(Visit *visit, size_t offset, size_t bytes, unsigned lane)
{
    for (size_t end = offset + bytes; offset < end;) {
        ShadowPage *page = shadow_page(visit->region, offset);
        size_t stop = MIN(end, (offset | (PAGE_BYTES - 1)) + 1);
        unsigned shift = __builtin_ctzll(offset | stop | PAGE_BYTES);
        if (!page->is_used || shift < page->cell_shift ||
            (visit->access && page->lane_shift != page->cell_shift)) {
            shift = page->is_used ? MIN(shift, page->lane_shift) : shift;
            shadow_refine(page, shift, shift, &visit->ledger->size);
        }
        for (; offset < stop; offset += 1U << page->cell_shift)
            visit_cell(visit, page, offset, lane, false);
    }
}

static bool visit_row(Visit *visit, const Access *access)
{
    size_t offset = access->origin + access->offsets[0];
    unsigned lane_shift = __builtin_ctz(access->bytes), cell_shift = lane_shift + LANE_SHIFT;
    ShadowPage *page = shadow_page(access->region, offset);
    if (page->cell_shift != cell_shift || page->lane_shift != lane_shift) {
        if (page->is_used && page->lane_shift < cell_shift)
            return false;
        shadow_refine(page, cell_shift, lane_shift, &visit->ledger->size);
    }
    return visit_cell(visit, page, offset, 0, true);
}

__attribute__((noinline)) static void visit_lanes(Ledger *ledger, const Access *access, Mark mark,
                                                  Lanes lanes)
{
    Visit visit = {ledger, access, access->region, access->kind, access->is_write, .mark = mark};
    if (lanes != ALL_LANES || !is_row(access) || !visit_row(&visit, access))
        EACH_LANE_IN (lane, lanes)
            visit_bytes(&visit, access->origin + access->offsets[lane], access->bytes, lane);
    if (access_is_strong(access->kind))
        order_note_strong(access);
    if (access->kind >= ACCESS_COPYING)
        ledger->bounds.turn = next_mark(ledger);
}

/* An atomic is told as a read and then as a write. Only the write need be remembered. */
VECTORISED static void on_global(void *data, const Access *access)
{
    const Block *block = data;
    Ledger *ledger = block->grid->run->ledger;
    if (G_UNLIKELY(ledger->count > ALLOWANCE_BYTES / sizeof(Record) &&
                   ledger->count > record_limit(ledger)))
        forget(ledger);
    if (ledger->serial != block->serial)
        ledger->bounds.turn = next_mark(ledger);
    ledger->serial = block->serial;
    if (G_UNLIKELY(access->in->flags & FLAG_UPDATE) && !access->is_write) {
        if (order_observes(access))
            visit_lanes(ledger, access, 0, access->lanes);
        return;
    }
    Stamp stamp = order_stamp(access);
    const Block *agent = access->kind == ACCESS_SIGNALLED ? access->mbarrier.owner : block;
    Mark mark = find_record(ledger, stamp & ASYNC_BIT ? stamp : stamp & ~RANK_BITS, agent->serial,
                            access->is_write) +
                access->warp->index * WARP_SIZE;
    Lanes rest = access->kind != ACCESS_PLAIN ? access->lanes
                 : access->is_write
                     ? mark_quiet_lanes(&ledger->size, ledger->bounds, access, mark, true)
                     : mark_quiet_lanes(&ledger->size, ledger->bounds, access, mark, false);
    if (rest)
        visit_lanes(ledger, access, mark, rest);
}

void global_race_range(Run *run, uint64_t address, size_t bytes, bool is_write,
                       bool changes_nothing)
{
    Region *region = region_near(address);
    if (!run->ledger || !region)
        return;
    Visit visit = {run->ledger, NULL, region, ACCESS_PLAIN, is_write, changes_nothing};
    visit.mark = find_record(run->ledger, 0, 0, is_write);
    visit_bytes(&visit, address - region->address, bytes, 0);
}

void global_race_host(Run *run, uint64_t address, size_t bytes, bool is_write, bool is_strong)
{
    Region *region = region_near(address);
    Ledger *ledger = run->ledger;
    if (!ledger || run->streams->settled == ledger->first_marks->len || !region ||
        !region->shadow || (region->kind != REGION_PINNED && region->kind != REGION_MANAGED) ||
        !region_holds(region, address, bytes) || (is_strong && is_write))
        return;
    ledger->bounds.floor = first_mark(ledger, run->streams->settled);
    Visit visit = {ledger, NULL, region, ACCESS_PLAIN, is_write, is_strong, .is_hosts = true};
    visit_bytes(&visit, address - region->address, bytes, 0);
}

static void *watch(Block *block)
{
    return block;
}

const Checker global_race_checker = {watch, .on_global = on_global};
