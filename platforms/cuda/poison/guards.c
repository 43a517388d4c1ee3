#include "platforms/cuda/poison/guards.h"

#include "platforms/cuda/poison/damage.h"
#include "platforms/gpu/library.h"

#include <cuda.h>
#include <stdatomic.h>

/* A zone is as large as its tensor, within these limits. It is a multiple of the alignment that
 * PyTorch gives, so the tensor keeps that. */
enum { ALIGNMENT = 512, LEAST_ZONE_BYTES = 2048, MOST_ZONE_BYTES = 16384 };
enum { THREADS = 256, BYTES_PER_BLOCK = THREADS * 16, MOST_BLOCKS = 4096 };

static struct {
    __typeof__(cuGetErrorString) *error_string;
    __typeof__(cuDeviceGet) *device;
    __typeof__(cuDevicePrimaryCtxRetain) *retain_context;
    __typeof__(cuCtxPushCurrent) *push_context;
    __typeof__(cuCtxPopCurrent) *pop_context;
    __typeof__(cuCtxSynchronize) *synchronize;
    __typeof__(cuModuleLoadData) *load_module;
    __typeof__(cuModuleGetFunction) *get_function;
    __typeof__(cuLaunchKernel) *launch;
    __typeof__(cuMemAlloc) *allocate;
    __typeof__(cuMemcpyHtoD) *upload;
    __typeof__(cuMemcpyDtoH) *download;
    __typeof__(cuEventCreate) *create_event;
    __typeof__(cuEventRecord) *record_event;
    __typeof__(cuStreamWaitEvent) *wait_for_event;
    __typeof__(cuStreamIsCapturing) *is_capturing;
} cu;

static const LibrarySymbol SYMBOLS[] = {
    {"cuGetErrorString", &cu.error_string},
    {"cuDeviceGet", &cu.device},
    {"cuDevicePrimaryCtxRetain", &cu.retain_context},
    {"cuCtxPushCurrent_v2", &cu.push_context},
    {"cuCtxPopCurrent_v2", &cu.pop_context},
    {"cuCtxSynchronize", &cu.synchronize},
    {"cuModuleLoadData", &cu.load_module},
    {"cuModuleGetFunction", &cu.get_function},
    {"cuLaunchKernel", &cu.launch},
    {"cuMemAlloc_v2", &cu.allocate},
    {"cuMemcpyHtoD_v2", &cu.upload},
    {"cuMemcpyDtoH_v2", &cu.download},
    {"cuEventCreate", &cu.create_event},
    {"cuEventRecord", &cu.record_event},
    {"cuStreamWaitEvent", &cu.wait_for_event},
    {"cuStreamIsCapturing", &cu.is_capturing},
    {NULL, NULL},
};

typedef struct {
    CUcontext context; /* NULL until the first fill */
    CUfunction fill, check;
    CUdeviceptr damages;
    CUevent filled; /* follows the latest fill */
} Device;

static Device devices[GUARDS_MAX_DEVICES];
static Result failure;

static bool succeeds(CUresult error)
{
    const char *text = NULL;
    if (error && !failure.outcome) {
        cu.error_string(error, &text);
        result_set(&failure, OUTCOME_CRASH, "--poison could not guard a tensor: CUDA error %d: %s",
                   (int)error, text ? text : "unknown");
    }
    return !error;
}

static bool has_driver(void)
{
    return !failure.outcome &&
           (cu.is_capturing || library_load((const char *[]){"libcuda.so.1", NULL}, SYMBOLS,
                                            "--poison needs NVIDIA's driver", &failure));
}

/* PyTorch frees memory on any thread, whatever its current device. */
static bool enter(const Device *device)
{
    return device->context && !failure.outcome && succeeds(cu.push_context(device->context));
}

static void leave(void)
{
    CUcontext context;
    cu.pop_context(&context);
}

