/* libnvidia-ml.so.1 for tests. Keys: `old_ecc` (the counter before the run), `no_ecc`, `holder`,
 * and these once the device has had a fault: `lost`, `query_hangs`, `remap_failed`,
 * `remap_pending`. */
#include "tests/standins/standin.h"

#include <nvml.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
struct nvmlDevice_st {
    char *uuid;
    int events_seen;
};

static GPtrArray *registered;

static int after_fault(nvmlDevice_t device, const char *key)
{
    return standin_count(device->uuid, "strikes") ? standin_number(device->uuid, key) : 0;
}

nvmlReturn_t nvmlInit_v2(void)
{
    registered = g_ptr_array_new();
    return (nvmlReturn_t)standin_number("host", "nvml_error");
}

const char *nvmlErrorString(nvmlReturn_t status)
{
    return status == NVML_ERROR_GPU_IS_LOST ? "GPU is lost" : "stand-in error";
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device)
{
    if (!g_str_has_prefix(uuid, "GPU-"))
        return NVML_ERROR_NOT_FOUND;
    *device = g_new(struct nvmlDevice_st, 1);
    **device = (struct nvmlDevice_st){.uuid = g_strdup(uuid)};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t *set)
{
    *set = (nvmlEventSet_t)registered;
    return NVML_SUCCESS;
}

/* As in the real library, events from before this call are lost. */
nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t device, unsigned long long types,
                                      nvmlEventSet_t set)
{
    device->events_seen = standin_count(device->uuid, "xids");
    if (types & nvmlEventTypeXidCriticalError)
        g_ptr_array_add(registered, device);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlEventSetWait_v2(nvmlEventSet_t set, nvmlEventData_t *event, unsigned timeout_ms)
{
    for (guint i = 0; i < registered->len; i++) {
        nvmlDevice_t device = registered->pdata[i];
        g_autoptr(GArray) xids = standin_heard(device->uuid, "xids");
        if (device->events_seen < (int)xids->len) {
            *event = (nvmlEventData_t){device, nvmlEventTypeXidCriticalError,
                                       g_array_index(xids, int, device->events_seen++)};
            return NVML_SUCCESS;
        }
    }
    return NVML_ERROR_TIMEOUT;
}

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t device, nvmlMemoryErrorType_t type,
                                         nvmlEccCounterType_t counter, unsigned long long *count)
{
    while (after_fault(device, "query_hangs"))
        pause();
    if (after_fault(device, "lost"))
        return NVML_ERROR_GPU_IS_LOST;
    if (standin_number(device->uuid, "no_ecc") || type != NVML_MEMORY_ERROR_TYPE_UNCORRECTED)
        return NVML_ERROR_NOT_SUPPORTED;
    *count = standin_number(device->uuid, "old_ecc") + standin_count(device->uuid, "ecc");
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetRemappedRows(nvmlDevice_t device, unsigned *corrected,
                                       unsigned *uncorrected, unsigned *pending, unsigned *failed)
{
    *corrected = *uncorrected = 0;
    *pending = after_fault(device, "remap_pending");
    *failed = after_fault(device, "remap_failed");
    return standin_number(device->uuid, "no_ecc") ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *count,
                                                     nvmlProcessInfo_t *processes)
{
    processes[0] = (nvmlProcessInfo_t){
        .pid = standin_number(device->uuid, "holder"),
        .usedGpuMemory = (unsigned long long)standin_number(device->uuid, "held_mib") << 20};
    *count = processes[0].pid != 0;
    return NVML_SUCCESS;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
