/* Memory, modules, launches and graphs. Code objects are real, and must fit the device's target
 * and hold the kernel. Key: `says`, with which an `error` aborts the process as ROCm does. ROCm 7
 * does so only when it is asked to. */
#include "tests/standins/hip/runtime.h"

#include <elf.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
static hipError_t pending_error, last_error;

hipError_t hipGetLastError(void)
{
    hipError_t error = last_error;
    last_error = hipSuccess;
    return error;
}

hipError_t hipMalloc(void **address, size_t bytes)
{
    if (!standin_can_allocate(standin_hip_group(0), bytes))
        return last_error = hipErrorOutOfMemory;
    *address = g_malloc(bytes);
    return hipSuccess;
}

hipError_t hipFree(void *address)
{
    g_free(address);
    return hipSuccess;
}

hipError_t hipHostMalloc(void **memory, size_t bytes, unsigned flags)
{
    *memory = g_malloc(bytes);
    return hipSuccess;
}

hipError_t hipHostFree(void *memory)
{
    return hipFree(memory);
}

hipError_t hipMemGetInfo(size_t *free_bytes, size_t *total)
{
    *total = (size_t)standin_number(standin_hip_group(0), "memory_mib") << 20;
    *free_bytes = *total - ((size_t)standin_number(standin_hip_group(0), "held_mib") << 20);
    return hipSuccess;
}

#if HIP_VERSION_MAJOR >= 7
hipError_t hipMemcpyHtoD(hipDeviceptr_t to, const void *from, size_t bytes)
#else
hipError_t hipMemcpyHtoD(hipDeviceptr_t to, void *from, size_t bytes)
#endif
{
    standin_transfer(to, from, bytes);
    return hipSuccess;
}

hipError_t hipMemcpyDtoH(void *to, hipDeviceptr_t from, size_t bytes)
{
    return hipMemcpyHtoD(to, from, bytes);
}

hipError_t hipMemsetD8(hipDeviceptr_t to, unsigned char byte, size_t bytes)
{
    memset(to, byte, bytes);
    return hipSuccess;
}

hipError_t hipMemsetD8Async(hipDeviceptr_t to, unsigned char byte, size_t bytes, hipStream_t stream)
{
    /* Clearing a large cache is only recorded, since it would take the host seconds. */
    if (bytes >= 256 << 20) {
        standin_tell(standin_hip_group(0), "cleared_mib", (int)(bytes >> 20));
        return hipSuccess;
    }
    standin_fill(to, byte, bytes);
    return hipSuccess;
}

hipError_t hipMemcpyDtoDAsync(hipDeviceptr_t to, hipDeviceptr_t from, size_t bytes,
                              hipStream_t stream)
{
    standin_copy(to, from, bytes);
    return hipSuccess;
}

hipError_t hipEventCreateWithFlags(hipEvent_t *event, unsigned flags)
{
    *event = (hipEvent_t)g_new0(double, 1);
    return hipSuccess;
}

hipError_t hipEventDestroy(hipEvent_t event)
{
    g_free(event);
    return hipSuccess;
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream)
{
    *(double *)event = standin_clock_ms;
    return hipSuccess;
}

hipError_t hipEventSynchronize(hipEvent_t event)
{
    return hipDeviceSynchronize();
}

hipError_t hipEventElapsedTime(float *ms, hipEvent_t start, hipEvent_t end)
{
    *ms = (float)(*(double *)end - *(double *)start);
    return hipSuccess;
}

static bool holds(const Elf64_Ehdr *image, const char *text)
{
    return memmem(image, image->e_shoff, text, strlen(text));
}

hipError_t hipModuleLoadData(hipModule_t *module, const void *image)
{
    *module = (hipModule_t)image;
    if (!g_str_has_prefix(image, ELFMAG) || ((const Elf64_Ehdr *)image)->e_machine != EM_AMDGPU)
        return hipErrorInvalidImage;
    g_autofree char *target = standin_text(standin_hip_group(0), "target");
    g_autofree char *name = g_strconcat("amdhsa--", g_strdelimit(target, ":", '\0'), NULL);
    return holds(image, name) ? hipSuccess : hipErrorNoBinaryForGpu;
}

hipError_t hipModuleUnload(hipModule_t module)
{
    return hipSuccess;
}

hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *symbol)
{
    *function = (hipFunction_t)symbol;
    g_autofree char *descriptor = g_strconcat(symbol, ".kd", NULL);
    return holds((const void *)module, descriptor) ? hipSuccess : hipErrorNotFound;
}

static hipError_t launch(const char *symbol, dim3 grid, dim3 block, void **arguments)
{
    if (block.x * block.y * block.z > 1024)
        return last_error = hipErrorInvalidConfiguration;
    if (g_str_equal(symbol, "sweep")) {
        standin_sweep(arguments);
        return hipSuccess;
    }
    int error = standin_launch(standin_hip_group(0), symbol, grid.x * block.x, arguments);
    pending_error = pending_error ? pending_error : (hipError_t)error;
    return hipSuccess;
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned grid_x, unsigned grid_y,
                                 unsigned grid_z, unsigned block_x, unsigned block_y,
                                 unsigned block_z, unsigned shared_bytes, hipStream_t stream,
                                 void **arguments, void **extra)
{
    return launch((const char *)function, (dim3){grid_x, grid_y, grid_z},
                  (dim3){block_x, block_y, block_z}, arguments);
}

