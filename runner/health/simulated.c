/* The DeviceBenchmark of a simulated device, which acts as a very small GPU whose kernels are plain
 * C. Its clock counts the work that they do, so its rates neither depend on the host's load nor say
 * anything about the host. A matmul takes its time in whole waves of tiles, as on a GPU. */
#include "runner/device.h"
#include "runner/health/bench.h"

#include <string.h>

enum {
    MEMORY_BYTES = 256 * 1024,
    CACHE_BYTES = 2 * 1024,
    UNITS = 4,
    TILE_ROWS = 8,
    TILE_COLUMNS = 16,
    STEPS_TO_START = 4, /* a tile takes these steps, and one more for each of k */
};

static const double STEP_SECONDS = 1e-3, BYTE_SECONDS = 1e-7, HOST_BYTE_SECONDS = 1e-6;
static const double SLOWNESS = 1.25;

static Job drilled;
static double now, marks[BENCHMARK_MARKS];
static Matmul planned;

void simulated_set_drill(Drill drill)
{
    drilled.drill = drill;
}

static bool spend(double seconds)
{
    now += seconds * (drilled.drill == DRILL_SLOW ? SLOWNESS : 1);
    return true;
}

static bool describe(BenchmarkFacts *facts, Result *result)
{
    *facts = (BenchmarkFacts){MEMORY_BYTES, MEMORY_BYTES, CACHE_BYTES, UNITS};
    return true;
}

static bool allocate_pinned(void **memory, size_t bytes, Result *result)
{
    *memory = g_malloc(bytes);
    return true;
}

static bool allocate(uint64_t *address, size_t bytes, Result *result)
{
    *address = (uintptr_t)g_malloc(bytes);
    return true;
}

static void release(uint64_t address)
{
    g_free((void *)address);
}

static bool copy(uint64_t to, uint64_t from, size_t bytes, Result *result)
{
    memcpy((void *)to, (void *)from, bytes);
    return spend((double)bytes * BYTE_SECONDS);
}

static bool upload(uint64_t to, const void *from, size_t bytes, Result *result)
{
    memcpy((void *)to, from, bytes);
    return spend((double)bytes * HOST_BYTE_SECONDS);
}

static bool download(void *to, uint64_t from, size_t bytes, Result *result)
{
    return upload((uintptr_t)to, (void *)from, bytes, result);
}

static bool fill(uint64_t to, uint8_t byte, size_t bytes, Result *result)
{
    memset((void *)to, byte, bytes);
    return true;
}

static bool sweep(uint64_t words, uint64_t twin, uint64_t count, uint64_t key, uint64_t wrong,
                  Result *result)
{
    sweep_words((void *)words, (void *)twin, count, key, (void *)wrong);
    if (!wrong)
        drill_spoil(&drilled, (void *)words, sizeof key, count);
    return true;
}

static bool mark(int index, Result *result)
{
    marks[index] = now;
    return true;
}

static bool elapsed(int from, int to, double *seconds, Result *result)
{
    *seconds = marks[to] - marks[from];
    return true;
}

static bool plan(const Matmul *matmul, Algorithms *algorithms, Result *result)
{
    planned = *matmul;
    *algorithms = (Algorithms){.count = 1, .must_repeat = true, .library = "simulator"};
    return true;
}

static double *widen(uint64_t address, int64_t count)
{
    double *values = g_new(double, count);
    dtype_to_doubles(operands_input_dtype(planned.precision), (void *)address, values, count);
    return values;
}

static bool multiply(int algorithm, uint64_t a, uint64_t b, uint64_t c, Result *result)
{
    int64_t m = planned.m, n = planned.n, k = planned.k;
    g_autofree double *left = widen(a, m * k), *right = widen(b, n * k);
    g_autofree double *product = g_new(double, m *n);
    for (int64_t i = 0; i < m * n; i++) {
        const double *row = left + i / n * k, *column = right + i % n * k;
        float sum = 0;
        for (int64_t step = 0; step < k; step++)
            sum += (float)(row[step] * column[step]);
        product[i] = sum;
    }
    DType dtype = operands_output_dtype(planned.precision);
    dtype_from_doubles(dtype, product, (void *)c, m * n);
    drill_spoil(&drilled, (void *)c, dtype_info(dtype)->size, (size_t)(m * n));
    int64_t tiles = (m + TILE_ROWS - 1) / TILE_ROWS * ((n + TILE_COLUMNS - 1) / TILE_COLUMNS);
    int64_t waves = (tiles + UNITS - 1) / UNITS;
    return spend((double)(waves * (k + STEPS_TO_START)) * STEP_SECONDS);
}

const DeviceOps simulated_transfers = {.upload = upload, .download = download, .fill = fill};

const DeviceBenchmark simulated_benchmark = {
    .describe = describe,
    .allocate = allocate,
    .release = release,
    .allocate_pinned = allocate_pinned,
    .release_pinned = g_free,
    .copy = copy,
    .sweep = sweep,
    .mark = mark,
    .elapsed = elapsed,
    .plan = plan,
    .multiply = multiply,
};
