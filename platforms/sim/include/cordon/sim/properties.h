/* The one device, as the runtime API describes it. */
#pragma once

/* clang-format off */
typedef struct CORDON_EITHER(cudaDeviceProp, hipDeviceProp_t) {
    char name[256] = "cordon simulator";
#if !CORDON_SIM_CUDA
    char gcnArchName[256] = "gfx90a";
    size_t maxSharedMemoryPerMultiProcessor = CORDON_SIM_MAX_SHARED_BYTES(CORDON_SIM_ARCH);
#endif
    int major = CORDON_SIM_ARCH / 10, minor = CORDON_SIM_ARCH % 10, multiProcessorCount = CORDON_SIM_UNITS, warpSize = CORDON_SIM_WARP_SIZE;
    int maxThreadsPerBlock = CORDON_SIM_MAX_THREADS, maxThreadsPerMultiProcessor = CORDON_SIM_THREADS_PER_UNIT(CORDON_SIM_ARCH);
    int maxBlocksPerMultiProcessor = CORDON_SIM_BLOCKS_PER_UNIT(CORDON_SIM_ARCH);
    int maxThreadsDim[3] = {1024, 1024, CORDON_SIM_MAX_BLOCK_Z};
    int maxGridSize[3] = {INT_MAX, CORDON_SIM_MAX_GRID_YZ, CORDON_SIM_MAX_GRID_YZ};
    size_t totalGlobalMem = (size_t)CORDON_SIM_MEMORY_GIB << 30, totalConstMem = 65536, memPitch = INT_MAX, textureAlignment = 512;
    size_t sharedMemPerBlock = CORDON_SIM_DEFAULT_SHARED_BYTES, sharedMemPerBlockOptin = CORDON_SIM_MAX_SHARED_BYTES(CORDON_SIM_ARCH);
    size_t reservedSharedMemPerBlock = CORDON_SIM_RESERVED_SHARED_BYTES(CORDON_SIM_ARCH);
    size_t sharedMemPerMultiprocessor = sharedMemPerBlockOptin + reservedSharedMemPerBlock;
    int regsPerBlock = 65536, regsPerMultiprocessor = 65536, l2CacheSize = 50 << 20;
    int clockRate = 1000000, memoryClockRate = 1000000, memoryBusWidth = 5120;
    int concurrentKernels = 1, asyncEngineCount = 1, deviceOverlap = 1, canMapHostMemory = 1, unifiedAddressing = 1;
    int managedMemory = 1, concurrentManagedAccess = 1, streamPrioritiesSupported = 1, memoryPoolsSupported = 1;
    int globalL1CacheSupported = 1, localL1CacheSupported = 1;
    int cooperativeLaunch = 1, clusterLaunch = CORDON_SIM_CUDA && CORDON_SIM_ARCH >= 90, pageableMemoryAccess = 0, integrated = 0, isMultiGpuBoard = 0, ECCEnabled = 0;
    int computeMode = 0, kernelExecTimeoutEnabled = 0, tccDriver = 0, pciBusID = 0, pciDeviceID = 0, pciDomainID = 0;
} cordon_properties;

