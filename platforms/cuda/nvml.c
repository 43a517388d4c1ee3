/* Evidence about a GPU's hardware, from NVML: Xid events, ECC counters, row remapping, and the
 * recovery action that the driver asks for. */
#include "platforms/cuda/module.h"
#include "platforms/gpu/health.h"
#include "platforms/gpu/library.h"

#include <nvml.h>

enum { EVENT_WAIT_MS = 20, MAX_EVENTS_PER_CHECK = 1000, MAX_HOLDERS = 128 };

/* The nvml.h of CUDA 12.1 lacks this field and its values. A driver that does not know the field
 * returns an error for it. */
enum { FIELD_RECOVERY_ACTION = 230, ACTION_REBOOT = 2 };

/* The GPU instance id that NVML gives for a whole GPU, and for an event that concerns every slice.
 */
#define WHOLE_GPU UINT_MAX

static struct {
    __typeof__(nvmlInit_v2) *init;
    __typeof__(nvmlErrorString) *error_string;
    __typeof__(nvmlDeviceGetHandleByUUID) *device;
    __typeof__(nvmlDeviceGetCount_v2) *count;
    __typeof__(nvmlDeviceGetHandleByIndex_v2) *device_at;
    __typeof__(nvmlEventSetCreate) *create_events;
    __typeof__(nvmlDeviceRegisterEvents) *register_events;
    __typeof__(nvmlEventSetWait_v2) *wait_event;
    __typeof__(nvmlDeviceGetTotalEccErrors) *ecc_errors;
    __typeof__(nvmlDeviceGetRemappedRows) *remapped_rows;
    __typeof__(nvmlDeviceGetComputeRunningProcesses_v3) *processes;
    __typeof__(nvmlDeviceGetFieldValues) *fields;
    __typeof__(nvmlDeviceGetGpuInstanceId) *instance;
    __typeof__(nvmlDeviceGetMaxMigDeviceCount) *max_slices;
    __typeof__(nvmlDeviceGetMigDeviceHandleByIndex) *slice;
} nvml;

static const LibrarySymbol SYMBOLS[] = {
    {"nvmlInit_v2", &nvml.init},
    {"nvmlErrorString", &nvml.error_string},
    {"nvmlDeviceGetHandleByUUID", &nvml.device},
    {"nvmlDeviceGetCount_v2", &nvml.count},
    {"nvmlDeviceGetHandleByIndex_v2", &nvml.device_at},
    {"nvmlEventSetCreate", &nvml.create_events},
    {"nvmlDeviceRegisterEvents", &nvml.register_events},
    {"nvmlEventSetWait_v2", &nvml.wait_event},
    {"nvmlDeviceGetTotalEccErrors", &nvml.ecc_errors},
    {"nvmlDeviceGetRemappedRows", &nvml.remapped_rows},
    {"nvmlDeviceGetComputeRunningProcesses_v3", &nvml.processes},
    {"nvmlDeviceGetFieldValues", &nvml.fields},
    {"nvmlDeviceGetGpuInstanceId", &nvml.instance},
    {"nvmlDeviceGetMaxMigDeviceCount", &nvml.max_slices},
    {"nvmlDeviceGetMigDeviceHandleByIndex", &nvml.slice},
    {NULL, NULL},
};

typedef struct {
    unsigned number;
    Evidence evidence;
    const char *meaning;
} Xid;

/* An Xid that is not listed blames nobody, and leaves the decision to the probe and the recovery
 * action. The same holds for 109, which applications can raise, and for 144 to 150, whose events do
 * not say whether they are fatal. */
