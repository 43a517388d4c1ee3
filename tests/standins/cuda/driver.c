/* libcuda.so.1 for tests. It is compiled against cuda.h, so its calls have the real signatures.
 * Keys beyond standin.h's: `model`, `major`, `exclusive`, `slice_of`; `fastest`, which comes first
 * unless the order is PCI_BUS_ID; `hidden`, which only NVML lists; `gone`, which CUDA stops listing
 * once it has had a fault; and for the host `init_error` and `init_hangs`. */
#include "tests/standins/cuda/virtual_memory.h"
#include "tests/standins/device_benchmark.h"

#include <cuda.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
static GPtrArray *visible;
static int pending_error;
static bool has_context;

static const char *uuid_of(CUdevice device)
{
    return visible->pdata[device];
}

const char *standin_opened(void)
{
    return uuid_of(0);
}

static const char *find_masked(char *const *all, const char *item)
{
    guint64 index = 0;
    if (*all &&
        g_ascii_string_to_unsigned(item, 10, 0, g_strv_length((GStrv)all) - 1, &index, NULL))
        return all[index];
    for (; strlen(item) > strlen("GPU-") && *all; all++)
        if (g_str_has_prefix(*all, item))
            return *all;
    return NULL;
}

/* The devices that a mask picks from. */
static GStrv enumerate(void)
{
    g_auto(GStrv) all = standin_devices();
    bool by_speed = g_strcmp0(g_getenv("CUDA_DEVICE_ORDER"), "PCI_BUS_ID") != 0;
    GPtrArray *listed = g_ptr_array_new();
    for (char **uuid = all; *uuid; uuid++)
        if (!standin_number(*uuid, "hidden") &&
            !(standin_number(*uuid, "gone") && standin_count(*uuid, "xids")))
            g_ptr_array_insert(listed, by_speed && standin_number(*uuid, "fastest") ? 0 : -1,
                               g_strdup(*uuid));
    g_ptr_array_add(listed, NULL);
    return (GStrv)g_ptr_array_free(listed, FALSE);
}

