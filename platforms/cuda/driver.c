/* The CUDA driver API: loading it, listing and opening devices, and whom its errors blame. */
#include "platforms/cuda/module.h"
#include "platforms/gpu/device.h"
#include "platforms/gpu/library.h"

#include <cuda.h>

static struct {
    __typeof__(cuInit) *init;
    __typeof__(cuGetErrorName) *error_name;
    __typeof__(cuGetErrorString) *error_string;
    __typeof__(cuDeviceGetCount) *count;
    __typeof__(cuDeviceGet) *device;
    __typeof__(cuDeviceGetName) *name;
    __typeof__(cuDeviceGetUuid) *uuid, *physical_uuid;
    __typeof__(cuDeviceGetPCIBusId) *bus_id;
    __typeof__(cuDeviceGetAttribute) *attribute;
    __typeof__(cuDeviceTotalMem) *total_memory;
    __typeof__(cuDevicePrimaryCtxRetain) *retain_context;
    __typeof__(cuCtxSetCurrent) *set_context;
    __typeof__(cuFuncSetAttribute) *set_function_attribute;
    __typeof__(cuLaunchKernelEx) *launch;
    __typeof__(cuGraphKernelNodeSetAttribute) *set_node_attribute;
    __typeof__(cuTensorMapEncodeTiled) *encode_tiled;
    int (*add_kernel_node)(void **node, void *graph, void *const *after, size_t after_count,
                           const CUDA_KERNEL_NODE_PARAMS_v2 *parameters);
} cu;

/* Versioned names are spelled out: the header's macros choose versions that older drivers lack. */
static const LibrarySymbol SYMBOLS[] = {
    {"cuInit", &cu.init},
    {"cuGetErrorName", &cu.error_name},
    {"cuGetErrorString", &cu.error_string},
    {"cuDeviceGetCount", &cu.count},
    {"cuDeviceGet", &cu.device},
    {"cuDeviceGetName", &cu.name},
    {"cuDeviceGetUuid", &cu.physical_uuid},
    {"cuDeviceGetUuid_v2", &cu.uuid},
    {"cuDeviceGetPCIBusId", &cu.bus_id},
    {"cuDeviceGetAttribute", &cu.attribute},
    {"cuDeviceTotalMem_v2", &cu.total_memory},
    {"cuDevicePrimaryCtxRetain", &cu.retain_context},
    {"cuCtxSetCurrent", &cu.set_context},
    {"cuFuncSetAttribute", &cu.set_function_attribute},
    {"cuMemAlloc_v2", &gpu_driver.allocate},
    {"cuMemFree_v2", &gpu_driver.release},
    {"cuMemHostAlloc", &gpu_driver.allocate_pinned},
    {"cuMemFreeHost", &gpu_driver.release_pinned},
    {"cuMemGetInfo_v2", &gpu_driver.memory_info},
    {"cuMemcpyHtoD_v2", &gpu_driver.upload},
    {"cuMemcpyDtoH_v2", &gpu_driver.download},
    {"cuMemsetD8_v2", &gpu_driver.fill},
    {"cuMemsetD8Async", &gpu_driver.fill_async},
    {"cuMemcpyDtoDAsync_v2", &gpu_driver.copy},
    {"cuEventCreate", &gpu_driver.create_event},
    {"cuEventDestroy_v2", &gpu_driver.destroy_event},
    {"cuEventRecord", &gpu_driver.record_event},
    {"cuEventSynchronize", &gpu_driver.wait_event},
    {"cuEventElapsedTime", &gpu_driver.elapsed_ms},
    {"cuModuleLoadData", &gpu_driver.load_module},
    {"cuModuleUnload", &gpu_driver.unload_module},
    {"cuModuleGetFunction", &gpu_driver.get_function},
    {"cuLaunchKernel", &gpu_driver.launch},
    {"cuLaunchKernelEx", &cu.launch},
    {"cuGraphKernelNodeSetAttribute", &cu.set_node_attribute},
    {"cuTensorMapEncodeTiled", &cu.encode_tiled},
    {"cuCtxSynchronize", &gpu_driver.synchronize},
    {"cuGraphCreate", &gpu_driver.create_graph},
    {"cuGraphDestroy", &gpu_driver.destroy_graph},
    {"cuGraphAddKernelNode_v2", &cu.add_kernel_node},
    {"cuGraphInstantiateWithFlags", &gpu_driver.instantiate_graph},
    {"cuGraphUpload", &gpu_driver.upload_graph},
    {"cuGraphLaunch", &gpu_driver.launch_graph},
    {"cuGraphExecDestroy", &gpu_driver.destroy_executable},
    {NULL, NULL},
};

