/* Reads a GPU's sensors from ROCm SMI, for `cordon devices` and `cordon health`. */
#include "platforms/gpu/toolkit.h"
#include "platforms/hip/module.h"

static struct {
    int (*driver)(int component, char *text, uint32_t size);
    int (*millidegrees)(uint32_t index, uint32_t sensor, int metric, int64_t *value);
    int (*microwatts)(uint32_t index, uint32_t sensor, uint64_t *value);
    int (*microwatt_limit)(uint32_t index, uint32_t sensor, uint64_t *value);
    int (*clock)(uint32_t index, int kind, SmiClock *clock);
    int (*busy_percent)(uint32_t index, uint32_t *value);
    int (*any_microwatts)(uint32_t index, uint64_t *value, int *kind); /* or NULL */
} smi;

static const LibrarySymbol SYMBOLS[] = {
    {"rsmi_version_str_get", &smi.driver},
    {"rsmi_dev_temp_metric_get", &smi.millidegrees},
    {"rsmi_dev_power_ave_get", &smi.microwatts},
    {"rsmi_dev_power_cap_get", &smi.microwatt_limit},
    {"rsmi_dev_gpu_clk_freq_get", &smi.clock},
    {"rsmi_dev_busy_percent_get", &smi.busy_percent},
    {NULL, NULL},
};

/* ROCm 6 added this call. The MI300 series has no average power, and answers only this one. */
static const LibrarySymbol NEWER_SYMBOLS[] = {
    {"rsmi_dev_power_get", &smi.any_microwatts},
    {NULL, NULL},
};

static bool load(Result *result)
{
    g_auto(Result) unused = {0};
    toolkit_load(HIP_SMI_FILES, NEWER_SYMBOLS, "", &unused);
    return toolkit_load(HIP_SMI_FILES, SYMBOLS, "update ROCm SMI", result);
}

/* ROCm SMI gives a clock as a list of levels in rising order. `max_mhz` may be NULL. */
static void read_clock(uint32_t index, int kind, double *mhz, double *max_mhz)
{
    SmiClock clock = {0};
    if (smi.clock(index, kind, &clock) != 0)
        return;
    bool is_new = hip_is_rocm_6();
    uint32_t count = is_new ? clock.since_6.count : clock.before_6.count;
    uint32_t current = is_new ? clock.since_6.current : clock.before_6.current;
    const uint64_t *hertz = is_new ? clock.since_6.hertz : clock.before_6.hertz;
    if (current >= count || count > SMI_MAX_LEVELS)
        return;
    *mhz = (double)hertz[current] / 1e6;
    if (max_mhz)
        *max_mhz = (double)hertz[count - 1] / 1e6;
}

bool hip_read_sensors(uint32_t smi_index, Readings *readings, Result *result)
{
    if (!smi.busy_percent && !load(result))
        return false;
    double *values = readings->values;
    int64_t millidegrees = 0;
    uint64_t microwatts = 0;
    uint32_t percent = 0;
    if (smi.driver(SMI_DRIVER, readings->driver, sizeof readings->driver - 1) != 0)
        *readings->driver = '\0';
    if (smi.millidegrees(smi_index, SMI_JUNCTION, SMI_CURRENT, &millidegrees) == 0)
        values[READING_CELSIUS] = (double)millidegrees / 1e3;
    if ((smi.any_microwatts && smi.any_microwatts(smi_index, &microwatts, &(int){0}) == 0) ||
        smi.microwatts(smi_index, 0, &microwatts) == 0)
        values[READING_WATTS] = (double)microwatts / 1e6;
    if (smi.microwatt_limit(smi_index, 0, &microwatts) == 0)
        values[READING_WATT_LIMIT] = (double)microwatts / 1e6;
    if (smi.busy_percent(smi_index, &percent) == 0)
        values[READING_BUSY_PERCENT] = percent;
    read_clock(smi_index, SMI_CORE_CLOCK, &values[READING_MHZ], &values[READING_MAX_MHZ]);
    read_clock(smi_index, SMI_MEMORY_CLOCK, &values[READING_MEMORY_MHZ], NULL);
    return true;
}
