/* The probe: a small computation with a known answer, which shows whether a device computes and
 * copies data correctly. */
#include "platforms/probe.h"

#include "runner/device.h"

enum { LONG_PROBE_SCALE = 64, LONG_PROBE_PASSES = 4 };

static bool probe_once(const DeviceOps *device, const Job *job, const Buffer *buffer, uint32_t pass,
                       Result *result)
{
    uint32_t count = (uint32_t)(buffer->bytes / sizeof(uint32_t));
    g_autofree uint32_t *before = g_malloc(buffer->bytes), *after = g_malloc(buffer->bytes);
    for (uint32_t i = 0; i < count; i++)
        before[i] = (pass * count + i) * 0x9e3779b9;
    if (!device->upload(buffer->address, before, buffer->bytes, result) ||
        !device->probe(buffer->address, count, result) ||
        !device->download(after, buffer->address, buffer->bytes, result))
        return false;
    drill_spoil(job, after, sizeof *after, count);
    uint32_t wrong = 0;
    for (uint32_t i = 0; i < count; i++)
        wrong += after[i] != probe_word(before, i);
    return !wrong ||
           result_set(result, OUTCOME_MISMATCH, "%u of %u words were wrong", wrong, count);
}

bool probe_device(const DeviceOps *device, const Job *job, Result *result)
{
    bool is_long = job->kind == JOB_LONG_PROBE;
    size_t words = (size_t)device->probe_words * (is_long ? LONG_PROBE_SCALE : 1);
    Buffer buffer = {
        .name = "probe", .bytes = words * sizeof(uint32_t), .element_bytes = sizeof(uint32_t)};
    if (!device->allocate(&buffer, 1, result))
        return false;
    bool ok = true;
    for (uint32_t pass = 0; ok && pass < (is_long ? LONG_PROBE_PASSES : 1); pass++)
        ok = probe_once(device, job, &buffer, pass, result);
    device->release(&buffer, 1);
    return ok;
}
