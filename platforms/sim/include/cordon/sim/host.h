/* The everyday runtime API, under CUDA's names or HIP's. All work is done at once, in the order in
 * which it is asked for, which is one of the orders that streams allow. The simulator is told of
 * the others, to find races. */
#pragma once

#if CORDON_SIM_CUDA
#include <library_types.h>

/* Libraries' headers need these types, but must not bring in the toolkit's cuComplex.h. */
#define CU_COMPLEX_H_
typedef float2 cuFloatComplex, cuComplex;
typedef double2 cuDoubleComplex;
#endif

#if CORDON_SIM_CUDA
#define CORDON_API(name) cuda##name
#define CORDON_EITHER(for_cuda, for_hip) for_cuda
#else
#define CORDON_API(name) hip##name
#define CORDON_EITHER(for_cuda, for_hip) for_hip
#endif

/* clang-format off */
typedef enum CORDON_EITHER(cudaError, hipError_t) : int {
    CORDON_API(Success),
    CORDON_API(ErrorInvalidValue) = CORDON_SIM_INVALID_VALUE,
    CORDON_API(ErrorMemoryAllocation) = CORDON_SIM_NO_MEMORY,
    CORDON_API(ErrorInitializationError) = 3,
    CORDON_API(ErrorInvalidConfiguration) = CORDON_SIM_INVALID_CONFIGURATION,
    CORDON_API(ErrorInvalidSymbol) = CORDON_SIM_INVALID_SYMBOL,
    CORDON_API(ErrorInvalidPitchValue) = 12,
    CORDON_API(ErrorInvalidDevicePointer) = 17,
    CORDON_API(ErrorInvalidMemcpyDirection) = 21,
    CORDON_API(ErrorInsufficientDriver) = 35,
    CORDON_API(ErrorMissingConfiguration) = 52,
    CORDON_API(ErrorInvalidDeviceFunction) = CORDON_SIM_INVALID_FUNCTION,
    CORDON_API(ErrorNoDevice) = 100,
    CORDON_API(ErrorInvalidDevice) = CORDON_SIM_INVALID_DEVICE,
    CORDON_API(ErrorInvalidResourceHandle) = CORDON_SIM_INVALID_HANDLE,
    CORDON_API(ErrorNotReady) = 600,
    CORDON_API(ErrorIllegalAddress) = 700,
    CORDON_API(ErrorLaunchOutOfResources) = 701,
    CORDON_API(ErrorPeerAccessAlreadyEnabled) = 704,
    CORDON_API(ErrorPeerAccessNotEnabled) = 705,
    CORDON_API(ErrorAssert) = 710,
    CORDON_API(ErrorLaunchFailure) = CORDON_SIM_LAUNCH_FAILURE,
    CORDON_API(ErrorCooperativeLaunchTooLarge) = 720,
    CORDON_API(ErrorNotSupported) = 801,
    CORDON_API(ErrorUnknown) = 999,
#if CORDON_SIM_CUDA
    /* The simulator never gives these, but Thrust and others name them. */
    cudaErrorCudartUnloading = 4, cudaErrorProfilerDisabled = 5, cudaErrorInvalidTexture = 18,
    cudaErrorInvalidTextureBinding = 19, cudaErrorInvalidChannelDescriptor = 20, cudaErrorInvalidFilterSetting = 26,
    cudaErrorInvalidNormSetting = 27, cudaErrorDuplicateVariableName = 43, cudaErrorDuplicateTextureName = 44,
    cudaErrorDuplicateSurfaceName = 45, cudaErrorDevicesUnavailable = 46, cudaErrorIncompatibleDriverContext = 49,
    cudaErrorLaunchMaxDepthExceeded = 65, cudaErrorLaunchFileScopedTex = 66, cudaErrorLaunchFileScopedSurf = 67,
    cudaErrorSyncDepthExceeded = 68, cudaErrorStartupFailure = 127, cudaErrorInvalidKernelImage = 200,
    cudaErrorMapBufferObjectFailed = 205, cudaErrorUnmapBufferObjectFailed = 206,
    cudaErrorAlreadyMapped = 208, cudaErrorNoKernelImageForDevice = 209, cudaErrorECCUncorrectable = 214, cudaErrorUnsupportedLimit = 215,
    cudaErrorDeviceAlreadyInUse = 216, cudaErrorPeerAccessUnsupported = 217,
    cudaErrorSharedObjectSymbolNotFound = 302, cudaErrorSharedObjectInitFailed = 303, cudaErrorOperatingSystem = 304,
    cudaErrorLaunchTimeout = 702, cudaErrorSetOnActiveProcess = 708, cudaErrorTooManyPeers = 711,
    cudaErrorHostMemoryAlreadyRegistered = 712, cudaErrorHostMemoryNotRegistered = 713, cudaErrorNotPermitted = 800,
    cudaErrorGraphExecUpdateFailure = 910,
#else
    hipErrorOutOfMemory = CORDON_SIM_NO_MEMORY,
#endif
} CORDON_API(Error_t), cordon_error;