CUresult cuInit(unsigned flags)
{
    standin_tell("host", "inits", getpid());
    while (standin_number("host", "init_hangs"))
        pause();
    g_auto(GStrv) all = enumerate();
    const char *mask = g_getenv("CUDA_VISIBLE_DEVICES");
    g_auto(GStrv) items = mask ? g_strsplit(mask, ",", 0) : g_strdupv(all);
    visible = g_ptr_array_new();
    for (char **item = items; *item && find_masked(all, *item); item++)
        g_ptr_array_add(visible, g_strdup(find_masked(all, *item)));
    int error = standin_number("host", "init_error");
    return error ? (CUresult)error : visible->len ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuGetErrorName(CUresult error, const char **text)
{
    *text = "CUDA_ERROR";
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **text)
{
    *text = error == CUDA_ERROR_ILLEGAL_ADDRESS ? "an illegal memory access was encountered"
                                                : "stand-in error";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    *count = visible ? (int)visible->len : 0;
    return visible ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    *device = ordinal;
    return ordinal < (int)visible->len ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device)
{
    g_autofree char *model = standin_text(uuid_of(device), "model");
    g_strlcpy(name, model, (size_t)size);
    return CUDA_SUCCESS;
}

static CUresult parse_uuid(const char *text, CUuuid *uuid)
{
    text += strlen("GPU");
    for (size_t i = 0; i < sizeof uuid->bytes; i++, text += 2) {
        text += *text == '-';
        uuid->bytes[i] = (char)(g_ascii_xdigit_value(text[0]) * 16 + g_ascii_xdigit_value(text[1]));
    }
    return CUDA_SUCCESS;
}

#undef cuDeviceGetUuid
CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device); /* NOLINT: only CUDA 12 declares it */

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device)
{
    g_autofree char *parent = standin_text(uuid_of(device), "slice_of");
    return parse_uuid(parent ? parent : uuid_of(device), uuid);
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device)
{
    return parse_uuid(uuid_of(device), uuid);
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    *value = 0;
    if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
        *value = standin_number(uuid_of(device), "major");
    if (attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)
        *value = STANDIN_UNITS;
    if (attribute == CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)
        *value = STANDIN_L2_BYTES;
    if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_MODE &&
        standin_number(uuid_of(device), "exclusive"))
        *value = CU_COMPUTEMODE_EXCLUSIVE_PROCESS;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *text, int size, CUdevice device)
{
    /* Unless a test gives them, the addresses rise in the order of the file. */
    g_auto(GStrv) all = standin_devices();
    int position = 0, bus = standin_number(uuid_of(device), "bus");
    while (all[position] && !g_str_equal(all[position], uuid_of(device)))
        position++;
    g_snprintf(text, (gulong)size, "0000:%02x:00.0", bus ? bus : position);
    return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **memory, size_t bytes, unsigned flags)
{
    *memory = g_malloc(bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *memory)
{
    return cuMemFree((CUdeviceptr)memory);
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device)
{
    *bytes = (size_t)standin_number(uuid_of(device), "memory_mib") << 20;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    *context = (CUcontext)visible;
    CUresult error = has_context ? CUDA_SUCCESS : (CUresult)standin_open(uuid_of(device));
    has_context = !error;
    return error;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *is_active)
{
    *is_active = has_context;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes)
{
    if (!standin_can_allocate(uuid_of(0), bytes))
        return CUDA_ERROR_OUT_OF_MEMORY;
    *address = (CUdeviceptr)g_malloc(bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address)
{
    g_free((void *)address);
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t *free_bytes, size_t *total)
{
    cuDeviceTotalMem(total, 0);
    *free_bytes = *total - ((size_t)standin_number(uuid_of(0), "held_mib") << 20);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes)
{
    standin_transfer((void *)to, from, bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t bytes)
{
    standin_transfer(to, (void *)from, bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemsetD8(CUdeviceptr to, unsigned char byte, size_t bytes)
{
    memset((void *)to, byte, bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char byte, size_t bytes, CUstream stream)
{
    standin_fill((void *)to, byte, bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    standin_copy((void *)to, (void *)from, bytes);
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    *event = (CUevent)g_new0(double, 1);
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event)
{
    g_free(event);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    *(double *)event = standin_clock_ms;
    return CUDA_SUCCESS;
}

#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *ms, CUevent start, CUevent end); /* NOLINT: as cuDeviceGetUuid */

CUresult cuEventElapsedTime(float *ms, CUevent start, CUevent end)
{
    *ms = (float)(*(double *)end - *(double *)start);
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    *module = (CUmodule)image;
    bool is_code = g_str_has_prefix(image, "\177ELF") || g_str_has_prefix(image, ".version");
    return is_code ? CUDA_SUCCESS : CUDA_ERROR_INVALID_IMAGE;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *symbol)
{
    *function = (CUfunction)symbol;
    return CUDA_SUCCESS;
}

/* A kernel with "stray" in its name has two more arguments, and also reads `pointer[index]`. */
static bool strays(void **arguments)
{
    return standin_is_unmapped(*(const float **)arguments[3] + *(int *)arguments[4]);
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **arguments, void **extra)
{
    if (g_str_equal((const char *)function, "sweep"))
        standin_sweep(arguments);
    else if (strstr((const char *)function, "illegal") ||
             (strstr((const char *)function, "stray") && strays(arguments)))
        pending_error = CUDA_ERROR_ILLEGAL_ADDRESS;
    else
        pending_error =
            standin_launch(uuid_of(0), (const char *)function, grid_x * block_x, arguments);
    return CUDA_SUCCESS;
}

/* Tells the tests each attribute as its id and its value. A cluster is its three digits. */
CUresult cuLaunchKernelEx(const CUlaunchConfig *launch, CUfunction function, void **arguments,
                          void **extra)
{
    for (const CUlaunchAttribute *at = launch->attrs; at < launch->attrs + launch->numAttrs; at++) {
        standin_tell(uuid_of(0), "attributes", (int)at->id);
        if (at->id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
            standin_tell(uuid_of(0), "attributes", at->value.cooperative);
        else
            standin_tell(uuid_of(0), "attributes",
                         (int)(100 * at->value.clusterDim.x + 10 * at->value.clusterDim.y +
                               at->value.clusterDim.z));
    }
    return cuLaunchKernel(function, launch->gridDimX, launch->gridDimY, launch->gridDimZ,
                          launch->blockDimX, launch->blockDimY, launch->blockDimZ,
                          launch->sharedMemBytes, launch->hStream, arguments, extra);
}

/* Tells the tests its arguments. */
CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank,
                                void *address, const cuuint64_t *shape, const cuuint64_t *strides,
                                const cuuint32_t *box, const cuuint32_t *steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill)
{
    *map = (CUtensorMap){{(cuuint64_t)address}};
    standin_tell(uuid_of(0), "map_type", (int)type);
    standin_tell(uuid_of(0), "map_swizzle", (int)swizzle);
    standin_tell(uuid_of(0), "map_fill", (int)fill);
    for (cuuint32_t i = 0; i < rank; i++) {
        standin_tell(uuid_of(0), "map_shape", (int)shape[i]);
        standin_tell(uuid_of(0), "map_box", (int)box[i]);
        if (i + 1 < rank)
            standin_tell(uuid_of(0), "map_strides", (int)strides[i]);
    }
    return (uintptr_t)map % 64 ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void)
{
    return (CUresult)pending_error;
}

/* Calls with nothing to do here, and graphs, which only a real GPU tests. */
#define ANSWER(code, name, ...)                                                                    \
    CUresult name(__VA_ARGS__)                                                                     \
    {                                                                                              \
        return code;                                                                               \
    }

ANSWER(CUDA_SUCCESS, cuCtxPushCurrent, CUcontext context)
ANSWER(CUDA_SUCCESS, cuCtxPopCurrent, CUcontext *context)
ANSWER(CUDA_SUCCESS, cuDevicePrimaryCtxRelease, CUdevice device)
ANSWER(CUDA_SUCCESS, cuCtxSetCurrent, CUcontext context)
ANSWER((CUresult)pending_error, cuEventSynchronize, CUevent event)
ANSWER(CUDA_SUCCESS, cuModuleUnload, CUmodule module)
ANSWER(CUDA_SUCCESS, cuFuncSetAttribute, CUfunction function, CUfunction_attribute key, int value)
ANSWER(CUDA_ERROR_NOT_SUPPORTED, cuGraphCreate, CUgraph *graph, unsigned flags)
ANSWER(CUDA_ERROR_NOT_SUPPORTED, cuGraphDestroy, CUgraph graph)
ANSWER(CUDA_ERROR_NOT_SUPPORTED, cuGraphAddKernelNode, CUgraphNode *node, CUgraph graph,
       const CUgraphNode *after, size_t count, const CUDA_KERNEL_NODE_PARAMS *parameters)
ANSWER(CUDA_ERROR_NOT_SUPPORTED, cuGraphInstantiateWithFlags, CUgraphExec *executable,
       CUgraph graph, unsigned long long flags)
ANSWER(CUDA_ERROR_NOT_SUPPORTED, cuGraphKernelNodeSetAttribute, CUgraphNode node,
       CUkernelNodeAttrID id, const CUkernelNodeAttrValue *value)
ANSWER(CUDA_ERROR_NOT_SUPPORTED, cuGraphUpload, CUgraphExec executable, CUstream stream)
ANSWER(CUDA_ERROR_NOT_SUPPORTED, cuGraphLaunch, CUgraphExec executable, CUstream stream)
ANSWER(CUDA_ERROR_NOT_SUPPORTED, cuGraphExecDestroy, CUgraphExec executable)
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
