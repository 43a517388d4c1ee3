/* librocm_smi64 for tests. It ignores the masks, and numbers the devices backwards. Keys: `old_ecc`
 * (the counter before the run), `no_ecc`, `late_ecc` (it answers only once the device has had a
 * fault), `holder`, and the sensors `celsius`, `watts`, `mhz` and `busy`; and for the host
 * `smi_error`. */
#include "platforms/hip/abi.h"
#include "tests/standins/standin.h"

#include <rocm_smi/rocm_smi.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
static GStrv groups;

static const char *group_at(uint32_t index)
{
    return groups[g_strv_length(groups) - 1 - index];
}

rsmi_status_t rsmi_init(uint64_t flags)
{
    groups = standin_devices();
    return (rsmi_status_t)standin_number("host", "smi_error");
}

rsmi_status_t rsmi_status_string(rsmi_status_t status, const char **text)
{
    *text = "stand-in error";
    return RSMI_STATUS_SUCCESS;
}

rsmi_status_t rsmi_num_monitor_devices(uint32_t *count)
{
    *count = g_strv_length(groups);
    return RSMI_STATUS_SUCCESS;
}

rsmi_status_t rsmi_dev_pci_id_get(uint32_t index, uint64_t *id)
{
    uint64_t bus = (uint64_t)standin_number(group_at(index), "bus");
    uint64_t partition = (uint64_t)standin_number(group_at(index), "function");
    *id = UINT64_C(1) << 32 | partition << 28 | bus << 8 | 2 << 3 | partition;
    return RSMI_STATUS_SUCCESS;
}

/* Only a GPU's first partition has counters. */
rsmi_status_t rsmi_dev_ecc_enabled_get(uint32_t index, uint64_t *blocks)
{
    *blocks = RSMI_GPU_BLOCK_UMC | RSMI_GPU_BLOCK_SDMA | RSMI_GPU_BLOCK_GFX;
    bool has_none =
        standin_number(group_at(index), "no_ecc") || standin_number(group_at(index), "function");
    return has_none ? RSMI_STATUS_NOT_SUPPORTED : RSMI_STATUS_SUCCESS;
}

/* Corrected errors rise with every launch. */
rsmi_status_t rsmi_dev_ecc_count_get(uint32_t index, rsmi_gpu_block_t block,
                                     rsmi_error_count_t *count)
{
    const char *group = group_at(index);
    *count = (rsmi_error_count_t){.correctable_err = (uint64_t)standin_count(group, "launches")};
    if (block == RSMI_GPU_BLOCK_GFX)
        count->uncorrectable_err = standin_number(group, "old_ecc") + standin_count(group, "ecc");
    bool is_silent = standin_number(group, "late_ecc") && !standin_count(group, "strikes");
    return is_silent || block == RSMI_GPU_BLOCK_SDMA ? RSMI_STATUS_NOT_SUPPORTED
                                                     : RSMI_STATUS_SUCCESS;
}

rsmi_status_t rsmi_compute_process_info_get(rsmi_process_info_t *processes, uint32_t *count)
{
    *count = 0;
    for (char **group = groups; *group; group++)
        if (standin_number(*group, "holder"))
            processes[(*count)++].process_id = (uint32_t)standin_number(*group, "holder");
    return RSMI_STATUS_SUCCESS;
}

rsmi_status_t rsmi_compute_process_gpus_get(uint32_t pid, uint32_t *indices, uint32_t *count)
{
    *count = 0;
    for (uint32_t i = 0; i < g_strv_length(groups); i++)
        if (standin_number(group_at(i), "holder") == (int)pid)
            indices[(*count)++] = i;
    return RSMI_STATUS_SUCCESS;
}

rsmi_status_t rsmi_compute_process_info_by_pid_get(uint32_t pid, rsmi_process_info_t *process)
{
    *process = (rsmi_process_info_t){.process_id = pid};
    for (char **group = groups; *group; group++)
        if (standin_number(*group, "holder") == (int)pid)
            process->vram_usage += (uint64_t)standin_number(*group, "held_mib") << 20;
    return RSMI_STATUS_SUCCESS;
}

rsmi_status_t rsmi_version_str_get(rsmi_sw_component_t component, char *text, uint32_t size)
{
    g_strlcpy(text, "6.8.5", size);
    return RSMI_STATUS_SUCCESS;
}

rsmi_status_t rsmi_dev_temp_metric_get(uint32_t index, uint32_t sensor,
                                       rsmi_temperature_metric_t metric, int64_t *millidegrees)
{
    *millidegrees = 1000L * standin_number(group_at(index), "celsius");
    return *millidegrees ? RSMI_STATUS_SUCCESS : RSMI_STATUS_NOT_SUPPORTED;
}

rsmi_status_t rsmi_dev_power_ave_get(uint32_t index, uint32_t sensor, uint64_t *microwatts)
{
    *microwatts = 1000000UL * standin_number(group_at(index), "watts");
    return *microwatts ? RSMI_STATUS_SUCCESS : RSMI_STATUS_NOT_SUPPORTED;
}

/* Key: `socket_watts`, which an MI300 gives only here. The headers of ROCm 5 lack this call. */
#if !__has_include(<hip/hip_deprecated.h>)
typedef int RSMI_POWER_TYPE;
rsmi_status_t rsmi_dev_power_get(uint32_t index, uint64_t *microwatts, RSMI_POWER_TYPE *type);
#endif

rsmi_status_t rsmi_dev_power_get(uint32_t index, uint64_t *microwatts, RSMI_POWER_TYPE *type)
{
    *microwatts = 1000000UL * standin_number(group_at(index), "socket_watts");
    *type = 1;
    return *microwatts ? RSMI_STATUS_SUCCESS : RSMI_STATUS_NOT_SUPPORTED;
}

rsmi_status_t rsmi_dev_power_cap_get(uint32_t index, uint32_t sensor, uint64_t *microwatts)
{
    return RSMI_STATUS_NOT_SUPPORTED;
}

rsmi_status_t rsmi_dev_busy_percent_get(uint32_t index, uint32_t *percent)
{
    *percent = (uint32_t)standin_number(group_at(index), "busy");
    return RSMI_STATUS_SUCCESS;
}

/* In the layout of the ROCm that the host's `version` claims to be. */
rsmi_status_t rsmi_dev_gpu_clk_freq_get(uint32_t index, rsmi_clk_type_t kind,
                                        rsmi_frequencies_t *levels)
{
    uint64_t hertz = 1000000UL * standin_number(group_at(index), "mhz");
    if (standin_number("host", "version") >= 60000000)
        *(SmiClock *)levels = (SmiClock){.since_6 = {0, 3, 1, {hertz / 2, hertz, 2 * hertz}}};
    else
        *(SmiClock *)levels = (SmiClock){.before_6 = {3, 1, {hertz / 2, hertz, 2 * hertz}}};
    return hertz ? RSMI_STATUS_SUCCESS : RSMI_STATUS_NOT_SUPPORTED;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