#define CORDON_ERROR_TYPE cordon_error
#define CORDON_LAST_ERROR CORDON_API(GetLastError)

enum CORDON_API(MemcpyKind) {
    CORDON_API(MemcpyHostToHost), CORDON_API(MemcpyHostToDevice), CORDON_API(MemcpyDeviceToHost),
    CORDON_API(MemcpyDeviceToDevice), CORDON_API(MemcpyDefault),
};
typedef CORDON_API(MemcpyKind) cordon_direction;

enum : unsigned {
    CORDON_API(HostRegisterDefault) = 0, CORDON_API(HostRegisterPortable) = 1,
    CORDON_API(HostRegisterMapped) = 2, CORDON_API(HostRegisterReadOnly) = 8,
    CORDON_API(StreamNonBlocking) = 1, CORDON_API(OccupancyDefault) = 0, CORDON_API(OccupancyDisableCachingOverride) = 1,
    CORDON_API(DeviceScheduleSpin) = 1, CORDON_API(DeviceScheduleYield) = 2,
    CORDON_API(EventDefault) = 0, CORDON_API(EventBlockingSync) = 1, CORDON_API(EventDisableTiming) = 2,
    CORDON_API(HostAllocDefault) = 0, CORDON_API(HostAllocPortable) = 1,
    CORDON_API(HostAllocMapped) = 2, CORDON_API(HostAllocWriteCombined) = 4,
    CORDON_API(MemAttachGlobal) = 1, CORDON_API(MemAttachHost) = 2,
    CORDON_API(DeviceScheduleAuto) = 0, CORDON_API(DeviceScheduleBlockingSync) = 4, CORDON_API(DeviceMapHost) = 8,
#if !CORDON_SIM_CUDA
    hipHostMallocDefault = 0, hipHostMallocPortable = 1, hipHostMallocMapped = 2,
#endif
};
enum { CORDON_API(CpuDeviceId) = -1, CORDON_API(ComputeModeDefault) = 0, CORDON_API(ComputeModeProhibited) = 2,
       CORDON_API(SharedmemCarveoutMaxShared) = 100 };
/* A macro, as the vendors have it, since sources pass it as a stream. */
#if CORDON_SIM_CUDA
#define cudaStreamDefault 0
#else
#define hipStreamDefault 0
#endif
enum CORDON_API(StreamCaptureStatus) {
    CORDON_API(StreamCaptureStatusNone), CORDON_API(StreamCaptureStatusActive), CORDON_API(StreamCaptureStatusInvalidated),
};
enum CORDON_API(SharedMemConfig) {
    CORDON_API(SharedMemBankSizeDefault), CORDON_API(SharedMemBankSizeFourByte), CORDON_API(SharedMemBankSizeEightByte),
};
enum CORDON_API(MemoryAdvise) {
    CORDON_API(MemAdviseSetReadMostly) = 1, CORDON_API(MemAdviseSetPreferredLocation) = 3, CORDON_API(MemAdviseSetAccessedBy) = 5,
};
enum CORDON_API(MemoryType) {
    CORDON_API(MemoryTypeUnregistered), CORDON_API(MemoryTypeHost), CORDON_API(MemoryTypeDevice), CORDON_API(MemoryTypeManaged),
};
enum CORDON_API(FuncAttribute) {
    CORDON_API(FuncAttributeMaxDynamicSharedMemorySize) = 8, CORDON_API(FuncAttributePreferredSharedMemoryCarveout),
    CORDON_API(FuncAttributeNonPortableClusterSizeAllowed) = 14,
};
enum CORDON_EITHER(cudaFuncCache, hipFuncCache_t) {
    CORDON_API(FuncCachePreferNone), CORDON_API(FuncCachePreferShared), CORDON_API(FuncCachePreferL1),
    CORDON_API(FuncCachePreferEqual),
};
enum CORDON_EITHER(cudaLimit, hipLimit_t) {
    CORDON_API(LimitStackSize), CORDON_API(LimitPrintfFifoSize), CORDON_API(LimitMallocHeapSize),
};