static const Xid XIDS[] = {
    {13, EVIDENCE_NONE, "graphics engine exception"},
    {31, EVIDENCE_NONE, "GPU memory page fault"},
    {43, EVIDENCE_NONE, "the application's work was stopped"},
    {45, EVIDENCE_NONE, "clean-up after an ended process"},
    {46, EVIDENCE_HARDWARE, "the GPU stopped processing"},
    {48, EVIDENCE_HARDWARE, "double-bit ECC error"},
    {62, EVIDENCE_HARDWARE, "internal micro-controller halt"},
    {63, EVIDENCE_NONE, "a memory row is to be remapped"},
    {64, EVIDENCE_HARDWARE, "row remapping failed"},
    {74, EVIDENCE_HARDWARE, "NVLink error"},
    {79, EVIDENCE_HARDWARE, "the GPU has fallen off the bus"},
    {92, EVIDENCE_NONE, "high rate of corrected ECC errors"},
    {94, EVIDENCE_CONTAINED, "contained memory error"},
    {95, EVIDENCE_HARDWARE, "uncontained memory error"},
    {109, EVIDENCE_NONE, "context switch timeout"},
    {110, EVIDENCE_HARDWARE, "security fault"},
    {119, EVIDENCE_HARDWARE, "GSP RPC timeout"},
    {120, EVIDENCE_HARDWARE, "GSP error"},
    {136, EVIDENCE_HARDWARE, "link training failed"},
    {140, EVIDENCE_HARDWARE, "unrecovered ECC error"},
    {143, EVIDENCE_HARDWARE, "GPU initialisation error"},
    {144, EVIDENCE_NONE, "NVLink 5 error"},
    {145, EVIDENCE_NONE, "NVLink 5 error"},
    {146, EVIDENCE_NONE, "NVLink 5 error"},
    {147, EVIDENCE_NONE, "NVLink 5 error"},
    {148, EVIDENCE_NONE, "NVLink 5 error"},
    {149, EVIDENCE_NONE, "NVLink 5 error"},
    {150, EVIDENCE_NONE, "NVLink 5 error"},
    {154, EVIDENCE_NONE, "the recovery action changed"},
    {155, EVIDENCE_HARDWARE, "software-defined NVLink error"},
    {156, EVIDENCE_HARDWARE, "a part of the GPU was retired"},
    {158, EVIDENCE_HARDWARE, "fatal timeout"},
};

/* Indexed by the value of FIELD_RECOVERY_ACTION, in which 0 means that no action is needed. */
static const struct {
    Evidence evidence;
    const char *meaning;
} RECOVERY_ACTIONS[] = {
    [1] = {EVIDENCE_HARDWARE, "the driver asks for a reset of the GPU"},
    [ACTION_REBOOT] = {EVIDENCE_HARDWARE, "the driver asks for a reboot of the host"},
    [3] = {EVIDENCE_NONE, "the driver asks for peer-to-peer traffic to stop"},
    [4] = {EVIDENCE_HARDWARE, "the driver asks for the GPU to be drained and reset"},
};

/* What the device monitor remembers about a listed device between checks. */
typedef struct {
    nvmlReturn_t status;       /* the result of looking up its handle */
    nvmlDevice_t handle;       /* of the whole GPU, also for a MIG slice */
    nvmlReturn_t event_status; /* the result of registering for its Xid events */
    unsigned instance;         /* the GPU instance that a slice lies in, or WHOLE_GPU */
    int unlisted_slices;       /* slices of the same GPU that CUDA has not listed */
    bool neighbour_had_error;  /* another slice's contained error explains a rise of the counter */
    uint64_t uncorrected_errors;
    GArray *xids; /* unsigned: seen and not yet reported */
} Gpu;

static GArray *gpus;
static nvmlEventSet_t events;
static Result unavailable;

static nvmlReturn_t read_ecc(const Gpu *gpu, unsigned long long *count)
{
    return nvml.ecc_errors(gpu->handle, NVML_MEMORY_ERROR_TYPE_UNCORRECTED, NVML_VOLATILE_ECC,
                           count);
}

static void find_slice(Gpu *gpu, const CudaDevice *device, const GArray *listed)
{
    nvmlDevice_t slice = NULL;
    if (nvml.device(device->uuid, &slice) != NVML_SUCCESS ||
        nvml.instance(slice, &gpu->instance) != NVML_SUCCESS)
        gpu->instance = WHOLE_GPU;
    /* Under a mask, the other slices are left out on purpose. */
    unsigned most = 0;
    if (g_getenv("CUDA_VISIBLE_DEVICES") || nvml.max_slices(gpu->handle, &most) != NVML_SUCCESS)
        return;
    for (unsigned i = 0; i < most; i++)
        gpu->unlisted_slices += nvml.slice(gpu->handle, i, &slice) == NVML_SUCCESS;
    for (guint i = 0; i < listed->len; i++)
        gpu->unlisted_slices -=
            g_str_equal(g_array_index(listed, CudaDevice, i).physical_uuid, device->physical_uuid);
}