/* NOLINTNEXTLINE(readability-redundant-declaration): ROCm declares it from 5.5 on */
hipError_t hipModuleLaunchCooperativeKernel(hipFunction_t, unsigned, unsigned, unsigned, unsigned,
                                            unsigned, unsigned, unsigned, hipStream_t, void **);

hipError_t hipModuleLaunchCooperativeKernel(hipFunction_t function, unsigned grid_x,
                                            unsigned grid_y, unsigned grid_z, unsigned block_x,
                                            unsigned block_y, unsigned block_z,
                                            unsigned shared_bytes, hipStream_t stream,
                                            void **arguments)
{
    standin_tell(standin_hip_group(0), "cooperative", (int)grid_x);
    return hipModuleLaunchKernel(function, grid_x, grid_y, grid_z, block_x, block_y, block_z,
                                 shared_bytes, stream, arguments, NULL);
}

hipError_t hipDeviceSynchronize(void)
{
    g_autofree char *words = standin_text(standin_hip_group(0), "says");
    bool aborts = standin_number("host", "version") < 70000000 ||
                  g_strcmp0(g_getenv("HIP_SKIP_ABORT_ON_GPU_ERROR"), "0") == 0;
    if (pending_error && words && aborts) {
        g_printerr("%s\n", words);
        abort();
    }
    return pending_error;
}

struct hipGraphNode {
    hipKernelNodeParams parameters;
    GPtrArray *after;
    bool has_run;
};

static void node_free(void *node)
{
    g_ptr_array_unref(((hipGraphNode_t)node)->after);
    g_free(node);
}

hipError_t hipGraphCreate(hipGraph_t *graph, unsigned flags)
{
    *graph = (hipGraph_t)g_ptr_array_new_with_free_func(node_free);
    return hipSuccess;
}

hipError_t hipGraphDestroy(hipGraph_t graph)
{
    g_ptr_array_unref((GPtrArray *)graph);
    return hipSuccess;
}

hipError_t hipGraphAddKernelNode(hipGraphNode_t *node, hipGraph_t graph,
                                 const hipGraphNode_t *after, size_t count,
                                 const hipKernelNodeParams *parameters)
{
    *node = g_new(struct hipGraphNode, 1);
    **node = (struct hipGraphNode){*parameters, g_ptr_array_new()};
    for (size_t i = 0; i < count; i++)
        g_ptr_array_add((*node)->after, after[i]);
    g_ptr_array_add((GPtrArray *)graph, *node);
    standin_tell(standin_hip_group(0), "edges", (int)count);
    return hipSuccess;
}

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t *executable, hipGraph_t graph,
                                        unsigned long long flags)
{
    *executable = (hipGraphExec_t)g_ptr_array_ref((GPtrArray *)graph);
    return hipSuccess;
}

hipError_t hipGraphExecDestroy(hipGraphExec_t executable)
{
    return hipGraphDestroy((hipGraph_t)executable);
}

/* Runs the last node first, so that a missing edge gives a wrong answer. */
static void run_nodes(const GPtrArray *nodes)
{
    for (guint i = nodes->len; i-- > 0;) {
        hipGraphNode_t node = nodes->pdata[i];
        if (node->has_run)
            continue;
        node->has_run = true;
        run_nodes(node->after);
        launch(node->parameters.func, node->parameters.gridDim, node->parameters.blockDim,
               node->parameters.kernelParams);
    }
}

hipError_t hipGraphLaunch(hipGraphExec_t executable, hipStream_t stream)
{
    run_nodes((GPtrArray *)executable);
    return hipSuccess;
}

/* The compiler turns <<<>>> into calls of the functions below. */
static dim3 pushed_grid, pushed_block;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void *__hipRegisterFatBinary(const void *wrapper);
void __hipUnregisterFatBinary(void *handle);
void __hipRegisterFunction(void *handle);

void *__hipRegisterFatBinary(const void *wrapper)
{
    return (void *)wrapper;
}

void __hipUnregisterFatBinary(void *handle)
{
}

void __hipRegisterFunction(void *handle)
{
}

hipError_t __hipPushCallConfiguration(dim3 grid, dim3 block, size_t shared, hipStream_t stream)
{
    pushed_grid = grid;
    pushed_block = block;
    return hipSuccess;
}

hipError_t __hipPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, hipStream_t *stream)
{
    *grid = pushed_grid;
    *block = pushed_block;
    return hipSuccess;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

hipError_t hipLaunchKernel(const void *function, dim3 grid, dim3 block, void **arguments,
                           size_t shared, hipStream_t stream)
{
    return launch("called", grid, block, arguments);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