/* This implements probe_word of probe.h. It is written in PTX so that it needs only the driver, and
 * no toolkit, on the runner. */
static const char PROBE_PTX[] = ".version 6.0\n"
                                ".target sm_50\n"
                                ".address_size 64\n"
                                ".visible .entry probe(.param .u64 words) {\n"
                                "  .reg .pred more;\n"
                                "  .reg .u32 word, part, lane, index, round, slot, base;\n"
                                "  .reg .u64 address;\n"
                                "  .reg .f32 low;\n"
                                "  .shared .align 4 .u32 exchange[256];\n"
                                "  mov.u32 lane, %tid.x;\n"
                                "  mov.u32 index, %ctaid.x;\n"
                                "  mad.lo.u32 index, index, 256, lane;\n"
                                "  ld.param.u64 address, [words];\n"
                                "  mad.wide.u32 address, index, 4, address;\n"
                                "  ld.u32 word, [address];\n"
                                "  mov.u32 round, 0;\n"
                                "mix:\n"
                                "  mad.lo.u32 word, word, 1664525, 1013904223;\n"
                                "  shr.u32 part, word, 15;\n"
                                "  xor.b32 word, word, part;\n"
                                "  and.b32 part, word, 4095;\n"
                                "  cvt.rn.f32.u32 low, part;\n"
                                "  fma.rn.f32 low, low, low, low;\n"
                                "  cvt.rzi.u32.f32 part, low;\n"
                                "  add.u32 word, word, part;\n"
                                "  add.u32 round, round, 1;\n"
                                "  setp.lt.u32 more, round, 4;\n"
                                "  @more bra mix;\n"
                                "  mov.u32 base, exchange;\n"
                                "  mad.lo.u32 slot, lane, 4, base;\n"
                                "  st.shared.u32 [slot], word;\n"
                                "  bar.sync 0;\n"
                                "  xor.b32 lane, lane, 1;\n"
                                "  mad.lo.u32 slot, lane, 4, base;\n"
                                "  ld.shared.u32 word, [slot];\n"
                                "  st.u32 [address], word;\n"
                                "  ret;\n"
                                "}\n";

/* A `call` returns the runtime's errors, which have the driver's numbers. Not every cuda.h names
 * these two. */
enum { INSUFFICIENT_DRIVER = 35, CALL_REQUIRES_NEWER_DRIVER = 36 };

#define OLD_DRIVER "update the driver, or use a toolkit no newer than it"
#define MPS "check the MPS server"

