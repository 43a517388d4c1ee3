/* Evidence about a GPU's hardware, from NVML: Xid events, ECC counters and row remapping. */
#include "platforms/cuda/module.h"
#include "platforms/gpu/health.h"
#include "platforms/gpu/library.h"

#include <nvml.h>

enum { EVENT_WAIT_MS = 20, MAX_EVENTS_PER_CHECK = 1000, MAX_HOLDERS = 128 };

static struct {
    __typeof__(nvmlInit_v2) *init;
    __typeof__(nvmlErrorString) *error_string;
    __typeof__(nvmlDeviceGetHandleByUUID) *device;
    __typeof__(nvmlEventSetCreate) *create_events;
    __typeof__(nvmlDeviceRegisterEvents) *register_events;
    __typeof__(nvmlEventSetWait_v2) *wait_event;
    __typeof__(nvmlDeviceGetTotalEccErrors) *ecc_errors;
    __typeof__(nvmlDeviceGetRemappedRows) *remapped_rows;
    __typeof__(nvmlDeviceGetComputeRunningProcesses_v3) *processes;
} nvml;

static const LibrarySymbol SYMBOLS[] = {
    {"nvmlInit_v2", &nvml.init},
    {"nvmlErrorString", &nvml.error_string},
    {"nvmlDeviceGetHandleByUUID", &nvml.device},
    {"nvmlEventSetCreate", &nvml.create_events},
    {"nvmlDeviceRegisterEvents", &nvml.register_events},
    {"nvmlEventSetWait_v2", &nvml.wait_event},
    {"nvmlDeviceGetTotalEccErrors", &nvml.ecc_errors},
    {"nvmlDeviceGetRemappedRows", &nvml.remapped_rows},
    {"nvmlDeviceGetComputeRunningProcesses_v3", &nvml.processes},
    {NULL, NULL},
};

typedef struct {
    unsigned number;
    Evidence evidence;
    const char *meaning;
} Xid;

/* An Xid that is not listed blames nobody; the probe decides. */
static const Xid XIDS[] = {
    {13, EVIDENCE_NONE, "graphics engine exception"},
    {31, EVIDENCE_NONE, "GPU memory page fault"},
    {43, EVIDENCE_NONE, "the application's work was stopped"},
    {45, EVIDENCE_NONE, "clean-up after an ended process"},
    {48, EVIDENCE_HARDWARE, "double-bit ECC error"},
    {62, EVIDENCE_HARDWARE, "internal micro-controller halt"},
    {63, EVIDENCE_NONE, "a memory row is to be remapped"},
    {64, EVIDENCE_HARDWARE, "row remapping failed"},
    {74, EVIDENCE_HARDWARE, "NVLink error"},
    {79, EVIDENCE_HARDWARE, "the GPU has fallen off the bus"},
    {92, EVIDENCE_NONE, "high rate of corrected ECC errors"},
    {94, EVIDENCE_CONTAINED, "contained memory error"},
    {95, EVIDENCE_HARDWARE, "uncontained memory error"},
    {109, EVIDENCE_HARDWARE, "context switch timeout"},
    {119, EVIDENCE_HARDWARE, "GSP RPC timeout"},
    {120, EVIDENCE_HARDWARE, "GSP error"},
    {140, EVIDENCE_HARDWARE, "unrecovered ECC error"},
    {143, EVIDENCE_HARDWARE, "GPU initialisation error"},
};

typedef struct {
    nvmlReturn_t status; /* of the search for its handle */
    nvmlDevice_t handle;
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

void cuda_watch(const GPtrArray *physical_uuids)
{
    if (!library_load((const char *[]){"libnvidia-ml.so.1", NULL}, SYMBOLS,
                      "Xid events and ECC counters are not read", &unavailable))
        return;
    nvmlReturn_t status = nvml.init();
    if (status != NVML_SUCCESS) {
        result_set(&unavailable, OUTCOME_ENVIRONMENT_ERROR,
                   "NVML: %s; Xid events and ECC counters are not read", nvml.error_string(status));
        return;
    }
    if (nvml.create_events(&events) != NVML_SUCCESS)
        events = NULL;
    gpus = g_array_new(FALSE, TRUE, sizeof(Gpu));
    for (guint i = 0; i < physical_uuids->len; i++) {
        Gpu gpu = {.xids = g_array_new(FALSE, FALSE, sizeof(unsigned))};
        /* By UUID: NVML ignores the device mask and numbers devices in another order. */
        gpu.status = nvml.device(physical_uuids->pdata[i], &gpu.handle);
        if (gpu.status == NVML_SUCCESS && events)
            nvml.register_events(gpu.handle, nvmlEventTypeXidCriticalError, events);
        unsigned long long count = 0;
        if (gpu.status == NVML_SUCCESS)
            read_ecc(&gpu, &count);
        gpu.uncorrected_errors = count;
        g_array_append_val(gpus, gpu);
    }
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
        for (guint i = 0; i < gpus->len; i++)
            if (g_array_index(gpus, Gpu, i).handle == event.device)
                remember_xid(&g_array_index(gpus, Gpu, i), (unsigned)event.eventData);
    }
}

static void report_xids(Gpu *gpu, Health *health)
{
    for (guint i = 0; i < gpu->xids->len; i++) {
        Xid xid = {g_array_index(gpu->xids, unsigned, i), EVIDENCE_NONE, "see the kernel log"};
        for (size_t known = 0; known < G_N_ELEMENTS(XIDS); known++)
            if (XIDS[known].number == xid.number)
                xid = XIDS[known];
        health_add(health, xid.evidence, g_strdup_printf("Xid %u (%s)", xid.number, xid.meaning));
    }
    g_array_set_size(gpu->xids, 0);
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
    if (answered(read_ecc(gpu, &count), health))
        health_compare_ecc(health, &gpu->uncorrected_errors, count);
    unsigned corrected = 0, uncorrected = 0, pending = 0, failed = 0;
    if (!answered(nvml.remapped_rows(gpu->handle, &corrected, &uncorrected, &pending, &failed),
                  health))
        return;
    if (failed)
        health_add(health, EVIDENCE_HARDWARE, g_strdup("a memory row could not be remapped"));
    else if (pending)
        health_add(health, EVIDENCE_NONE, g_strdup("a row remap waits for the next reset"));
}

static void report_holders(const Gpu *gpu, Health *health)
{
    nvmlProcessInfo_t processes[MAX_HOLDERS];
    unsigned count = MAX_HOLDERS;
    if (nvml.processes(gpu->handle, &count, processes) != NVML_SUCCESS)
        return;
    /* NVML_VALUE_NOT_AVAILABLE is all ones too. */
    for (unsigned i = 0; i < count; i++)
        health_add_holder(health, processes[i].pid, processes[i].usedGpuMemory);
}

void cuda_health(guint index, bool after_failure, Health *health)
{
    if (!gpus) {
        health_add(health, EVIDENCE_NONE, g_strdup(unavailable.message));
        return;
    }
    Gpu *gpu = &g_array_index(gpus, Gpu, index);
    if (!answered(gpu->status, health))
        return;
    collect_events(after_failure ? EVENT_WAIT_MS : 0);
    report_xids(gpu, health);
    report_memory(gpu, health);
    report_holders(gpu, health);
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
