/* Asks NVML about all the host's GPUs, whatever the mask, for the device monitor: how they are
 * numbered, and which processes use them. */
#include "platforms/cuda/module.h"
#include "platforms/gpu/health.h"
#include "platforms/gpu/library.h"

#include <nvml.h>

enum { MAX_PROCESSES = 128 };

static struct {
    __typeof__(nvmlDeviceGetCount_v2) *count;
    __typeof__(nvmlDeviceGetHandleByIndex_v2) *device;
    __typeof__(nvmlDeviceGetUUID) *uuid;
    __typeof__(nvmlDeviceGetName) *name;
    __typeof__(nvmlDeviceGetComputeRunningProcesses_v3) *processes;
} nvml;

static const LibrarySymbol SYMBOLS[] = {
    {"nvmlDeviceGetCount_v2", &nvml.count},
    {"nvmlDeviceGetHandleByIndex_v2", &nvml.device},
    {"nvmlDeviceGetUUID", &nvml.uuid},
    {"nvmlDeviceGetName", &nvml.name},
    {"nvmlDeviceGetComputeRunningProcesses_v3", &nvml.processes},
    {NULL, NULL},
};

/* One of the host's GPUs. The texts are empty if NVML cannot reach it. */
typedef struct {
    nvmlDevice_t handle;
    char uuid[NVML_DEVICE_UUID_V2_BUFFER_SIZE], model[NVML_DEVICE_NAME_V2_BUFFER_SIZE];
} HostGpu;

/* Returns the host's GPUs in NVML's order, which is that of their PCI addresses. The array is empty
 * without NVML. */
static const GArray *host_gpus(void)
{
    static GArray *gpus;
    if (gpus)
        return gpus;
    gpus = g_array_new(FALSE, TRUE, sizeof(HostGpu));
    g_auto(Result) unused = {0};
    unsigned count = 0;
    if (!library_load(CUDA_NVML_FILES, SYMBOLS, "", &unused) || nvml.count(&count) != NVML_SUCCESS)
        return gpus;
    g_array_set_size(gpus, count);
    for (unsigned i = 0; i < count; i++) {
        HostGpu *gpu = &g_array_index(gpus, HostGpu, i);
        if (nvml.device(i, &gpu->handle) != NVML_SUCCESS ||
            nvml.uuid(gpu->handle, gpu->uuid, sizeof gpu->uuid) != NVML_SUCCESS ||
            nvml.name(gpu->handle, gpu->model, sizeof gpu->model) != NVML_SUCCESS)
            *gpu = (HostGpu){0};
    }
    return gpus;
}

/* With no mask CUDA has listed every GPU, so their addresses give the order. */
static bool rank_by_address(const GArray *listed, int *numbers)
{
    for (guint i = 0; i < listed->len; i++) {
        numbers[i] = 0;
        for (guint k = 0; k < listed->len; k++) {
            int order = g_ascii_strcasecmp(g_array_index(listed, CudaDevice, k).bus_id,
                                           g_array_index(listed, CudaDevice, i).bus_id);
            if (order == 0 && k != i)
                return false;
            numbers[i] += order < 0;
        }
    }
    return true;
}

/* CUDA has shown which device each number of the inherited mask names. By default it counts the
 * fastest GPUs first, so the numbers are kept only if all GPUs are alike and NVML agrees. */
static bool keep_inherited(const GArray *listed, const char *mask, int *numbers)
{
    const GArray *gpus = host_gpus();
    for (guint i = 0; i < gpus->len; i++)
        if (!g_str_equal(g_array_index(gpus, HostGpu, i).model,
                         g_array_index(gpus, HostGpu, 0).model))
            return false;
    g_auto(GStrv) entries = g_strsplit(mask, ",", 0);
    for (guint i = 0; i < listed->len; i++) {
        guint64 number = 0;
        if (!entries[i] ||
            !g_ascii_string_to_unsigned(entries[i], 10, 0, G_MAXINT, &number, NULL) ||
            number >= gpus->len ||
            !g_str_equal(g_array_index(gpus, HostGpu, number).uuid,
                         g_array_index(listed, CudaDevice, i).uuid))
            return false;
        numbers[i] = (int)number;
    }
    return true;
}

bool cuda_deduce_numbers(const GArray *listed, int *numbers)
{
    for (guint i = 0; i < listed->len; i++)
        if (cuda_is_slice(&g_array_index(listed, CudaDevice, i)))
            return false;
    const char *mask = g_getenv("CUDA_VISIBLE_DEVICES");
    return mask ? keep_inherited(listed, mask, numbers) : rank_by_address(listed, numbers);
}

void cuda_list_processes(const GArray *listed, GArray *processes)
{
    const GArray *gpus = host_gpus();
    for (guint i = 0; i < gpus->len; i++) {
        const HostGpu *gpu = &g_array_index(gpus, HostGpu, i);
        nvmlProcessInfo_t found[MAX_PROCESSES];
        unsigned count = MAX_PROCESSES;
        if (!gpu->handle || nvml.processes(gpu->handle, &count, found) != NVML_SUCCESS)
            continue;
        for (unsigned k = 0; k < count; k++) {
            GpuProcess *process = health_add_process(processes, found[k].pid, gpu->uuid);
            for (guint index = 0; index < listed->len; index++)
                if (g_str_equal(g_array_index(listed, CudaDevice, index).physical_uuid, gpu->uuid))
                    g_array_append_val(process->devices, index);
        }
    }
}