static void open_device(Device *device, int ordinal)
{
    static const Damage NONE[DAMAGE_SLOTS];
    CUdevice handle;
    CUmodule module;
    if (!has_driver() || !succeeds(cu.device(&handle, ordinal)) ||
        !succeeds(cu.retain_context(&device->context, handle)) || !enter(device))
        return;
    /* An upload may return before it has arrived, and other streams would not wait for it. */
    (void)(succeeds(cu.load_module(&module, POISON_PTX)) &&
           succeeds(cu.get_function(&device->fill, module, "fill")) &&
           succeeds(cu.get_function(&device->check, module, "check")) &&
           succeeds(cu.create_event(&device->filled, CU_EVENT_DISABLE_TIMING)) &&
           succeeds(cu.allocate(&device->damages, sizeof NONE)) &&
           succeeds(cu.upload(device->damages, NONE, sizeof NONE)) && succeeds(cu.synchronize()));
    leave();
}

Guarded guards_plan(size_t bytes, GQuark origin)
{
    static atomic_uint_fast64_t count;
    uint64_t serial = ++count;
    uint64_t zone_bytes = CLAMP(bytes, LEAST_ZONE_BYTES, MOST_ZONE_BYTES) / ALIGNMENT * ALIGNMENT;
    /* Each pattern is NaN in floats of 16 to 64 bits, so a stray read shows too. Patterns differ
     * between tensors, or a kernel that copies one zone to another would change nothing. */
    uint32_t low = 0xff81 + (uint32_t)(serial % 113), high = 0xfff1 + (uint32_t)(serial % 13);
    return (Guarded){0, zone_bytes, bytes, serial, high << 16 | low, origin};
}

static bool launch(CUfunction kernel, uint64_t blocks, void *stream, void **arguments)
{
    return succeeds(cu.launch(kernel, (unsigned)MIN(blocks, MOST_BLOCKS), 1, 1, THREADS, 1, 1, 0,
                              stream, arguments, NULL));
}

/* One thread for each byte of the zones. */
static uint64_t blocks_for_zones(const Guarded *tensor)
{
    return 2 * tensor->zone_bytes / THREADS;
}

void guards_fill(const Guarded *tensor, int device, void *stream)
{
    Device *own = &devices[device];
    if (!own->context)
        open_device(own, device);
    if (!enter(own))
        return;
    uint64_t blocks = MAX(blocks_for_zones(tensor), tensor->bytes / BYTES_PER_BLOCK);
    if (launch(own->fill, blocks, stream, (void *[]){(void *)tensor}))
        succeeds(cu.record_event(own->filled, stream));
    leave();
}

void guards_check(const Guarded *tensor, int device, void *stream)
{
    Device *own = &devices[device];
    if (!enter(own))
        return;
    launch(own->check, blocks_for_zones(tensor), stream, (void *[]){(void *)tensor, &own->damages});
    leave();
}

void guards_order(int device, void *stream)
{
    if (!enter(&devices[device]))
        return;
    succeeds(cu.wait_for_event(stream, devices[device].filled, 0));
    leave();
}

bool guards_is_capturing(void *stream)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    /* The default stream cannot be captured. */
    if (stream && has_driver())
        cu.is_capturing(stream, &status);
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

void guards_synchronize(void)
{
    for (const Device *device = devices; device < devices + GUARDS_MAX_DEVICES; device++) {
        if (!enter(device))
            continue;
        succeeds(cu.synchronize());
        leave();
    }
}

void guards_report(Result *result)
{
    for (int i = 0; i < GUARDS_MAX_DEVICES && !result->outcome; i++) {
        Damage damages[DAMAGE_SLOTS];
        if (!enter(&devices[i]))
            continue;
        if (succeeds(cu.download(damages, devices[i].damages, sizeof damages)))
            damage_describe(damages, result);
        leave();
    }
    if (failure.outcome && !result->outcome)
        result_copy(result, &failure);
}