typedef cordon_stream *CORDON_API(Stream_t);
typedef struct CORDON_EITHER(CUevent_st, ihipEvent_t) { long long recorded_at; } cordon_event, *CORDON_API(Event_t);
typedef void (*CORDON_API(HostFn_t))(void *);
constexpr cordon_stream *CORDON_API(StreamPerThread) = nullptr, *CORDON_API(StreamLegacy) = nullptr;

#define CORDON_CALL(name) CORDON_HOST cordon_error CORDON_API(name)
#define CORDON_DONE(...) { return __VA_ARGS__, cordon_error(); }
#define CORDON_NOTHING { return cordon_error(); }
#define CORDON_FORWARD(call) { return (cordon_error)(call); }
#define CORDON_STREAM cordon_stream *stream = nullptr
#define CORDON_NAME(name) CORDON_EITHER("cuda", "hip") #name
#define CORDON_ON(name, stream, is_async) &(const CordonSimCall &)CordonSimCall{CORDON_NAME(name), stream, is_async}
#define CORDON_ORDER(order, stream, event) CORDON_FORWARD(cordon_sim_order(CORDON_SIM_##order, stream, event))

CORDON_CALL(GetLastError)() CORDON_FORWARD(cordon_sim_last_error(true))
CORDON_CALL(PeekAtLastError)() CORDON_FORWARD(cordon_sim_last_error(false))
inline const char *CORDON_API(GetErrorName)(cordon_error error) { return cordon_sim_error_text(error, true); }
inline const char *CORDON_API(GetErrorString)(cordon_error error) { return cordon_sim_error_text(error, false); }

