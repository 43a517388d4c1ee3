/* A simulated device, as the runner sees it. Its memory is in the runner's own process. */
#include "platforms/probe.h"
#include "platforms/sim/run/region.h"
#include "platforms/sim/run/tensor_map.h"
#include "platforms/sim/run/work.h"

#include <string.h>

static void release(const Buffer *buffers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        region_free(region_near(buffers[i].address));
}

static bool allocate(Buffer *buffers, size_t count, Result *result)
{
    for (size_t i = 0; i < count; i++) {
        Buffer *buffer = &buffers[i];
        Region *region = region_new(REGION_TENSOR, buffer->name, buffer->bytes,
                                    buffer->guard_bytes + buffer->misalignment);
        if (!region) {
            release(buffers, i);
            return result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                              "no host memory for the %zu MiB of '%s'", buffer->bytes >> 20,
                              buffer->name);
        }
        region->element_bytes = buffer->element_bytes;
        if (buffer->is_poisoned)
            region_track_writes(region);
        buffer->address = region->address;
    }
    return true;
}

static bool upload(uint64_t to, const void *from, size_t bytes, Result *result)
{
    memcpy(region_memory_at(to), from, bytes);
    return true;
}

static bool download(void *to, uint64_t from, size_t bytes, Result *result)
{
    memcpy(to, region_memory_at(from), bytes);
    return true;
}

static bool fill(uint64_t to, uint8_t byte, size_t bytes, Result *result)
{
    memset(region_memory_at(to), byte, bytes);
    return true;
}

static bool copy(uint64_t to, uint64_t from, size_t bytes, Result *result)
{
    return upload(to, region_memory_at(from), bytes, result);
}

static bool probe(uint64_t words, uint32_t count, Result *result)
{
    uint32_t *after = (uint32_t *)region_memory_at(words);
    g_autofree uint32_t *before = g_memdup2(after, count * sizeof *after);
    for (uint32_t i = 0; i < count; i++)
        after[i] = probe_word(before, i);
    return true;
}

static const DeviceOps DEVICE = {
    .open = sim_publish,
    .allocate = allocate,
    .release = release,
    .upload = upload,
    .download = download,
    .fill = fill,
    .copy = copy,
    .encode_tensor_map = tensor_map_encode,
    .run = work_run,
    .probe = probe,
    .probe_words = 16 * PROBE_BLOCK,
};

const Platform cordon_platform = {.toolchain = &sim_toolchain, .device = &DEVICE};