void cuda_watch(const GArray *listed)
{
    if (!library_load(CUDA_NVML_FILES, SYMBOLS, "Xid events and ECC counters are not read",
                      &unavailable))
        return;
    nvmlReturn_t status = nvml.init();
    if (status != NVML_SUCCESS) {
        result_set(&unavailable, OUTCOME_ENVIRONMENT_ERROR,
                   "NVML: %s; Xid events and ECC counters are not read", nvml.error_string(status));
        return;
    }
    nvmlReturn_t event_status = nvml.create_events(&events);
    if (event_status != NVML_SUCCESS)
        events = NULL;
    gpus = g_array_new(FALSE, TRUE, sizeof(Gpu));
    g_array_set_size(gpus, listed->len);
    for (guint i = 0; i < listed->len; i++) {
        const CudaDevice *device = &g_array_index(listed, CudaDevice, i);
        Gpu *gpu = &g_array_index(gpus, Gpu, i);
        *gpu = (Gpu){.instance = WHOLE_GPU, .xids = g_array_new(FALSE, FALSE, sizeof(unsigned))};
        /* By UUID: NVML ignores the device mask and numbers devices in another order. */
        gpu->status = nvml.device(device->physical_uuid, &gpu->handle);
        if (gpu->status != NVML_SUCCESS)
            continue;
        gpu->event_status =
            events ? nvml.register_events(gpu->handle, nvmlEventTypeXidCriticalError, events)
                   : event_status;
        unsigned long long count = 0;
        read_ecc(gpu, &count);
        gpu->uncorrected_errors = count;
        if (cuda_is_slice(device))
            find_slice(gpu, device, listed);
    }
}

static Xid look_up_xid(unsigned number)
{
    for (size_t i = 0; i < G_N_ELEMENTS(XIDS); i++)
        if (XIDS[i].number == number)
            return XIDS[i];
    return (Xid){number, EVIDENCE_NONE, "see the kernel log"};
}

static bool concerns(const Gpu *gpu, unsigned instance)
{
    return instance == WHOLE_GPU || gpu->instance == WHOLE_GPU || instance == gpu->instance;
}

static void remember_xid(Gpu *gpu, unsigned number)
{
    for (guint i = 0; i < gpu->xids->len; i++)
        if (g_array_index(gpu->xids, unsigned, i) == number)
            return;
    g_array_append_val(gpu->xids, number);
}

static void collect_events(unsigned wait_ms)
{
    nvmlEventData_t event;
    for (int n = 0; events && n < MAX_EVENTS_PER_CHECK; n++) {
        if (nvml.wait_event(events, &event, n ? 0 : wait_ms) != NVML_SUCCESS)
            return;
        unsigned number = (unsigned)event.eventData;
        for (guint i = 0; i < gpus->len; i++) {
            Gpu *gpu = &g_array_index(gpus, Gpu, i);
            if (gpu->handle != event.device)
                continue;
            if (concerns(gpu, event.gpuInstanceId))
                remember_xid(gpu, number);
            else
                gpu->neighbour_had_error |= look_up_xid(number).evidence != EVIDENCE_NONE;
        }
    }
}

static void report_xids(Gpu *gpu, Health *health)
{
    for (guint i = 0; i < gpu->xids->len; i++) {
        Xid xid = look_up_xid(g_array_index(gpu->xids, unsigned, i));
        health_add(health, xid.evidence, g_strdup_printf("Xid %u (%s)", xid.number, xid.meaning));
    }
    g_array_set_size(gpu->xids, 0);
    if (gpu->event_status != NVML_SUCCESS)
        health_add(health, EVIDENCE_NONE,
                   g_strdup_printf("NVML: %s; Xid events are not read",
                                   nvml.error_string(gpu->event_status)));
}

/* Whether a query gave an answer. A query that is not supported says nothing about the GPU. */
static bool answered(nvmlReturn_t status, Health *health)
{
    bool is_gone = status == NVML_ERROR_GPU_IS_LOST || status == NVML_ERROR_RESET_REQUIRED;
    if (is_gone && health->evidence != EVIDENCE_HARDWARE)
        health_add(health, EVIDENCE_HARDWARE,
                   g_strdup_printf("NVML: %s", nvml.error_string(status)));
    return status == NVML_SUCCESS;
}