static const GpuBlame BLAME[] = {
    {CUDA_ERROR_ECC_UNCORRECTABLE, OUTCOME_DEVICE_ERROR, NULL},
    {CUDA_ERROR_NVLINK_UNCORRECTABLE, OUTCOME_DEVICE_ERROR, NULL},
    {CUDA_ERROR_DEVICE_UNAVAILABLE, OUTCOME_BUSY, NULL},
    {CUDA_ERROR_STUB_LIBRARY, OUTCOME_ENVIRONMENT_ERROR,
     "take the toolkit's stubs directory off LD_LIBRARY_PATH"},
    {CUDA_ERROR_SYSTEM_NOT_READY, OUTCOME_ENVIRONMENT_ERROR, "start nvidia-fabricmanager"},
    {CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, OUTCOME_ENVIRONMENT_ERROR,
     "reboot, or install the libcuda that matches the kernel module"},
    {CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE, OUTCOME_ENVIRONMENT_ERROR,
     "remove the cuda-compat package, or update the driver"},
    {INSUFFICIENT_DRIVER, OUTCOME_ENVIRONMENT_ERROR, OLD_DRIVER},
    {CALL_REQUIRES_NEWER_DRIVER, OUTCOME_ENVIRONMENT_ERROR, OLD_DRIVER},
    {CUDA_ERROR_INVALID_IMAGE, OUTCOME_ENVIRONMENT_ERROR, OLD_DRIVER},
    {CUDA_ERROR_INVALID_SOURCE, OUTCOME_ENVIRONMENT_ERROR, OLD_DRIVER},
    {CUDA_ERROR_UNSUPPORTED_PTX_VERSION, OUTCOME_ENVIRONMENT_ERROR, OLD_DRIVER},
    {CUDA_ERROR_MPS_CONNECTION_FAILED, OUTCOME_ENVIRONMENT_ERROR, MPS},
    {CUDA_ERROR_MPS_RPC_FAILURE, OUTCOME_ENVIRONMENT_ERROR, MPS},
    {CUDA_ERROR_MPS_CLIENT_TERMINATED, OUTCOME_ENVIRONMENT_ERROR, MPS},
    {CUDA_ERROR_MPS_SERVER_NOT_READY, OUTCOME_BUSY, NULL},
    {CUDA_ERROR_MPS_MAX_CLIENTS_REACHED, OUTCOME_BUSY, NULL},
    {CUDA_ERROR_MPS_MAX_CONNECTIONS_REACHED, OUTCOME_BUSY, NULL},
    {CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, OUTCOME_FAULT,
     "all its blocks must fit on the device at once, so use fewer"},
    {CUDA_ERROR_JIT_COMPILER_NOT_FOUND, OUTCOME_ENVIRONMENT_ERROR,
     "install the driver's libnvidia-ptxjitcompiler"},
    {CUDA_ERROR_JIT_COMPILATION_DISABLED, OUTCOME_ENVIRONMENT_ERROR, "unset CUDA_DISABLE_PTX_JIT"},
    {0},
};

static void name_error(int code, const char **name, const char **meaning)
{
    cu.error_name((CUresult)code, name);
    cu.error_string((CUresult)code, meaning);
    *name = *name ? *name : "CUDA";
}

static bool load(Result *result)
{
    return library_load(CUDA_DRIVER_FILES, SYMBOLS,
                        "install the NVIDIA driver, or start the container with access to the GPUs",
                        result);
}

static bool open_device(Result *result)
{
    if (!load(result))
        return false;
    CUdevice device = 0;
    CUcontext context = NULL;
    CUresult code = cu.init(0);
    code = code ? code : cu.device(&device, 0);
    code = code ? code : cu.retain_context(&context, device);
    code = code ? code : cu.set_context(context);
    return gpu_check_open((int)code, result);
}

static int attribute_of_opened(int *value, CUdevice_attribute attribute)
{
    CUdevice device = 0;
    CUresult code = cu.device(&device, 0);
    return (int)(code ? code : cu.attribute(value, attribute, device));
}

