#include "platforms/gpu/device.h"

#include "base/clock.h"
#include "platforms/probe.h"

/* The driver takes a moment to reclaim the memory of a process that has just ended. */
enum { MEMORY_WAIT_MS = 1000, MEMORY_POLL_MS = 50 };
enum { ALIGNMENT = 4096, KEPT_BYTES = 64 * 1024 * 1024 };

bool gpu_check(int code, const char *doing, Result *result)
{
    if (code == 0)
        return true;
    const char *name = NULL, *meaning = NULL;
    gpu_driver.name_error(code, &name, &meaning);
    GpuBlame blame = {.outcome = OUTCOME_FAULT};
    for (const GpuBlame *listed = gpu_driver.blame; listed->code; listed++)
        if (listed->code == code)
            blame = *listed;
    return result_set(result, blame.outcome, "%s: %s (%s, %d)%s%s", doing,
                      meaning ? meaning : "error", name, code, blame.remedy ? "; " : "",
                      blame.remedy ? blame.remedy : "");
}

bool gpu_check_open(int code, Result *result)
{
    bool ok = gpu_check(code, "opening the device", result);
    /* If there is no room even for a context, other processes must be holding the memory. */
    if (code == gpu_driver.out_of_memory)
        result->outcome = OUTCOME_BUSY;
    return ok;
}

static bool open_device(Result *result)
{
    return gpu_driver.open(result);
}

/* One allocation holds all of a case's buffers, and a small one is kept for the next case or task:
 * allocating and freeing cost more than a small test does. */
static struct {
    uint64_t address;
    size_t bytes;
} arena;

static void free_arena(void)
{
    if (arena.bytes)
        gpu_driver.release(arena.address);
    arena.bytes = 0;
}

static void release(const Buffer *buffers, size_t count)
{
    if (arena.bytes > KEPT_BYTES)
        free_arena();
}

static int reserve(size_t bytes)
{
    if (bytes <= arena.bytes)
        return 0;
    free_arena();
    int code = gpu_driver.allocate(&arena.address, bytes);
    arena.bytes = code ? 0 : bytes;
    return code;
}

/* Returns the bytes that the buffers take. */
static size_t lay_out(Buffer *buffers, size_t count, uint64_t base)
{
    size_t offset = 0;
    for (Buffer *buffer = buffers; buffer < buffers + count; buffer++) {
        size_t before = buffer->guard_bytes + buffer->misalignment;
        buffer->address = base + offset + before;
        offset +=
            (before + buffer->bytes + buffer->guard_bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    }
    return offset;
}

static bool allocate(Buffer *buffers, size_t count, Result *result)
{
    size_t needed = lay_out(buffers, count, 0), free_bytes = 0, total = 0;
    for (int64_t until_ms = clock_now_ms() + MEMORY_WAIT_MS; clock_now_ms() < until_ms;) {
        int code = reserve(needed);
        lay_out(buffers, count, arena.address);
        if (code != gpu_driver.out_of_memory)
            return gpu_check(code, "allocating tensors", result);
        if (!gpu_check(gpu_driver.memory_info(&free_bytes, &total), "allocating tensors", result))
            return false;
        if (needed > total)
            return result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                              "the tensors need %zu MiB and the device has %zu MiB; use a larger "
                              "device, or set `requires: {memory: ...}` to skip the task here",
                              needed >> 20, total >> 20);
        g_usleep(MEMORY_POLL_MS * 1000UL);
    }
    return result_set(result, OUTCOME_BUSY, "the tensors need %zu MiB and only %zu MiB are free",
                      needed >> 20, free_bytes >> 20);
}

static bool upload(uint64_t to, const void *from, size_t bytes, Result *result)
{
    return gpu_check(gpu_driver.upload(to, from, bytes), "copying to the device", result);
}

static bool download(void *to, uint64_t from, size_t bytes, Result *result)
{
    return gpu_check(gpu_driver.download(to, from, bytes), "copying from the device", result);
}

static void *window(size_t bytes, Result *result)
{
    static void *memory;
    int code = memory ? 0 : gpu_driver.allocate_pinned(&memory, bytes, 0);
    if (code == gpu_driver.out_of_memory)
        result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                   "cannot pin %zu MiB of host memory; give the runner more", bytes >> 20);
    else
        gpu_check(code, "pinning host memory", result);
    return memory = code ? NULL : memory;
}

static bool fill(uint64_t to, uint8_t byte, size_t bytes, Result *result)
{
    return gpu_check(gpu_driver.fill(to, byte, bytes), "filling device memory", result);
}

static bool copy(uint64_t to, uint64_t from, size_t bytes, Result *result)
{
    return gpu_check(gpu_driver.copy(to, from, bytes, NULL), "copying device memory", result);
}

static bool encode_tensor_map(const TensorMap *map, void *encoded, Result *result)
{
    return gpu_driver.encode_tensor_map(map, encoded, result);
}

static bool probe(uint64_t words, uint32_t count, Result *result)
{
    KernelLaunch launch = {.name = "probe",
                           .where = "cordon",
                           .symbol = "probe",
                           .grid = {count / PROBE_BLOCK, 1, 1},
                           .block = {PROBE_BLOCK, 1, 1},
                           .arguments = (void *[]){&words}};
    const void *image = gpu_driver.probe_image(result);
    return image && gpu_run_image(image, &(Work){.launches = &launch, .count = 1}, result);
}

const DeviceOps gpu_device_ops = {
    .open = open_device,
    .allocate = allocate,
    .release = release,
    .upload = upload,
    .download = download,
    .window = window,
    .fill = fill,
    .copy = copy,
    .encode_tensor_map = encode_tensor_map,
    .run = gpu_run,
    .unload = gpu_unload,
    .probe = probe,
    .probe_words = 1024 * PROBE_BLOCK,
};
