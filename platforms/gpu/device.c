#include "platforms/gpu/device.h"

#include "base/clock.h"
#include "platforms/probe.h"

/* The driver takes a moment to reclaim the memory of a process that has just ended. */
enum { MEMORY_WAIT_MS = 1000, MEMORY_POLL_MS = 50 };

static bool check(int code, const char *doing, Result *result)
{
    return code == 0 || gpu_driver.explain(code, doing, result);
}

static bool open_device(Result *result)
{
    return gpu_driver.open(result);
}

static size_t padded_bytes(const Buffer *buffer)
{
    return buffer->bytes + 2 * buffer->guard_bytes;
}

static void release(const Buffer *buffers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        gpu_driver.release(buffers[i].address - buffers[i].guard_bytes);
}

static int allocate_all_or_none(Buffer *buffers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        int code = gpu_driver.allocate(&buffers[i].address, padded_bytes(&buffers[i]));
        if (code != 0) {
            release(buffers, i);
            return code;
        }
        buffers[i].address += buffers[i].guard_bytes;
    }
    return 0;
}

static bool allocate(Buffer *buffers, size_t count, Result *result)
{
    size_t needed = 0, free_bytes = 0, total = 0;
    for (size_t i = 0; i < count; i++)
        needed += padded_bytes(&buffers[i]);
    for (int64_t until_ms = clock_now_ms() + MEMORY_WAIT_MS; clock_now_ms() < until_ms;) {
        int code = allocate_all_or_none(buffers, count);
        if (code != gpu_driver.out_of_memory)
            return check(code, "allocating tensors", result);
        if (!check(gpu_driver.memory_info(&free_bytes, &total), "allocating tensors", result))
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
    return check(gpu_driver.upload(to, from, bytes), "copying to the device", result);
}

static bool download(void *to, uint64_t from, size_t bytes, Result *result)
{
    return check(gpu_driver.download(to, from, bytes), "copying from the device", result);
}

static bool fill(uint64_t to, uint8_t byte, size_t bytes, Result *result)
{
    return check(gpu_driver.fill(to, byte, bytes), "filling device memory", result);
}

/* Waiting after each launch costs microseconds, and ties a fault to the kernel that caused it. */
static bool launch_and_wait(void *module, const KernelLaunch *launch, Result *result)
{
    const uint32_t *grid = launch->grid, *block = launch->block;
    g_autofree char *running = g_strdup_printf("%s: kernel %s", launch->where, launch->name);
    g_autofree char *launching = g_strdup_printf(
        "%s: launch of %s with grid (%u, %u, %u), block (%u, %u, %u) and %u shared bytes",
        launch->where, launch->name, grid[0], grid[1], grid[2], block[0], block[1], block[2],
        launch->shared_bytes);
    void *function = NULL;
    return check(gpu_driver.get_function(&function, module, launch->symbol), running, result) &&
           check(gpu_driver.allow_shared_bytes(function, launch->shared_bytes), launching,
                 result) &&
           check(gpu_driver.launch(function, grid[0], grid[1], grid[2], block[0], block[1],
                                   block[2], launch->shared_bytes, NULL, launch->arguments, NULL),
                 launching, result) &&
           check(gpu_driver.synchronize(), running, result);
}

static bool run_image(const void *image, const KernelLaunch *launches, size_t count, Result *result)
{
    void *module = NULL;
    if (!check(gpu_driver.load_module(&module, image), "loading the kernels", result))
        return false;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = launch_and_wait(module, &launches[i], result);
    gpu_driver.unload_module(module);
    return ok;
}

static bool run(int image_fd, const KernelLaunch *launches, size_t count, Result *result)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GMappedFile) image = g_mapped_file_new_from_fd(image_fd, FALSE, &error);
    if (!image)
        return result_set(result, OUTCOME_ENVIRONMENT_ERROR, "%s", error->message);
    return run_image(g_mapped_file_get_contents(image), launches, count, result);
}

static bool probe(uint64_t words, uint32_t count, Result *result)
{
    KernelLaunch launch = {.name = "probe",
                           .where = "cordon",
                           .symbol = "probe",
                           .grid = {count / PROBE_BLOCK, 1, 1},
                           .block = {PROBE_BLOCK, 1, 1},
                           .arguments = (void *[]){&words}};
    return run_image(gpu_driver.probe_image, &launch, 1, result);
}

const DeviceOps gpu_device_ops = {
    .open = open_device,
    .allocate = allocate,
    .release = release,
    .upload = upload,
    .download = download,
    .fill = fill,
    .run = run,
    .probe = probe,
    .probe_words = 1024 * PROBE_BLOCK,
};