/* CUDA's name, HIP's, and the property. */
#define CORDON_ATTRIBUTES(each)                                                                    \
    each(MaxThreadsPerBlock, MaxThreadsPerBlock, maxThreadsPerBlock)                               \
    each(MaxBlockDimX, MaxBlockDimX, maxThreadsDim[0]) each(MaxGridDimX, MaxGridDimX, maxGridSize[0]) \
    each(MaxBlockDimY, MaxBlockDimY, maxThreadsDim[1]) each(MaxGridDimY, MaxGridDimY, maxGridSize[1]) \
    each(MaxBlockDimZ, MaxBlockDimZ, maxThreadsDim[2]) each(MaxGridDimZ, MaxGridDimZ, maxGridSize[2]) \
    each(MaxSharedMemoryPerBlock, MaxSharedMemoryPerBlock, sharedMemPerBlock)                      \
    each(MaxSharedMemoryPerBlockOptin, SharedMemPerBlockOptin, sharedMemPerBlockOptin)             \
    each(MaxSharedMemoryPerMultiprocessor, MaxSharedMemoryPerMultiprocessor, sharedMemPerMultiprocessor) \
    each(TotalConstantMemory, TotalConstantMemory, totalConstMem) each(WarpSize, WarpSize, warpSize) \
    each(MaxRegistersPerBlock, MaxRegistersPerBlock, regsPerBlock) each(ClockRate, ClockRate, clockRate) \
    each(MultiProcessorCount, MultiprocessorCount, multiProcessorCount)                            \
    each(MaxThreadsPerMultiProcessor, MaxThreadsPerMultiProcessor, maxThreadsPerMultiProcessor)    \
    each(ComputeCapabilityMajor, ComputeCapabilityMajor, major)                                    \
    each(ComputeCapabilityMinor, ComputeCapabilityMinor, minor)                                    \
    each(MemoryClockRate, MemoryClockRate, memoryClockRate) each(L2CacheSize, L2CacheSize, l2CacheSize) \
    each(GlobalMemoryBusWidth, MemoryBusWidth, memoryBusWidth) each(Integrated, Integrated, integrated) \
    each(ComputeMode, ComputeMode, computeMode) each(ManagedMemory, ManagedMemory, managedMemory)  \
    each(ConcurrentManagedAccess, ConcurrentManagedAccess, concurrentManagedAccess)                \
    each(MemoryPoolsSupported, MemoryPoolsSupported, memoryPoolsSupported)                         \
    each(GpuOverlap, DeviceOverlap, deviceOverlap) each(EccEnabled, EccEnabled, ECCEnabled)        \
    each(AsyncEngineCount, AsyncEngineCount, asyncEngineCount)                                     \
    each(ConcurrentKernels, ConcurrentKernels, concurrentKernels)                                  \
    each(CanMapHostMemory, CanMapHostMemory, canMapHostMemory)                                     \
    each(UnifiedAddressing, UnifiedAddressing, unifiedAddressing)                                  \
    each(MaxBlocksPerMultiprocessor, MaxBlocksPerMultiProcessor, maxBlocksPerMultiProcessor)       \
    each(MaxRegistersPerMultiprocessor, MaxRegistersPerMultiprocessor, regsPerMultiprocessor)      \
    each(ReservedSharedMemoryPerBlock, ReservedSharedMemPerBlock, reservedSharedMemPerBlock)       \
    each(CooperativeLaunch, CooperativeLaunch, cooperativeLaunch) each(ClusterLaunch, ClusterLaunch, clusterLaunch)
#define CORDON_ATTRIBUTE_NAME(cuda, hip, field) CORDON_EITHER(cudaDevAttr##cuda, hipDeviceAttribute##hip),
#define CORDON_ATTRIBUTE_VALUE(cuda, hip, field) (int)all.field,
typedef enum CORDON_EITHER(cudaDeviceAttr, hipDeviceAttribute_t) { CORDON_ATTRIBUTES(CORDON_ATTRIBUTE_NAME) } cordon_attribute;

