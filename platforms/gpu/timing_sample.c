#include "platforms/gpu/timing_sample.h"

#include "base/clock.h"
#include "platforms/gpu/device.h"

/* The caches are cleared by filling a buffer several times their size. The fill must also last long
 * enough for the host to queue the launches behind it. */
enum { CLEARED_CACHES = 4, LEAST_CLEARED_BYTES = 64 << 20 };

static struct {
    uint64_t address;
    size_t bytes;
    void *start, *end;
} watch;

static int make_watch(void)
{
    int cache_bytes = 0;
    int code = gpu_driver.cache_bytes(&cache_bytes);
    watch.bytes = MAX((size_t)cache_bytes * CLEARED_CACHES, LEAST_CLEARED_BYTES);
    code = code ? code : gpu_driver.create_event(&watch.start, 0);
    code = code ? code : gpu_driver.create_event(&watch.end, 0);
    return code ? code : gpu_driver.allocate(&watch.address, watch.bytes);
}

int timing_sample_start(const TimingSample *sample)
{
    if (!sample)
        return 0;
    int code = watch.address ? 0 : make_watch();
    code = code ? code : gpu_driver.fill_async(watch.address, 0, watch.bytes, NULL);
    code = code || !sample->is_end_to_end ? code : gpu_driver.synchronize();
    return code ? code : gpu_driver.record_event(watch.start, NULL);
}

/* The wait for other streams is timed by the host's clock. Timing it with one more event would also
 * count the time slice of any other process on the device. */
int timing_sample_stop(TimingSample *sample)
{
    float ms = 0;
    int code = gpu_driver.record_event(watch.end, NULL);
    code = code ? code : gpu_driver.wait_event(watch.end);
    double joined_us = clock_precise_us(CLOCK_MONOTONIC);
    code = code ? code : gpu_driver.synchronize();
    sample->unjoined_us = sample->is_end_to_end ? clock_precise_us(CLOCK_MONOTONIC) - joined_us : 0;
    for (size_t i = 0; !code && i < sample->snapshot_count; i++) {
        DeviceCopy copy = sample->snapshots[i];
        code = gpu_driver.copy(copy.to, copy.from, copy.bytes, NULL);
    }
    code = code ? code : gpu_driver.elapsed_ms(&ms, watch.start, watch.end);
    sample->us = ms * 1000.0 + sample->unjoined_us;
    return code;
}
