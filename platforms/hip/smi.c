/* Evidence about a GPU's hardware, from ROCm SMI: ECC counters, and who has memory on it. A query
 * that fails, or is not supported, says nothing about the GPU. */
#include "platforms/gpu/health.h"
#include "platforms/gpu/toolkit.h"
#include "platforms/hip/module.h"

enum { MAX_PROCESSES = 256, MAX_GPUS = 256 };

/* The bits of a PCI id that number a GPU's partitions. */
#define PARTITION_BITS UINT64_C(0xf0000007)
#define UNREAD "ECC counters are not read"

static struct {
    int (*init)(uint64_t flags);
    int (*status_string)(int status, const char **text);
    int (*count)(uint32_t *count);
    int (*pci_id)(uint32_t index, uint64_t *id);
    int (*ecc_blocks)(uint32_t index, uint64_t *blocks);
    int (*ecc_errors)(uint32_t index, uint64_t block, SmiErrorCount *count);
    int (*processes)(SmiProcess *processes, uint32_t *count);
    int (*process)(uint32_t pid, SmiProcess *process);
    int (*process_gpus)(uint32_t pid, uint32_t *indices, uint32_t *count);
} smi;

static const LibrarySymbol SYMBOLS[] = {
    {"rsmi_init", &smi.init},
    {"rsmi_status_string", &smi.status_string},
    {"rsmi_num_monitor_devices", &smi.count},
    {"rsmi_dev_pci_id_get", &smi.pci_id},
    {"rsmi_dev_ecc_enabled_get", &smi.ecc_blocks},
    {"rsmi_dev_ecc_count_get", &smi.ecc_errors},
    {"rsmi_compute_process_info_get", &smi.processes},
    {"rsmi_compute_process_info_by_pid_get", &smi.process},
    {"rsmi_compute_process_gpus_get", &smi.process_gpus},
    {NULL, NULL},
};

typedef struct {
    uint64_t card;
    uint32_t index; /* SMI's */
    bool is_found;
    /* By block. UINT64_MAX until it has answered, so that old errors never look like a rise. */
    uint64_t uncorrected[SMI_BLOCK_COUNT];
} Gpu;

static Gpu *gpus;
static Result unavailable;

/* By PCI address: SMI ignores the masks and numbers devices in another order. */
static bool is_on_card(uint32_t index, const Gpu *gpu)
{
    uint64_t id = 0;
    return smi.pci_id(index, &id) == 0 && (id & ~PARTITION_BITS) == gpu->card;
}

static void report_ecc(Gpu *gpu, Health *health)
{
    uint64_t blocks = 0;
    if (smi.ecc_blocks(gpu->index, &blocks) != 0)
        return;
    for (int i = 0; i < SMI_BLOCK_COUNT; i++) {
        SmiErrorCount count = {0};
        if (blocks >> i & 1 && smi.ecc_errors(gpu->index, UINT64_C(1) << i, &count) == 0)
            health_compare_ecc(health, &gpu->uncorrected[i], count.uncorrected);
    }
}

/* Of a GPU's partitions, not all need have its counters. */
static void watch_gpu(Gpu *gpu)
{
    uint32_t count = 0;
    smi.count(&count);
    for (uint32_t i = 0; i < count; i++) {
        if (is_on_card(i, gpu) && (!gpu->is_found || smi.ecc_blocks(i, &(uint64_t){0}) == 0)) {
            gpu->index = i;
            gpu->is_found = true;
        }
    }
    memset(gpu->uncorrected, 0xff, sizeof gpu->uncorrected);
    if (gpu->is_found)
        report_ecc(gpu, &(Health){0});
}

void hip_watch(const GArray *devices)
{
    /* Debian and ROCm 7 number it 1. */
    static const char *const FILES[] = {"librocm_smi64.so.1", "librocm_smi64.so.7",
                                        "librocm_smi64.so.6", "librocm_smi64.so.5",
                                        "librocm_smi64.so",   NULL};
    if (!toolkit_load(FILES, SYMBOLS, UNREAD, &unavailable))
        return;
    int status = smi.init(0);
    if (status != 0) {
        const char *meaning = "error";
        smi.status_string(status, &meaning);
        result_set(&unavailable, OUTCOME_ENVIRONMENT_ERROR, "ROCm SMI: %s; " UNREAD, meaning);
        return;
    }
    gpus = g_new0(Gpu, devices->len);
    for (guint i = 0; i < devices->len; i++) {
        gpus[i].card = g_array_index(devices, HipDevice, i).card;
        watch_gpu(&gpus[i]);
    }
}

static bool uses_card(uint32_t pid, const Gpu *gpu)
{
    uint32_t indices[MAX_GPUS], count = MAX_GPUS;
    if (smi.process_gpus(pid, indices, &count) != 0)
        return false;
    for (uint32_t i = 0; i < count; i++)
        if (is_on_card(indices[i], gpu))
            return true;
    return false;
}

static void report_holders(const Gpu *gpu, Health *health)
{
    SmiProcess processes[MAX_PROCESSES] = {0};
    uint32_t count = MAX_PROCESSES;
    int status = smi.processes(processes, &count);
    if (status != 0 && status != SMI_INSUFFICIENT_SIZE)
        return;
    for (uint32_t i = 0; i < MIN(count, MAX_PROCESSES); i++) {
        uint32_t pid = processes[i].pid;
        if (!uses_card(pid, gpu))
            continue;
        /* The list holds little but the ids. */
        bool has_size = smi.process(pid, &processes[i]) == 0;
        health_add_holder(health, pid, has_size ? processes[i].memory_bytes : UINT64_MAX);
    }
}

void hip_health(guint index, bool after_failure, Health *health)
{
    if (!gpus || !gpus[index].is_found) {
        health_add(health, EVIDENCE_NONE,
                   g_strdup(gpus ? "ROCm SMI does not list it; " UNREAD : unavailable.message));
        return;
    }
    report_ecc(&gpus[index], health);
    report_holders(&gpus[index], health);
}
