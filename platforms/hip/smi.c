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
    uint32_t index; /* ROCm SMI's number for the device */
    bool is_found;
    int partitions;
    /* The ECC counter of each hardware block. It is UINT64_MAX until the block has answered, so
     * that old errors never look like a rise. */
    uint64_t uncorrected[SMI_BLOCK_COUNT];
} Gpu;

static Gpu *gpus;
static Result unavailable;

/* Devices are matched by PCI address, because SMI ignores the masks and numbers them in another
 * order. */
static bool is_on_card(uint32_t index, const Gpu *gpu)
{
    uint64_t id = 0;
    return smi.pci_id(index, &id) == 0 && (id & ~PARTITION_BITS) == gpu->card;
}

static bool read_block(const Gpu *gpu, uint64_t blocks, int block, SmiErrorCount *count)
{
    return blocks >> block & 1 && smi.ecc_errors(gpu->index, UINT64_C(1) << block, count) == 0;
}

static void report_ecc(Gpu *gpu, Health *health)
{
    uint64_t blocks = 0;
    if (smi.ecc_blocks(gpu->index, &blocks) != 0)
        return;
    for (int i = 0; i < SMI_BLOCK_COUNT; i++) {
        SmiErrorCount count = {0};
        if (read_block(gpu, blocks, i, &count))
            health_compare_ecc(health, &gpu->uncorrected[i], count.uncorrected);
    }
}

/* Finds the device in SMI's list. If the GPU is partitioned, only some partitions may have its
 * counters. */
static void watch_gpu(Gpu *gpu)
{
    uint32_t count = 0;
    smi.count(&count);
    for (uint32_t i = 0; i < count; i++) {
        gpu->partitions += is_on_card(i, gpu);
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
    if (!toolkit_load(HIP_SMI_FILES, SYMBOLS, UNREAD, &unavailable))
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

/* Finds the cards on which a process has queues, and returns how many there are. */
static uint32_t find_cards(uint32_t pid, uint64_t cards[MAX_GPUS])
{
    uint32_t indices[MAX_GPUS], count = MAX_GPUS, found = 0;
    if (smi.process_gpus(pid, indices, &count) != 0)
        return 0;
    for (uint32_t i = 0; i < count; i++)
        if (smi.pci_id(indices[i], &cards[found]) == 0)
            cards[found++] &= ~PARTITION_BITS;
    return found;
}

static bool uses_card(uint32_t pid, const Gpu *gpu)
{
    uint64_t cards[MAX_GPUS];
    for (uint32_t i = find_cards(pid, cards); i-- > 0;)
        if (cards[i] == gpu->card)
            return true;
    return false;
}

/* Returns the number of processes, or -1 if SMI cannot say. */
static int find_processes(SmiProcess processes[MAX_PROCESSES])
{
    uint32_t count = MAX_PROCESSES;
    int status = smi.processes(processes, &count);
    return status == 0 || status == SMI_INSUFFICIENT_SIZE ? (int)MIN(count, MAX_PROCESSES) : -1;
}

static bool report_holders(const Gpu *gpu, Health *health)
{
    SmiProcess processes[MAX_PROCESSES] = {0};
    int count = find_processes(processes);
    for (int i = 0; i < count; i++) {
        uint32_t pid = processes[i].pid;
        if (!uses_card(pid, gpu))
            continue;
        /* The list of processes holds little but their ids, so each is asked for its size. */
        bool has_size = smi.process(pid, &processes[i]) == 0;
        health_add_holder(health, pid, has_size ? processes[i].memory_bytes : UINT64_MAX);
    }
    return count >= 0;
}

static void add_process(const GArray *devices, uint32_t pid, uint64_t card, GArray *processes)
{
    g_autofree char *name =
        g_strdup_printf("the GPU at %04x:%02x:%02x.0", (unsigned)(card >> 32),
                        (unsigned)(card >> 8 & 0xff), (unsigned)(card >> 3 & 0x1f));
    GpuProcess *process = health_add_process(processes, pid, name);
    for (guint index = 0; index < devices->len; index++)
        if (g_array_index(devices, HipDevice, index).card == card)
            g_array_append_val(process->devices, index);
}

void hip_list_processes(const GArray *devices, GArray *processes)
{
    SmiProcess found[MAX_PROCESSES] = {0};
    int count = gpus ? find_processes(found) : 0;
    for (int i = 0; i < count; i++) {
        uint64_t cards[MAX_GPUS];
        for (uint32_t k = find_cards(found[i].pid, cards); k-- > 0;)
            add_process(devices, found[i].pid, cards[k], processes);
    }
}

/* Returns why SMI cannot be asked about the device, or NULL if it can. */
static const char *why_unread(guint index)
{
    return !gpus                  ? unavailable.message
           : gpus[index].is_found ? NULL
                                  : "ROCm SMI does not list it; " UNREAD;
}

void hip_health(guint index, bool after_failure, Health *health)
{
    if (why_unread(index)) {
        health_add(health, EVIDENCE_NONE, g_strdup(why_unread(index)));
        return;
    }
    report_ecc(&gpus[index], health);
    report_holders(&gpus[index], health);
}

static void read_ecc(const Gpu *gpu, double *values)
{
    uint64_t blocks = 0, corrected = 0, uncorrected = 0;
    if (smi.ecc_blocks(gpu->index, &blocks) != 0)
        return;
    values[READING_ECC] = blocks != 0;
    for (int i = 0; i < SMI_BLOCK_COUNT; i++) {
        SmiErrorCount count = {0};
        if (read_block(gpu, blocks, i, &count)) {
            values[READING_CORRECTED] = (double)(corrected += count.corrected);
            values[READING_UNCORRECTED] = (double)(uncorrected += count.uncorrected);
        }
    }
}

bool hip_read(guint index, Readings *readings, Result *result)
{
    if (why_unread(index))
        return result_set(result, OUTCOME_ENVIRONMENT_ERROR, "%s", why_unread(index));
    uint32_t count = 0;
    if (smi.count(&count) == 0)
        readings->values[READING_HOST_DEVICES] = count;
    g_autoptr(GPtrArray) holders = g_ptr_array_new_with_free_func(g_free);
    /* SMI counts over all the partitions of a GPU together, so a partition does not report this. */
    if (gpus[index].partitions == 1 && report_holders(&gpus[index], &(Health){.holders = holders}))
        readings->values[READING_PROCESSES] = holders->len;
    read_ecc(&gpus[index], readings->values);
    return hip_read_sensors(gpus[index].index, readings, result);
}
