/* The memory test and the bandwidth measurements of the device benchmark. */
#include "runner/health/bench.h"

#include <inttypes.h>

enum {
    PATTERNS = 8,      /* each is written, read, inverted and read again */
    SPARED_SHARE = 64, /* 1/64 of the free memory is left for the driver */
    ALLOCATION_TRIES = 8,
    MOVES_PER_BATCH = 16,
    BATCHES = 10,
};

bool bench_settle_sweeps(Bench *bench, const char *what)
{
    uint64_t wrong = 0;
    return bench->device->download(&wrong, bench->wrong, sizeof wrong, bench->result) &&
           (!wrong || result_set(bench->result, OUTCOME_MISMATCH, "%" PRIu64 " %s wrong %s", wrong,
                                 wrong == 1 ? "word was" : "words were", what));
}

static bool paint(Bench *bench, Area area, uint64_t key)
{
    return bench->ops->sweep(area.address, 0, area.bytes / sizeof key, key, 0, bench->result);
}

static bool inspect(Bench *bench, Area area, uint64_t key, const char *what)
{
    return bench->ops->sweep(area.address, 0, area.bytes / sizeof key, key, bench->wrong,
                             bench->result) &&
           bench_settle_sweeps(bench, what);
}

static bool take_free_memory(Bench *bench, Area *area)
{
    BenchmarkFacts facts;
    if (!bench->ops->describe(&facts, bench->result))
        return false;
    if (!facts.is_integrated && facts.free_bytes < facts.memory_bytes / 2)
        return result_set(bench->result, OUTCOME_BUSY, "only %zu of its %zu MiB are free",
                          facts.free_bytes >> 20, facts.memory_bytes >> 20);
    area->bytes = facts.is_integrated ? facts.free_bytes / 4 : facts.free_bytes;
    for (int i = 0; i < ALLOCATION_TRIES; i++) {
        area->bytes -= area->bytes / SPARED_SHARE;
        result_clear(bench->result);
        if (bench->ops->allocate(&area->address, area->bytes, bench->result))
            return true;
    }
    return false;
}

bool bench_test_memory(Bench *bench, const json_t *request)
{
    Area area = {0};
    if (!take_free_memory(bench, &area))
        return false;
    bool ok = true;
    for (uint64_t pass = 0; ok && pass < 2 * PATTERNS; pass++) {
        uint64_t key = (bench->seed + pass / 2) * SWEEP_FACTOR ^ -(pass % 2);
        ok = paint(bench, area, key) && inspect(bench, area, key, "in the memory test");
    }
    bench->ops->release(area.address);
    bench->result->metrics = json_pack("{sI}", "bytes", (json_int_t)area.bytes);
    return ok;
}

/* The copies of one measurement. They are of one size, and go in turn through a span that is larger
 * than the cache. */
typedef struct {
    Area from, to;
    char *pinned;
    size_t bytes;
} Moves;

typedef bool (*Move)(Bench *bench, const Moves *moves, size_t offset);

static bool copy_piece(Bench *bench, const Moves *moves, size_t offset)
{
    return bench->ops->copy(moves->to.address + offset, moves->from.address + offset, moves->bytes,
                            bench->result);
}

static bool download_piece(Bench *bench, const Moves *moves, size_t offset)
{
    return bench->device->download(moves->pinned + offset, moves->from.address + offset,
                                   moves->bytes, bench->result);
}

static bool upload_piece(Bench *bench, const Moves *moves, size_t offset)
{
    return bench->device->upload(moves->to.address + offset, moves->pinned + offset, moves->bytes,
                                 bench->result);
}

/* The rate is the best batch's, which no passing delay of the host can lower. */
static bool time_moves(Bench *bench, const Moves *moves, Move move, const char *name, int traffic)
{
    size_t pieces = moves->from.bytes / moves->bytes, turn = 0;
    size_t count = MIN(pieces * 2, MOVES_PER_BATCH);
    double best = 0, seconds = 0;
    for (int batch = 0; batch < BATCHES; batch++) {
        bool ok = bench->ops->mark(0, bench->result);
        for (size_t i = 0; ok && i < count; i++)
            ok = move(bench, moves, turn++ % pieces * moves->bytes);
        if (!ok || !bench->ops->mark(1, bench->result) ||
            !bench->ops->elapsed(0, 1, &seconds, bench->result))
            return false;
        best = MAX(best, (double)(count * moves->bytes) * traffic / seconds);
    }
    json_object_set_new(bench->result->metrics, name, json_real(best));
    return true;
}

static bool move_and_check(Bench *bench, const json_t *request, bool through_host)
{
    const DeviceBenchmark *ops = bench->ops;
    Moves moves = {.bytes = (size_t)json_get_int(request, "bytes")};
    size_t span =
        MIN((size_t)json_get_int(request, "span"), moves.bytes * MOVES_PER_BATCH * BATCHES);
    uint64_t both = 0;
    if (!ops->allocate(&both, 2 * span, bench->result))
        return false;
    moves.from = (Area){both, span};
    moves.to = (Area){both + span, span};
    bench->result->metrics = json_object();
    bool ok = paint(bench, moves.to, ~bench->seed) && paint(bench, moves.from, bench->seed);
    if (through_host)
        ok = ok && ops->allocate_pinned((void **)&moves.pinned, span, bench->result) &&
             time_moves(bench, &moves, download_piece, "download", 1) &&
             time_moves(bench, &moves, upload_piece, "upload", 1);
    else
        ok = ok && time_moves(bench, &moves, copy_piece, "copy", 2);
    ok = ok && inspect(bench, moves.to, bench->seed,
                       through_host ? "after a trip to the host and back" : "after a copy");
    g_clear_pointer(&moves.pinned, ops->release_pinned);
    ops->release(both);
    return ok;
}

bool bench_copy(Bench *bench, const json_t *request)
{
    return move_and_check(bench, request, false);
}

bool bench_transfer(Bench *bench, const json_t *request)
{
    return move_and_check(bench, request, true);
}
