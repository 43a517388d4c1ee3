/* libnvidia-ml.so.1 for tests. Keys: `old_ecc` (the counter before the run), `no_ecc`, `holder`,
 * and these once the device has had a fault: `lost`, `query_hangs`, `remap_failed`,
 * `remap_pending`. Sensors: `celsius`, `watts`, `watt_limit` and `mhz`, which are not supported
 * when they are not set, `throttles` and `busy`; `late_holders` come with its second context. */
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
    unsigned room = *count;
    nvmlProcessInfo_t holder = {
        .pid = standin_number(device->uuid, "holder"),
        .usedGpuMemory = (unsigned long long)standin_number(device->uuid, "held_mib") << 20};
    *count = holder.pid != 0;
    if (standin_count(device->uuid, "contexts") >= 2)
        *count += standin_number(device->uuid, "late_holders");
    for (unsigned i = 0; i < MIN(room, *count); i++)
        processes[i] = holder;
    return *count <= room ? NVML_SUCCESS : NVML_ERROR_INSUFFICIENT_SIZE;
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *text, unsigned size)
{
    g_snprintf(text, size, "580.%d", standin_number("host", "driver"));
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count)
{
    g_auto(GStrv) all = standin_devices();
    *count = g_strv_length(all);
    return NVML_SUCCESS;
}

static nvmlReturn_t sense(nvmlDevice_t device, const char *key, unsigned scale, unsigned *value)
{
    *value = scale * standin_number(device->uuid, key);
    return *value ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensor,
                                      unsigned *celsius)
{
    return sense(device, "celsius", 1, celsius);
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *milliwatts)
{
    return sense(device, "watts", 1000, milliwatts);
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t device, unsigned *milliwatts)
{
    return sense(device, "watt_limit", 1000, milliwatts);
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *mhz)
{
    return sense(device, "mhz", type == NVML_CLOCK_SM, mhz);
}

nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *mhz)
{
    return sense(device, "mhz", 2, mhz);
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *utilization)
{
    *utilization = (nvmlUtilization_t){.gpu = standin_number(device->uuid, "busy")};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetEccMode(nvmlDevice_t device, nvmlEnableState_t *mode,
                                  nvmlEnableState_t *pending)
{
    *mode = *pending = NVML_FEATURE_ENABLED;
    return standin_number(device->uuid, "no_ecc") ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device,
                                                       unsigned long long *reasons)
{
    *reasons = (unsigned long long)standin_number(device->uuid, "throttles");
    return NVML_SUCCESS;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