CORDON_CALL(SetDevice)(int device)
CORDON_FORWARD(device ? cordon_sim_error(CORDON_SIM_INVALID_DEVICE, "the only device is 0") : 0)
CORDON_CALL(GetDevice)(int *device) CORDON_DONE(*device = 0)
CORDON_CALL(GetDeviceCount)(int *count) CORDON_DONE(*count = 1)
CORDON_CALL(GetDeviceProperties)(cordon_properties *all, int device)
{ return *all = cordon_properties(), CORDON_API(SetDevice)(device); }
CORDON_CALL(DeviceGetAttribute)(int *value, cordon_attribute attribute, int device)
{
    const cordon_properties all;
    const int values[] = {CORDON_ATTRIBUTES(CORDON_ATTRIBUTE_VALUE)};
    return *value = values[attribute], CORDON_API(SetDevice)(device);
}
CORDON_CALL(MemGetInfo)(size_t *free_bytes, size_t *total_bytes)
CORDON_DONE(*free_bytes = *total_bytes = cordon_properties().totalGlobalMem)
CORDON_CALL(DriverGetVersion)(int *version) CORDON_DONE(*version = CORDON_EITHER(CUDA_VERSION, HIP_VERSION))
CORDON_CALL(RuntimeGetVersion)(int *version) { return CORDON_API(DriverGetVersion)(version); }
CORDON_CALL(DeviceSynchronize)() CORDON_ORDER(FINISH_ALL, nullptr, nullptr)
CORDON_CALL(DeviceCanAccessPeer)(int *can, int, int) CORDON_DONE(*can = 0)
CORDON_CALL(DeviceSetSharedMemConfig)(int) CORDON_NOTHING
CORDON_CALL(DeviceReset)() CORDON_ORDER(FINISH_ALL, nullptr, nullptr)
CORDON_CALL(SetDeviceFlags)(unsigned) CORDON_NOTHING
CORDON_CALL(DeviceSetLimit)(int, size_t) CORDON_NOTHING
CORDON_CALL(DeviceSetCacheConfig)(int) CORDON_NOTHING
CORDON_CALL(ProfilerStart)() CORDON_NOTHING
CORDON_CALL(ProfilerStop)() CORDON_NOTHING

struct CORDON_API(FuncAttributes) {
    size_t sharedSizeBytes, constSizeBytes, localSizeBytes;
    int maxThreadsPerBlock, numRegs, ptxVersion, binaryVersion, cacheModeCA, maxDynamicSharedSizeBytes, preferredShmemCarveout;
};

template <class Kernel> CORDON_CALL(FuncGetAttributes)(CORDON_API(FuncAttributes) *all, Kernel *kernel)
{
    CordonSimKernelFacts facts;
    int error = cordon_sim_describe((const void *)kernel, 1, 0, &facts);
    *all = {facts.static_shared_bytes, 0, facts.stack_bytes, facts.max_threads, 32, CORDON_SIM_ARCH, CORDON_SIM_ARCH, 0,
            (int)facts.allowed_shared_bytes, -1};
    return (cordon_error)error;
}

/* As if registers were no limit. */
template <class Kernel>
CORDON_CALL(OccupancyMaxActiveBlocksPerMultiprocessor)(int *blocks, Kernel kernel, int threads, size_t shared_bytes)
{
    CordonSimKernelFacts facts;
    int error = cordon_sim_describe((const void *)kernel, threads, shared_bytes, &facts);
    return *blocks = facts.blocks_per_unit, (cordon_error)error;
}
template <class Kernel>
CORDON_CALL(OccupancyMaxActiveBlocksPerMultiprocessorWithFlags)(int *blocks, Kernel kernel, int threads, size_t shared_bytes, unsigned)
{ return CORDON_API(OccupancyMaxActiveBlocksPerMultiprocessor)(blocks, kernel, threads, shared_bytes); }
template <class Kernel>
CORDON_CALL(OccupancyMaxPotentialBlockSize)(int *blocks, int *threads, Kernel kernel, size_t shared_bytes = 0, int limit = 0)
{
    CORDON_API(FuncAttributes) all;
    CORDON_API(FuncGetAttributes)(&all, kernel);
    *threads = limit ? min(limit, all.maxThreadsPerBlock) : all.maxThreadsPerBlock;
    cordon_error error = CORDON_API(OccupancyMaxActiveBlocksPerMultiprocessor)(blocks, kernel, *threads, shared_bytes);
    return *blocks *= CORDON_SIM_UNITS, error;
}
/* clang-format on */