#define CORDON_ALLOCATOR(name, memory, ...)                                                        \
    CORDON_CALL(name)(void **address, size_t bytes, ##__VA_ARGS__)                                 \
    CORDON_FORWARD(cordon_sim_allocate(address, bytes, CORDON_SIM_##memory))                       \
    template <class Type> CORDON_CALL(name)(Type **address, size_t bytes, ##__VA_ARGS__)           \
    CORDON_FORWARD(cordon_sim_allocate((void **)address, bytes, CORDON_SIM_##memory))
CORDON_ALLOCATOR(Malloc, DEVICE)
CORDON_ALLOCATOR(MallocAsync, DEVICE, cordon_stream *)
CORDON_ALLOCATOR(MallocManaged, MANAGED, unsigned = 1)
CORDON_ALLOCATOR(MallocHost, PINNED) CORDON_ALLOCATOR(MallocHost, PINNED, unsigned)
CORDON_ALLOCATOR(HostAlloc, PINNED, unsigned = 0)
CORDON_CALL(Free)(void *address) CORDON_FORWARD(cordon_sim_free(address, false, CORDON_ON(Free, nullptr, false)))
CORDON_CALL(FreeAsync)(void *address, cordon_stream *stream)
CORDON_FORWARD(cordon_sim_free(address, false, CORDON_ON(FreeAsync, stream, true)))
CORDON_CALL(FreeHost)(void *address) CORDON_FORWARD(cordon_sim_free(address, true, CORDON_ON(FreeHost, nullptr, false)))
#if !CORDON_SIM_CUDA
CORDON_ALLOCATOR(HostMalloc, PINNED, unsigned = 0)
CORDON_CALL(HostFree)(void *address) CORDON_FORWARD(cordon_sim_free(address, true, CORDON_ON(FreeHost, nullptr, false)))
#endif
template <class Type> CORDON_CALL(MallocPitch)(Type **address, size_t *pitch, size_t width, size_t height)
{ return *pitch = (width + 511) / 512 * 512, CORDON_API(Malloc)(address, *pitch * height); }
template <class Type> CORDON_CALL(HostGetDevicePointer)(Type **address, void *host, unsigned) CORDON_DONE(*address = (Type *)host)
CORDON_CALL(HostRegister)(void *address, size_t bytes, unsigned) CORDON_FORWARD(cordon_sim_allocate(&address, bytes, CORDON_SIM_REGISTERED))
CORDON_CALL(HostUnregister)(void *address) CORDON_FORWARD(cordon_sim_free(address, true, CORDON_ON(FreeHost, nullptr, false)))

typedef struct CORDON_EITHER(cudaPointerAttributes, hipPointerAttribute_t) {
    CORDON_API(MemoryType) type;
    int device;
    void *devicePointer, *hostPointer;
} cordon_pointer_facts;
CORDON_CALL(PointerGetAttributes)(cordon_pointer_facts *facts, const void *address)
{
    CordonSimMemory memory = cordon_sim_memory_at(address);
    const int types[] = {2, 3, 1, 1, 0};
    *facts = {(CORDON_API(MemoryType))types[memory], 0, memory == CORDON_SIM_PAGEABLE ? nullptr : (void *)address,
              memory == CORDON_SIM_DEVICE ? nullptr : (void *)address};
    return cordon_error();
}
template <class... Hints> CORDON_CALL(MemAdvise)(const void *, size_t, Hints...) CORDON_NOTHING
template <class... Hints> CORDON_CALL(MemPrefetchAsync)(const void *, size_t, Hints...) CORDON_NOTHING

CORDON_CALL(Memcpy)(void *to, const void *from, size_t bytes, cordon_direction direction)
CORDON_FORWARD(cordon_sim_copy(to, from, bytes, direction, CORDON_ON(Memcpy, nullptr, false)))
CORDON_CALL(MemcpyAsync)(void *to, const void *from, size_t bytes, cordon_direction direction, CORDON_STREAM)
CORDON_FORWARD(cordon_sim_copy(to, from, bytes, direction, CORDON_ON(MemcpyAsync, stream, true)))
CORDON_CALL(Memset)(void *to, int byte, size_t bytes) CORDON_FORWARD(cordon_sim_set(to, byte, bytes, CORDON_ON(Memset, nullptr, false)))
CORDON_CALL(MemsetAsync)(void *to, int byte, size_t bytes, CORDON_STREAM)
CORDON_FORWARD(cordon_sim_set(to, byte, bytes, CORDON_ON(MemsetAsync, stream, true)))

template <class Symbol> CORDON_CALL(GetSymbolAddress)(void **address, const Symbol &symbol)
{ size_t bytes; return (cordon_error)cordon_sim_symbol(&symbol, address, &bytes); }
template <class Symbol> CORDON_CALL(GetSymbolSize)(size_t *bytes, const Symbol &symbol)
{ void *address; return (cordon_error)cordon_sim_symbol(&symbol, &address, bytes); }

#define CORDON_COPIES(Async, stream, is_async, ...)                                                 \
    CORDON_CALL(Memcpy2D##Async)(void *to, size_t to_pitch, const void *from, size_t from_pitch,   \
                                 size_t width, size_t height, cordon_direction direction, ##__VA_ARGS__) \
    {                                                                                              \
        int error = 0;                                                                             \
        for (size_t row = 0; row < height && !error; row++)                                        \
            error = cordon_sim_copy((char *)to + row * to_pitch, (const char *)from + row * from_pitch, width, direction, \
                                    CORDON_ON(Memcpy2D##Async, stream, is_async));                 \
        return (cordon_error)error;                                                                \
    }                                                                                              \
    template <class Symbol>                                                                        \
    CORDON_CALL(MemcpyToSymbol##Async)(const Symbol &symbol, const void *from, size_t bytes, size_t offset = 0, \
                                       cordon_direction direction = CORDON_API(MemcpyHostToDevice), ##__VA_ARGS__) \
    {                                                                                              \
        void *to;                                                                                  \
        int error = CORDON_API(GetSymbolAddress)(&to, symbol);                                     \
        return (cordon_error)(error ? error : cordon_sim_copy((char *)to + offset, from, bytes, direction, \
                                                              CORDON_ON(MemcpyToSymbol##Async, stream, is_async))); \
    }                                                                                              \
    template <class Symbol>                                                                        \
    CORDON_CALL(MemcpyFromSymbol##Async)(void *to, const Symbol &symbol, size_t bytes, size_t offset = 0, \
                                         cordon_direction direction = CORDON_API(MemcpyDeviceToHost), ##__VA_ARGS__) \
    {                                                                                              \
        void *from;                                                                                \
        int error = CORDON_API(GetSymbolAddress)(&from, symbol);                                   \
        return (cordon_error)(error ? error : cordon_sim_copy(to, (char *)from + offset, bytes, direction, \
                                                              CORDON_ON(MemcpyFromSymbol##Async, stream, is_async))); \
    }
CORDON_COPIES(, nullptr, false) CORDON_COPIES(Async, stream, true, CORDON_STREAM)

CORDON_CALL(StreamCreateWithPriority)(cordon_stream **stream, unsigned flags, int)
CORDON_DONE(*stream = (cordon_stream *)cordon_sim_new_stream(flags))
CORDON_CALL(StreamCreateWithFlags)(cordon_stream **stream, unsigned flags) { return CORDON_API(StreamCreateWithPriority)(stream, flags, 0); }
CORDON_CALL(StreamCreate)(cordon_stream **stream) { return CORDON_API(StreamCreateWithFlags)(stream, 0); }
CORDON_CALL(DeviceGetStreamPriorityRange)(int *least, int *greatest) CORDON_DONE(*least = 0, *greatest = -5)
CORDON_CALL(StreamDestroy)(cordon_stream *) CORDON_NOTHING
CORDON_CALL(StreamSynchronize)(cordon_stream *stream) CORDON_ORDER(FINISH_STREAM, stream, nullptr)
CORDON_CALL(StreamIsCapturing)(cordon_stream *, CORDON_API(StreamCaptureStatus) *status) CORDON_DONE(*status = {})
CORDON_CALL(StreamQuery)(cordon_stream *stream) CORDON_ORDER(FINISH_STREAM, stream, nullptr)
CORDON_CALL(StreamWaitEvent)(cordon_stream *stream, cordon_event *event, unsigned = 0) CORDON_ORDER(WAIT_FOR_EVENT, stream, event)
/* Such a function may tell other threads that it has run, so the whole host is taken to have waited. */
CORDON_CALL(LaunchHostFunc)(cordon_stream *stream, void (*function)(void *), void *data)
CORDON_DONE(CORDON_API(StreamSynchronize)(stream), function(data))
CORDON_CALL(StreamAddCallback)(cordon_stream *stream, void (*function)(cordon_stream *, cordon_error, void *), void *data, unsigned)
CORDON_DONE(function(stream, CORDON_API(StreamSynchronize)(stream), data))

CORDON_CALL(EventCreate)(cordon_event **event, unsigned = 0)
CORDON_FORWARD(cordon_sim_allocate((void **)event, sizeof **event, CORDON_SIM_EVENT))
CORDON_CALL(EventCreateWithFlags)(cordon_event **event, unsigned) { return CORDON_API(EventCreate)(event); }
CORDON_CALL(EventDestroy)(cordon_event *event) CORDON_FORWARD(cordon_sim_free(event, true, nullptr))
CORDON_CALL(EventRecord)(cordon_event *event, CORDON_STREAM)
CORDON_FORWARD((event->recorded_at = cordon_sim_clock(), cordon_sim_order(CORDON_SIM_RECORD, stream, event)))
CORDON_CALL(EventSynchronize)(cordon_event *event) CORDON_ORDER(FINISH_EVENT, nullptr, event)
CORDON_CALL(EventQuery)(cordon_event *event) CORDON_ORDER(FINISH_EVENT, nullptr, event)
CORDON_CALL(EventElapsedTime)(float *milliseconds, cordon_event *start, cordon_event *end)
{
    if (!start->recorded_at || !end->recorded_at)
        return (cordon_error)cordon_sim_error(CORDON_SIM_INVALID_HANDLE, "the event was never recorded");
    return *milliseconds = (end->recorded_at - start->recorded_at) / 1e6F, cordon_error();
}

#if CORDON_SIM_CUDA
enum cudaDriverEntryPointQueryResult { cudaDriverEntryPointSuccess, cudaDriverEntryPointSymbolNotFound, cudaDriverEntryPointVersionNotSufficent };
enum cudaGetDriverEntryPointFlags { cudaEnableDefault, cudaEnableLegacyStream, cudaEnablePerThreadDefaultStream };
CORDON_CALL(GetDriverEntryPoint)(const char *name, void **function, unsigned long long, cudaDriverEntryPointQueryResult *found = nullptr)
CORDON_DONE(*function = cordon_sim_driver_function(name), found && (*found = cudaDriverEntryPointSuccess))
CORDON_CALL(GetDriverEntryPointByVersion)(const char *name, void **function, unsigned, unsigned long long flags, cudaDriverEntryPointQueryResult *found = nullptr)
{ return cudaGetDriverEntryPoint(name, function, flags, found); }
#endif

template <class Kernel> CORDON_CALL(FuncSetAttribute)(Kernel *kernel, CORDON_API(FuncAttribute) attribute, int value)
CORDON_FORWARD(attribute == CORDON_API(FuncAttributeMaxDynamicSharedMemorySize) ? cordon_sim_allow_shared((const void *)kernel, value) : 0)
template <class Kernel> CORDON_CALL(FuncSetCacheConfig)(Kernel *, int) CORDON_NOTHING

CORDON_HOST cordon_error cordon_launch(const void *kernel, CordonSimLaunch launch, void **arguments)
CORDON_FORWARD(cordon_sim_launch(kernel, &launch, arguments))

/* Clang calls this for `<<<>>>`, in HIP too, without noting that it needs the definition. */
extern "C" CORDON_HOST __attribute__((used)) cordon_error
cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared_bytes = 0, cordon_stream *stream = nullptr)
{ return cordon_launch(kernel, {grid, block, shared_bytes, stream}, arguments); }

#define CORDON_LAUNCHER(name, is_cooperative)                                                      \
    template <class Kernel>                                                                        \
    CORDON_CALL(name)(Kernel *kernel, dim3 grid, dim3 block, void **arguments, size_t shared_bytes = 0, cordon_stream *stream = nullptr) \
    { return cordon_launch((const void *)kernel, {grid, block, shared_bytes, stream, is_cooperative}, arguments); }
CORDON_LAUNCHER(LaunchKernel, false) CORDON_LAUNCHER(LaunchCooperativeKernel, true)

enum CORDON_API(LaunchAttributeID) {
    CORDON_API(LaunchAttributeIgnore), CORDON_API(LaunchAttributeCooperative) = 2, CORDON_API(LaunchAttributeClusterDimension) = 4,
    CORDON_API(LaunchAttributeProgrammaticStreamSerialization) = 6, CORDON_API(LaunchAttributePriority) = 8,
    CORDON_API(LaunchAttributePreferredClusterDimension) = 11,
};
union CORDON_API(LaunchAttributeValue) {
    char pad[64];
    int cooperative, programmaticStreamSerializationAllowed, priority;
    uint3 clusterDim, preferredClusterDim;
};
struct CORDON_API(LaunchAttribute) { CORDON_API(LaunchAttributeID) id; CORDON_API(LaunchAttributeValue) val; };
struct CORDON_API(LaunchConfig_t) {
    dim3 gridDim, blockDim;
    size_t dynamicSmemBytes;
    cordon_stream *stream;
    CORDON_API(LaunchAttribute) *attrs;
    unsigned numAttrs;
};

CORDON_CALL(LaunchKernelExC)(const CORDON_API(LaunchConfig_t) *config, const void *kernel, void **arguments)
{
    CordonSimLaunch launch = {config->gridDim, config->blockDim, config->dynamicSmemBytes, config->stream};
    for (const auto *at = config->attrs; at < config->attrs + config->numAttrs; at++) {
        if (at->id == CORDON_API(LaunchAttributeCooperative))
            launch.is_cooperative = at->val.cooperative;
        if (at->id == CORDON_API(LaunchAttributeClusterDimension))
            launch.cluster = at->val.clusterDim;
    }
    return cordon_launch(kernel, launch, arguments);
}

template <class... Types, class... Given>
CORDON_CALL(LaunchKernelEx)(const CORDON_API(LaunchConfig_t) *config, void (*kernel)(Types...), Given &&...given)
{
    return [&](Types... converted) __attribute__((always_inline)) {
        void *arguments[] = {(void *)__builtin_addressof(converted)..., nullptr};
        return CORDON_API(LaunchKernelExC)(config, (const void *)kernel, arguments);
    }(static_cast<Given &&>(given)...);
}
/* clang-format on */
