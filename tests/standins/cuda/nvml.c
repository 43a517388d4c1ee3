/* libnvidia-ml.so.1 for tests. Keys: `old_ecc` (the counter before the run), `no_ecc`, `holder`,
 * and these once the device has had a fault: `lost`, `query_hangs`, `remap_failed`,
 * `remap_pending`, `recovery`; `events_error`; and of a MIG slice, `instance`. Sensors: `celsius`,
 * `watts`, `watt_limit` and `mhz`, which are not supported when they are not set, `throttles` and
 * `busy`; `late_holders` come with its second context. */
#include "tests/standins/standin.h"

#include <nvml.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
struct nvmlDevice_st {
    char *uuid;
    int events_seen;
};

static GPtrArray *registered;

/* As in the real library, a device has one handle. */
static nvmlDevice_t handle_of(const char *uuid)
{
    static GHashTable *handles;
    if (!handles)
        handles = g_hash_table_new(g_str_hash, g_str_equal);
    nvmlDevice_t device = g_hash_table_lookup(handles, uuid);
    if (!device) {
        device = g_new(struct nvmlDevice_st, 1);
        *device = (struct nvmlDevice_st){.uuid = g_strdup(uuid)};
        g_hash_table_insert(handles, device->uuid, device);
    }
    return device;
}

/* The GPU that a device of the file is, or is a slice of. */
static nvmlDevice_t gpu_of(const char *uuid)
{
    g_autofree char *parent = standin_text(uuid, "slice_of");
    return handle_of(parent ? parent : uuid);
}

static GPtrArray *host_gpus(void)
{
    g_auto(GStrv) all = standin_devices();
    GPtrArray *gpus = g_ptr_array_new();
    for (char **uuid = all; *uuid; uuid++)
        if (!g_ptr_array_find(gpus, gpu_of(*uuid), NULL))
            g_ptr_array_add(gpus, gpu_of(*uuid));
    return gpus;
}

static GPtrArray *slices_of(nvmlDevice_t gpu)
{
    g_auto(GStrv) all = standin_devices();
    GPtrArray *slices = g_ptr_array_new();
    for (char **uuid = all; *uuid; uuid++)
        if (gpu_of(*uuid) == gpu && handle_of(*uuid) != gpu)
            g_ptr_array_add(slices, handle_of(*uuid));
    return slices;
}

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
    *device = handle_of(uuid);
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
    if (standin_number(device->uuid, "events_error"))
        return (nvmlReturn_t)standin_number(device->uuid, "events_error");
    g_autoptr(GPtrArray) sources = slices_of(device);
    g_ptr_array_add(sources, device);
    for (guint i = 0; i < sources->len && types & nvmlEventTypeXidCriticalError; i++) {
        nvmlDevice_t source = sources->pdata[i];
        source->events_seen = standin_count(source->uuid, "xids");
        g_ptr_array_add(registered, source);
    }
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlEventSetWait_v2(nvmlEventSet_t set, nvmlEventData_t *event, unsigned timeout_ms)
{
    for (guint i = 0; i < registered->len; i++) {
        nvmlDevice_t device = registered->pdata[i];
        g_autoptr(GArray) xids = standin_heard(device->uuid, "xids");
        if (device->events_seen < (int)xids->len) {
            nvmlDevice_t gpu = gpu_of(device->uuid);
            *event = (nvmlEventData_t){
                gpu, nvmlEventTypeXidCriticalError, g_array_index(xids, int, device->events_seen++),
                gpu == device ? UINT_MAX : (unsigned)standin_number(device->uuid, "instance")};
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
    /* A test's command writes its own id to the topic `users`. */
    g_autoptr(GArray) users = standin_heard(device->uuid, "users");
    for (guint i = 0; i < users->len; i++, ++*count)
        if (*count < room)
            processes[*count] = (nvmlProcessInfo_t){.pid = g_array_index(users, int, i)};
    if (users->len)
        standin_tell(device->uuid, "users_listed", getpid());
    return *count <= room ? NVML_SUCCESS : NVML_ERROR_INSUFFICIENT_SIZE;
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *text, unsigned size)
{
    g_snprintf(text, size, "580.%d", standin_number("host", "driver"));
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count)
{
    g_autoptr(GPtrArray) gpus = host_gpus();
    *count = gpus->len;
    return standin_number("host", "nvml_error") ? NVML_ERROR_UNINITIALIZED : NVML_SUCCESS;
}

static nvmlReturn_t pick(const GPtrArray *devices, unsigned index, nvmlDevice_t *device)
{
    if (index >= devices->len)
        return NVML_ERROR_NOT_FOUND;
    *device = devices->pdata[index];
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device)
{
    g_autoptr(GPtrArray) gpus = host_gpus();
    return pick(gpus, index, device);
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t device, unsigned *count)
{
    *count = 7;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned index,
                                                 nvmlDevice_t *slice)
{
    g_autoptr(GPtrArray) slices = slices_of(device);
    return pick(slices, index, slice);
}

nvmlReturn_t nvmlDeviceGetGpuInstanceId(nvmlDevice_t device, unsigned *id)
{
    *id = (unsigned)standin_number(device->uuid, "instance");
    return gpu_of(device->uuid) == device ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *text, unsigned size)
{
    g_strlcpy(text, device->uuid, size);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *text, unsigned size)
{
    g_autofree char *model = standin_text(device->uuid, "model");
    g_strlcpy(text, model ? model : "", size);
    return NVML_SUCCESS;
}

/* Field 230 is the recovery action. The host's `recovery` key sets it on every GPU from the start.
 */
nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count, nvmlFieldValue_t *fields)
{
    for (int i = 0; i < count; i++) {
        fields[i].nvmlReturn = fields[i].fieldId == 230 ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
        fields[i].valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
        fields[i].value.uiVal =
            (unsigned)MAX(after_fault(device, "recovery"), standin_number("host", "recovery"));
    }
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
