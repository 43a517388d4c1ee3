#include "platforms/gpu/lap.h"

#include "platforms/gpu/device.h"

/* Clearing must also last long enough for the host to queue the launches behind it. */
enum { CLEARED_CACHES = 4, LEAST_CLEARED_BYTES = 64 << 20 };

static struct {
    uint64_t address;
    size_t bytes;
    void *start, *joined, *idle;
} watch;

static int make_watch(void)
{
    int l2_bytes = 0;
    int code = gpu_driver.l2_bytes(&l2_bytes);
    watch.bytes = MAX((size_t)l2_bytes * CLEARED_CACHES, LEAST_CLEARED_BYTES);
    code = code ? code : gpu_driver.create_event(&watch.start, 0);
    code = code ? code : gpu_driver.create_event(&watch.joined, 0);
    code = code ? code : gpu_driver.create_event(&watch.idle, 0);
    return code ? code : gpu_driver.allocate(&watch.address, watch.bytes);
}

int lap_start(const Lap *lap)
{
    if (!lap)
        return 0;
    int code = watch.address ? 0 : make_watch();
    code = code ? code : gpu_driver.fill_async(watch.address, 0, watch.bytes, NULL);
    code = code || !lap->is_end_to_end ? code : gpu_driver.synchronize();
    return code ? code : gpu_driver.record_event(watch.start, NULL);
}

int lap_stop(Lap *lap)
{
    if (!lap)
        return 0;
    void *end = lap->is_end_to_end ? watch.idle : watch.joined;
    float whole_ms = 0, joined_ms = 0;
    int code = gpu_driver.record_event(watch.joined, NULL);
    code = code ? code : gpu_driver.synchronize();
    code = code || end == watch.joined ? code : gpu_driver.record_event(end, NULL);
    for (size_t i = 0; !code && i < lap->snapshot_count; i++) {
        DeviceCopy copy = lap->snapshots[i];
        code = gpu_driver.copy(copy.to, copy.from, copy.bytes, NULL);
    }
    code = code ? code : gpu_driver.wait_event(end);
    code = code ? code : gpu_driver.elapsed_ms(&whole_ms, watch.start, end);
    code = code ? code : gpu_driver.elapsed_ms(&joined_ms, watch.start, watch.joined);
    lap->us = whole_ms * 1000.0;
    lap->unjoined_us = (whole_ms - joined_ms) * 1000.0;
    return code;
}