static int cache_bytes(int *bytes)
{
    return attribute_of_opened(bytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
}

static int describe_opened(int *units, int *is_integrated)
{
    int code = attribute_of_opened(units, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    return code ? code : attribute_of_opened(is_integrated, CU_DEVICE_ATTRIBUTE_INTEGRATED);
}

static int allow_shared_bytes(void *function, unsigned bytes)
{
    /* Static and dynamic shared memory count together against the default limit of 48 KB. */
    return bytes == 0 ? 0
                      : (int)cu.set_function_attribute(
                            function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, (int)bytes);
}

#define NEEDS_SM_90 "sm_90 or later; add `requires: {arch: sm_90}` to skip the task here"

static bool is_before_sm_90(void)
{
    int major = 0;
    return attribute_of_opened(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) == 0 &&
           major < 9;
}

static const char *why_no_attributes(const KernelLaunch *launch, bool is_in_graph)
{
    return launch->cluster[0] && is_before_sm_90() ? "a `cluster` needs " NEEDS_SM_90 : NULL;
}

/* The attributes of a launch, in a stream or in a graph. */
typedef struct {
    CUlaunchAttribute all[2];
    unsigned count;
} Attributes;

static CUresult list_attributes(GpuKernel kernel, Attributes *attributes)
{
    enum { MAX_PORTABLE_CLUSTER = 8 };
    const uint32_t *size = kernel.launch->cluster;
    *attributes = (Attributes){0};
    if (kernel.launch->is_cooperative)
        attributes->all[attributes->count++] =
            (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
    if (size[0])
        attributes->all[attributes->count++] =
            (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                .value.clusterDim = {size[0], size[1], size[2]}};
    return size[0] * size[1] * size[2] <= MAX_PORTABLE_CLUSTER
               ? CUDA_SUCCESS
               : cu.set_function_attribute(kernel.function,
                                           CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
}

static int launch_with_attributes(GpuKernel kernel)
{
    const uint32_t *grid = kernel.launch->grid, *block = kernel.launch->block;
    Attributes attributes;
    CUresult code = list_attributes(kernel, &attributes);
    CUlaunchConfig configuration = {grid[0],
                                    grid[1],
                                    grid[2],
                                    block[0],
                                    block[1],
                                    block[2],
                                    kernel.launch->shared_bytes,
                                    .attrs = attributes.all,
                                    .numAttrs = attributes.count};
    return (int)(code ? code
                      : cu.launch(&configuration, kernel.function, kernel.launch->arguments, NULL));
}

G_STATIC_ASSERT((int)TENSOR_MAP_I32 == CU_TENSOR_MAP_DATA_TYPE_INT32 &&
                (int)TENSOR_MAP_F16 == CU_TENSOR_MAP_DATA_TYPE_FLOAT16 &&
                (int)TENSOR_MAP_BF16 == CU_TENSOR_MAP_DATA_TYPE_BFLOAT16 &&
                TENSOR_MAP_BYTES == sizeof(CUtensorMap));

static bool encode_tensor_map(const TensorMap *map, void *encoded, Result *result)
{
    static const cuuint32_t EVERY_ELEMENT[TENSOR_MAP_MAX_RANK] = {1, 1, 1, 1, 1};
    if (is_before_sm_90())
        return result_set(result, OUTCOME_ENVIRONMENT_ERROR, "a `tensor_map` needs " NEEDS_SM_90);
    CUtensorMap aligned;
    CUtensorMapSwizzle swizzle = map->swizzle_bytes == 128  ? CU_TENSOR_MAP_SWIZZLE_128B
                                 : map->swizzle_bytes == 64 ? CU_TENSOR_MAP_SWIZZLE_64B
                                 : map->swizzle_bytes == 32 ? CU_TENSOR_MAP_SWIZZLE_32B
                                                            : CU_TENSOR_MAP_SWIZZLE_NONE;
    /* The driver takes no stride for the innermost axis. */
    CUresult code = cu.encode_tiled(
        &aligned, (CUtensorMapDataType)map->type, map->rank, GSIZE_TO_POINTER(map->address),
        map->shape, map->stride_bytes + 1, map->box, EVERY_ELEMENT, CU_TENSOR_MAP_INTERLEAVE_NONE,
        swizzle, CU_TENSOR_MAP_L2_PROMOTION_NONE,
        map->fills_nan ? CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA
                       : CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    return gpu_check((int)code, "encoding a tensor map", result) &&
           memcpy(encoded, &aligned, sizeof aligned);
}

static int add_kernel_node(void **node, void *graph, void *const *after, size_t after_count,
                           GpuKernel kernel)
{
    const uint32_t *grid = kernel.launch->grid, *block = kernel.launch->block;
    CUDA_KERNEL_NODE_PARAMS_v2 parameters = {kernel.function,
                                             grid[0],
                                             grid[1],
                                             grid[2],
                                             block[0],
                                             block[1],
                                             block[2],
                                             kernel.launch->shared_bytes,
                                             .kernelParams = kernel.launch->arguments};
    Attributes attributes;
    int code = (int)list_attributes(kernel, &attributes);
    code = code ? code : cu.add_kernel_node(node, graph, after, after_count, &parameters);
    for (unsigned i = 0; code == 0 && i < attributes.count; i++)
        code = (int)cu.set_node_attribute(*node, attributes.all[i].id, &attributes.all[i].value);
    return code;
}

static const void *probe_image(Result *result)
{
    return PROBE_PTX;
}

GpuDriver gpu_driver = {
    .open = open_device,
    .cache_bytes = cache_bytes,
    .describe = describe_opened,
    .page_bytes = cuda_page_bytes,
    .map = cuda_map,
    .unmap = cuda_unmap,
    .allow_shared_bytes = allow_shared_bytes,
    .launch_with_attributes = launch_with_attributes,
    .why_no_attributes = why_no_attributes,
    .encode_tensor_map = encode_tensor_map,
    .add_kernel_node = add_kernel_node,
    .name_error = name_error,
    .blame = BLAME,
    .out_of_memory = CUDA_ERROR_OUT_OF_MEMORY,
    .probe_image = probe_image,
    .sweep_image = cuda_sweep_image,
};

static char *format_uuid(const char *kind, const CUuuid *uuid)
{
    GString *text = g_string_new(kind);
    for (size_t i = 0; i < sizeof uuid->bytes; i++) {
        bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        g_string_append_printf(text, "%s%02x", starts_group ? "-" : "", (guchar)uuid->bytes[i]);
    }
    return g_string_free(text, FALSE);
}

static CUresult describe(int ordinal, GArray *devices, GArray *listed)
{
    CUdevice device = 0;
    CUuuid uuid = {0}, physical = {0};
    char name[256] = "";
    int major = 0, minor = 0, mode = 0, units = 0;
    size_t memory = 0;
    CUresult code = cu.device(&device, ordinal);
    code = code ? code : cu.uuid(&uuid, device);
    code = code ? code : cu.physical_uuid(&physical, device);
    code = code ? code : cu.name(name, sizeof name, device);
    code = code ? code : cu.total_memory(&memory, device);
    code = code ? code : cu.attribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    code = code ? code : cu.attribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    code = code ? code : cu.attribute(&mode, CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, device);
    code = code ? code : cu.attribute(&units, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device);
    if (code != CUDA_SUCCESS)
        return code;
    bool is_slice = memcmp(&uuid, &physical, sizeof uuid) != 0;
    DeviceInfo info = {.uuid = format_uuid(is_slice ? "MIG" : "GPU", &uuid),
                       .model = g_strdup(name),
                       .arch = g_strdup_printf("sm_%d%d", major, minor),
                       .memory_bytes = memory,
                       .units = units,
                       .exclusive = mode != CU_COMPUTEMODE_DEFAULT};
    if (cu.bus_id(info.bus_id, sizeof info.bus_id, device) != CUDA_SUCCESS)
        *info.bus_id = '\0';
    g_array_append_val(devices, info);
    CudaDevice own = {g_strdup(info.uuid), format_uuid("GPU", &physical)};
    g_strlcpy(own.bus_id, info.bus_id, sizeof own.bus_id);
    g_array_append_val(listed, own);
    return CUDA_SUCCESS;
}

/* The driver reads CUDA_VISIBLE_DEVICES itself, so every form of mask means what it does to any
 * other CUDA program. */
bool cuda_list_devices(GArray *devices, GArray *listed, Result *result)
{
    if (!load(result))
        return false;
    int count = 0;
    CUresult code = cu.init(0);
    code = code ? code : cu.count(&count);
    for (int i = 0; code == CUDA_SUCCESS && i < count; i++)
        code = describe(i, devices, listed);
    const char *mask = g_getenv("CUDA_VISIBLE_DEVICES");
    bool is_none = code == CUDA_ERROR_NO_DEVICE || (code == CUDA_SUCCESS && count == 0);
    if (mask && (is_none || code == CUDA_ERROR_INVALID_DEVICE))
        return result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                          "no CUDA device is visible with CUDA_VISIBLE_DEVICES='%s'; correct or "
                          "unset it",
                          mask);
    if (is_none)
        return result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                          "the driver finds no CUDA device; use a runner that has one, or "
                          "`-p cudasim`");
    return gpu_check((int)code, "starting the CUDA driver", result);
}
