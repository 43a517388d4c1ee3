/* Implements DeviceBenchmark once for every GPU. All its work is on the default stream. */
#include "platforms/gpu/blas.h"
#include "platforms/gpu/device.h"

enum {
    EVENT_SLEEPS = 1, /* both vendors' flag for a wait that does not spin */
    SWEEP_BLOCK = 256,
    SWEEP_MAX_BLOCKS = 8192,
};

static bool describe(BenchmarkFacts *facts, Result *result)
{
    int cache_bytes = 0, integrated = 0;
    int code = gpu_driver.memory_info(&facts->free_bytes, &facts->memory_bytes);
    code = code ? code : gpu_driver.cache_bytes(&cache_bytes);
    code = code ? code : gpu_driver.describe(&facts->units, &integrated);
    facts->cache_bytes = (size_t)cache_bytes;
    facts->is_integrated = integrated;
    return gpu_check(code, "describing the device", result);
}

static bool check_memory(int code, size_t bytes, const char *kind, Result *result)
{
    return code == gpu_driver.out_of_memory
               ? result_set(result, OUTCOME_BUSY, "%zu MiB of %s memory are not to be had",
                            bytes >> 20, kind)
               : gpu_check(code, "allocating memory", result);
}

static bool allocate(uint64_t *address, size_t bytes, Result *result)
{
    return check_memory(gpu_driver.allocate(address, bytes), bytes, "device", result);
}

static void release(uint64_t address)
{
    gpu_driver.release(address);
}

static bool allocate_pinned(void **memory, size_t bytes, Result *result)
{
    return check_memory(gpu_driver.allocate_pinned(memory, bytes, 0), bytes, "pinned", result);
}

static void release_pinned(void *memory)
{
    gpu_driver.release_pinned(memory);
}

static bool copy(uint64_t to, uint64_t from, size_t bytes, Result *result)
{
    return gpu_check(gpu_driver.copy(to, from, bytes, NULL), "copying on the device", result);
}

static bool load_sweep(void **function, Result *result)
{
    static void *module;
    const void *image = gpu_driver.sweep_image(result);
    return image && gpu_check(gpu_driver.load_module(&module, image), "loading a kernel", result) &&
           gpu_check(gpu_driver.get_function(function, module, "sweep"), "loading a kernel",
                     result);
}

static bool sweep(uint64_t words, uint64_t twin, uint64_t count, uint64_t key, uint64_t wrong,
                  Result *result)
{
    static void *function;
    unsigned blocks = (unsigned)MIN(count / SWEEP_BLOCK + 1, SWEEP_MAX_BLOCKS);
    return (function || load_sweep(&function, result)) &&
           gpu_check(gpu_driver.launch(function, blocks, 1, 1, SWEEP_BLOCK, 1, 1, 0, NULL,
                                       (void *[]){&words, &twin, &count, &key, &wrong}, NULL),
                     "sweeping memory", result);
}

static void *events[BENCHMARK_MARKS];

static bool mark(int index, Result *result)
{
    int code = events[index] ? 0 : gpu_driver.create_event(&events[index], EVENT_SLEEPS);
    return gpu_check(code ? code : gpu_driver.record_event(events[index], NULL),
                     "recording an event", result);
}

static bool elapsed(int from, int to, double *seconds, Result *result)
{
    float ms = 0;
    int code = gpu_driver.wait_event(events[to]);
    code = code ? code : gpu_driver.elapsed_ms(&ms, events[from], events[to]);
    *seconds = ms / 1e3;
    return gpu_check(code, "waiting for the device", result);
}

const DeviceBenchmark gpu_benchmark = {
    .describe = describe,
    .allocate = allocate,
    .release = release,
    .allocate_pinned = allocate_pinned,
    .release_pinned = release_pinned,
    .copy = copy,
    .sweep = sweep,
    .mark = mark,
    .elapsed = elapsed,
    .plan = blas_plan,
    .multiply = blas_multiply,
};
