/* A simulated device: its memory is the runner's own. */
#include "base/files.h"
#include "platforms/probe.h"
#include "platforms/sim/module.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>

/* Unmapped space around each buffer, so that a wild access faults instead of hitting the runner. */
enum { MOAT_BYTES = 1 << 30 };

static void *host_address(uint64_t address)
{
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

static bool open_device(Result *result)
{
    return true;
}

static size_t mapped_bytes(const Buffer *buffer)
{
    return buffer->bytes + 2 * (buffer->guard_bytes + MOAT_BYTES);
}

static void release(const Buffer *buffers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        munmap(host_address(buffers[i].address - buffers[i].guard_bytes - MOAT_BYTES),
               mapped_bytes(&buffers[i]));
}

static bool allocate(Buffer *buffers, size_t count, Result *result)
{
    for (Buffer *buffer = buffers; buffer < buffers + count; buffer++) {
        char *moat =
            mmap(NULL, mapped_bytes(buffer), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (moat == MAP_FAILED ||
            mprotect(moat + MOAT_BYTES, buffer->bytes + 2 * buffer->guard_bytes,
                     PROT_READ | PROT_WRITE) != 0)
            return result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                              "no host memory for the %zu MiB of '%s'", buffer->bytes >> 20,
                              buffer->name);
        buffer->address = (uintptr_t)moat + MOAT_BYTES + buffer->guard_bytes;
    }
    return true;
}

static bool upload(uint64_t to, const void *from, size_t bytes, Result *result)
{
    memcpy(host_address(to), from, bytes);
    return true;
}

static bool download(void *to, uint64_t from, size_t bytes, Result *result)
{
    memcpy(to, host_address(from), bytes);
    return true;
}

static bool fill(uint64_t to, uint8_t byte, size_t bytes, Result *result)
{
    memset(host_address(to), byte, bytes);
    return true;
}

static bool within_limits(const KernelLaunch *launch, Result *result)
{
    const uint32_t *grid = launch->grid, *block = launch->block;
    if ((double)block[0] * block[1] * block[2] <= SIM_MAX_THREADS && block[2] <= 64 &&
        grid[1] <= 65535 && grid[2] <= 65535 && launch->shared_bytes <= SIM_MAX_SHARED_BYTES)
        return true;
    return result_set(result, OUTCOME_FAULT,
                      "%s: the launch of %s is too large; a device allows 1024 threads in a block, "
                      "64 along its z, 65535 blocks along y and z, and 227 KiB of shared memory",
                      launch->where, launch->name);
}

static bool run(const Work *work, Result *result)
{
    g_autofree char *path = files_descriptor_path(work->image_fd);
    void *image = dlopen(path, RTLD_NOW);
    if (!image)
        return result_set(result, OUTCOME_BUILD_ERROR, "the kernels do not link: %s", dlerror());
    for (const KernelLaunch *launch = work->launches; launch < work->launches + work->count;
         launch++)
        if (!within_limits(launch, result) ||
            !sim_run_grid((SimKernel)dlsym(image, launch->symbol), launch, result))
            return false;
    dlclose(image);
    return true;
}

static bool probe(uint64_t words, uint32_t count, Result *result)
{
    uint32_t *after = host_address(words);
    g_autofree uint32_t *before = g_memdup2(after, count * sizeof *after);
    for (uint32_t i = 0; i < count; i++)
        after[i] = probe_word(before, i);
    return true;
}

static const DeviceOps DEVICE = {
    .open = open_device,
    .allocate = allocate,
    .release = release,
    .upload = upload,
    .download = download,
    .fill = fill,
    .run = run,
    .probe = probe,
    .probe_words = 16 * PROBE_BLOCK,
};

const Platform cordon_platform = {.toolchain = &sim_toolchain, .device = &DEVICE};
