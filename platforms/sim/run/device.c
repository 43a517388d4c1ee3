/* A simulated device: its memory is the runner's own. */
#include "platforms/probe.h"
#include "platforms/sim/run/region.h"
#include "platforms/sim/run/work.h"

#include <dlfcn.h>
#include <string.h>

static void *host_address(uint64_t address)
{
    return (void *)(uintptr_t)address;
}

/* Kernels call back into this module. Until now its names were its own, for a compile worker may
 * load several platforms. */
static bool open_device(Result *result)
{
    Dl_info module = {0};
    dladdr(&sim_toolchain, &module);
    return dlopen(module.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL) ||
           result_set(result, OUTCOME_ENVIRONMENT_ERROR, "%s; reinstall cordon", dlerror());
}

static void release(const Buffer *buffers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        region_free(region_near(host_address(buffers[i].address)));
}

static bool allocate(Buffer *buffers, size_t count, Result *result)
{
    for (size_t i = 0; i < count; i++) {
        Buffer *buffer = &buffers[i];
        Region *region = region_new(SPACE_TENSOR, buffer->name, buffer->bytes, buffer->guard_bytes);
        if (!region) {
            release(buffers, i);
            return result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                              "no host memory for the %zu MiB of '%s'", buffer->bytes >> 20,
                              buffer->name);
        }
        region->element_bytes = buffer->element_bytes;
        if (buffer->is_poisoned)
            region_track_writes(region);
        buffer->address = (uintptr_t)region->base;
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

static bool copy(uint64_t to, uint64_t from, size_t bytes, Result *result)
{
    return upload(to, host_address(from), bytes, result);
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
    .copy = copy,
    .run = work_run,
    .probe = probe,
    .probe_words = 16 * PROBE_BLOCK,
};

const Platform cordon_platform = {.toolchain = &sim_toolchain, .device = &DEVICE};
