// The part of libcuda.so.1 that --poison uses. Device memory is host memory. Streams run as late as
// they may, and the one with the highest number first, so that a missing wait shows.
#include "tests/standins/torch/driver.hpp"

#include "platforms/cuda/poison/kernels.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <cuda.h>
#include <vector>

namespace
{

struct Stream {
    std::vector<std::function<void()>> work;
    size_t done = 0;

    void run_until(size_t position)
    {
        while (done < position)
            work[done++]();
    }
} streams[4];

struct Event {
    Stream *stream;
    size_t position;
};

// The kernels of poison/kernels.c, one byte at a time.
void run(const Guarded &tensor, Damage *table)
{
    auto *memory = reinterpret_cast<uint8_t *>(tensor.base);
    for (uint64_t at = 0; at < tensor.bytes + 2 * tensor.zone_bytes; at++) {
        bool is_after = at >= tensor.zone_bytes + tensor.bytes;
        bool is_zone = is_after || at < tensor.zone_bytes;
        uint8_t want = (is_zone ? tensor.pattern : POISON_WORD) >> at % 4 * 8;
        if (!table)
            memory[at] = want;
        if (!table || !is_zone || memory[at] == want)
            continue;
        Damage &damage = table[tensor.serial % DAMAGE_SLOTS];
        if (!damage.serial)
            damage = {tensor.serial, tensor.zone_bytes, tensor.bytes, tensor.origin};
        if (damage.serial != tensor.serial)
            return;
        damage.zones[is_after].end = std::max(damage.zones[is_after].end, at + 1);
        damage.zones[is_after].not_start = std::max(damage.zones[is_after].not_start, ~at);
    }
}

Stream &find(void *stream)
{
    return streams[reinterpret_cast<size_t>(stream) % std::size(streams)];
}

} // namespace

void enqueue(void *stream, std::function<void()> work)
{
    find(stream).work.push_back(work);
}

CUresult cuCtxSynchronize()
{
    for (auto stream = std::rbegin(streams); stream != std::rend(streams); ++stream)
        stream->run_until(stream->work.size());
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *, const void *)
{
    return getenv("STANDIN_NO_JIT") ? CUDA_ERROR_JIT_COMPILER_NOT_FOUND : CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule, const char *name)
{
    *function = reinterpret_cast<CUfunction>(strdup(name));
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned, unsigned, unsigned, unsigned, unsigned,
                        unsigned, unsigned, CUstream stream, void **arguments, void **)
{
    bool checks = !strcmp(reinterpret_cast<char *>(function), "check");
    Guarded tensor = *static_cast<Guarded *>(arguments[0]);
    Damage *table = checks ? *static_cast<Damage **>(arguments[1]) : nullptr;
    enqueue(stream, [=] { run(tensor, table); });
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes)
{
    *address = reinterpret_cast<CUdeviceptr>(malloc(bytes));
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes)
{
    memcpy(reinterpret_cast<void *>(to), from, bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t bytes)
{
    streams->run_until(streams->work.size());
    memcpy(to, reinterpret_cast<void *>(from), bytes);
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned)
{
    *event = reinterpret_cast<CUevent>(new Event{streams, 0});
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    *reinterpret_cast<Event *>(event) = {&find(stream), find(stream).work.size()};
    return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned)
{
    Event now = *reinterpret_cast<Event *>(event);
    enqueue(stream, [=] { now.stream->run_until(now.position); });
    return CUDA_SUCCESS;
}

#define SUCCEED(name, parameters, ...)                                                             \
    CUresult name parameters                                                                       \
    {                                                                                              \
        __VA_ARGS__;                                                                               \
        return CUDA_SUCCESS;                                                                       \
    }

// clang-format off
SUCCEED(cuGetErrorString, (CUresult, const char **text), *text = "stand-in error")
SUCCEED(cuDeviceGetCount, (int *count), *count = 1)
SUCCEED(cuDeviceGet, (CUdevice *device, int ordinal), *device = ordinal)
SUCCEED(cuDevicePrimaryCtxGetState, (CUdevice, unsigned *, int *is_active), *is_active = 1)
SUCCEED(cuDevicePrimaryCtxRetain, (CUcontext *context, CUdevice), *context = CUcontext(streams))
SUCCEED(cuDevicePrimaryCtxRelease, (CUdevice))
SUCCEED(cuCtxPushCurrent, (CUcontext))
SUCCEED(cuCtxPopCurrent, (CUcontext *))
SUCCEED(cuStreamIsCapturing, (CUstream, CUstreamCaptureStatus *status), *status = {})
// clang-format on