static void report_memory(Gpu *gpu, Health *health)
{
    unsigned long long count = 0;
    if (answered(read_ecc(gpu, &count), health)) {
        if (gpu->neighbour_had_error)
            gpu->uncorrected_errors = count;
        health_compare_ecc(health, &gpu->uncorrected_errors, count);
    }
    gpu->neighbour_had_error = false;
    unsigned corrected = 0, uncorrected = 0, pending = 0, failed = 0;
    if (!answered(nvml.remapped_rows(gpu->handle, &corrected, &uncorrected, &pending, &failed),
                  health))
        return;
    if (failed)
        health_add(health, EVIDENCE_HARDWARE, g_strdup("a memory row could not be remapped"));
    else if (pending)
        health_add(health, EVIDENCE_NONE, g_strdup("a row remap waits for the next reset"));
}

/* Asks all the host's GPUs, also those outside the mask. One that cannot answer has no say. */
static bool every_gpu_asks_for_reboot(void)
{
    unsigned count = 0;
    nvml.count(&count);
    for (unsigned i = 0; i < count; i++) {
        nvmlDevice_t device = NULL;
        nvmlFieldValue_t field = {.fieldId = FIELD_RECOVERY_ACTION};
        if (nvml.device_at(i, &device) == NVML_SUCCESS &&
            nvml.fields(device, 1, &field) == NVML_SUCCESS && field.nvmlReturn == NVML_SUCCESS &&
            field.value.uiVal != ACTION_REBOOT)
            return false;
    }
    return true;
}

static void report_recovery_action(const Gpu *gpu, Health *health)
{
    nvmlFieldValue_t field = {.fieldId = FIELD_RECOVERY_ACTION};
    if (!answered(nvml.fields(gpu->handle, 1, &field), health) || field.nvmlReturn != NVML_SUCCESS)
        return;
    unsigned action = field.value.uiVal;
    if (action == ACTION_REBOOT && every_gpu_asks_for_reboot())
        health_add(health, EVIDENCE_HOST,
                   g_strdup("the driver asks for a reboot on every GPU; reboot the host"));
    else if (action && action < G_N_ELEMENTS(RECOVERY_ACTIONS))
        health_add(health, RECOVERY_ACTIONS[action].evidence,
                   g_strdup(RECOVERY_ACTIONS[action].meaning));
}

static void report_holders(const Gpu *gpu, Health *health)
{
    nvmlProcessInfo_t processes[MAX_HOLDERS];
    unsigned count = MAX_HOLDERS;
    if (nvml.processes(gpu->handle, &count, processes) != NVML_SUCCESS)
        return;
    /* NVML_VALUE_NOT_AVAILABLE is all ones too. */
    for (unsigned i = 0; i < count; i++)
        if (concerns(gpu, processes[i].gpuInstanceId))
            health_add_holder(health, processes[i].pid, processes[i].usedGpuMemory);
}

void cuda_health(guint index, bool after_failure, Health *health)
{
    if (!gpus) {
        health_add(health, EVIDENCE_NONE, g_strdup(unavailable.message));
        return;
    }
    Gpu *gpu = &g_array_index(gpus, Gpu, index);
    if (!answered(gpu->status, health)) {
        if (health->evidence == EVIDENCE_NONE)
            health_add(health, EVIDENCE_NONE,
                       g_strdup_printf("NVML: %s; Xid events and ECC counters are not read",
                                       nvml.error_string(gpu->status)));
        return;
    }
    collect_events(after_failure ? EVENT_WAIT_MS : 0);
    report_xids(gpu, health);
    report_memory(gpu, health);
    report_recovery_action(gpu, health);
    report_holders(gpu, health);
    if (gpu->unlisted_slices > 0)
        health_add(health, EVIDENCE_NONE,
                   g_strdup_printf("CUDA does not list %d more MIG slices of its GPU; to use them, "
                                   "start a run for each with its UUID as CUDA_VISIBLE_DEVICES",
                                   gpu->unlisted_slices));
}

void *cuda_handle(guint index, Result *result)
{
    const Gpu *gpu = gpus ? &g_array_index(gpus, Gpu, index) : NULL;
    if (!gpu)
        result_copy(result, &unavailable);
    else if (gpu->status != NVML_SUCCESS)
        result_set(result, OUTCOME_ENVIRONMENT_ERROR, "NVML: %s", nvml.error_string(gpu->status));
    return gpu && gpu->status == NVML_SUCCESS ? gpu->handle : NULL;
}
