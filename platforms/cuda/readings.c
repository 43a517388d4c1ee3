/* Reads a GPU's sensors and counters from NVML, for `cordon devices` and `cordon health`. */
#include "platforms/cuda/module.h"
#include "platforms/gpu/library.h"

#include <nvml.h>

/* The types of two calls are spelled out: CUDA 13 deprecates them for ones that older drivers lack.
 */
static struct {
    __typeof__(nvmlSystemGetDriverVersion) *driver;
    __typeof__(nvmlDeviceGetCount_v2) *count;
    __typeof__(nvmlDeviceGetPowerUsage) *milliwatts, *milliwatt_limit;
    __typeof__(nvmlDeviceGetClockInfo) *clock, *max_clock;
    __typeof__(nvmlDeviceGetUtilizationRates) *utilization;
    __typeof__(nvmlDeviceGetEccMode) *ecc_mode;
    __typeof__(nvmlDeviceGetTotalEccErrors) *ecc_errors;
    __typeof__(nvmlDeviceGetComputeRunningProcesses_v3) *processes;
    nvmlReturn_t (*temperature)(nvmlDevice_t device, nvmlTemperatureSensors_t sensor,
                                unsigned *celsius);
    nvmlReturn_t (*throttles)(nvmlDevice_t device, unsigned long long *reasons);
} nvml;

static const LibrarySymbol SYMBOLS[] = {
    {"nvmlSystemGetDriverVersion", &nvml.driver},
    {"nvmlDeviceGetCount_v2", &nvml.count},
    {"nvmlDeviceGetPowerUsage", &nvml.milliwatts},
    {"nvmlDeviceGetEnforcedPowerLimit", &nvml.milliwatt_limit},
    {"nvmlDeviceGetClockInfo", &nvml.clock},
    {"nvmlDeviceGetMaxClockInfo", &nvml.max_clock},
    {"nvmlDeviceGetUtilizationRates", &nvml.utilization},
    {"nvmlDeviceGetEccMode", &nvml.ecc_mode},
    {"nvmlDeviceGetTotalEccErrors", &nvml.ecc_errors},
    {"nvmlDeviceGetComputeRunningProcesses_v3", &nvml.processes},
    {"nvmlDeviceGetTemperature", &nvml.temperature},
    {"nvmlDeviceGetCurrentClocksThrottleReasons", &nvml.throttles},
    {NULL, NULL},
};

static const struct {
    unsigned long long bit;
    const char *name;
} THROTTLES[] = {
    {nvmlClocksThrottleReasonApplicationsClocksSetting, "clock setting"},
    {nvmlClocksThrottleReasonSwPowerCap, "power cap"},
    {nvmlClocksThrottleReasonHwSlowdown, "hardware slowdown"},
    {nvmlClocksThrottleReasonSyncBoost, "sync boost"},
    {nvmlClocksThrottleReasonSwThermalSlowdown, "heat"},
    {nvmlClocksThrottleReasonHwThermalSlowdown, "hardware heat limit"},
    {nvmlClocksThrottleReasonHwPowerBrakeSlowdown, "power brake"},
};

static void read_sensors(nvmlDevice_t gpu, double *values)
{
    unsigned value = 0;
    if (nvml.temperature(gpu, NVML_TEMPERATURE_GPU, &value) == NVML_SUCCESS)
        values[READING_CELSIUS] = value;
    if (nvml.milliwatts(gpu, &value) == NVML_SUCCESS)
        values[READING_WATTS] = value / 1e3;
    if (nvml.milliwatt_limit(gpu, &value) == NVML_SUCCESS)
        values[READING_WATT_LIMIT] = value / 1e3;
    if (nvml.clock(gpu, NVML_CLOCK_SM, &value) == NVML_SUCCESS)
        values[READING_MHZ] = value;
    if (nvml.max_clock(gpu, NVML_CLOCK_SM, &value) == NVML_SUCCESS)
        values[READING_MAX_MHZ] = value;
    if (nvml.clock(gpu, NVML_CLOCK_MEM, &value) == NVML_SUCCESS)
        values[READING_MEMORY_MHZ] = value;
}

static void read_ecc(nvmlDevice_t gpu, double *values)
{
    nvmlEnableState_t mode = 0, pending = 0;
    unsigned long long count = 0;
    if (nvml.ecc_mode(gpu, &mode, &pending) == NVML_SUCCESS)
        values[READING_ECC] = mode == NVML_FEATURE_ENABLED;
    if (nvml.ecc_errors(gpu, NVML_MEMORY_ERROR_TYPE_CORRECTED, NVML_VOLATILE_ECC, &count) ==
        NVML_SUCCESS)
        values[READING_CORRECTED] = (double)count;
    if (nvml.ecc_errors(gpu, NVML_MEMORY_ERROR_TYPE_UNCORRECTED, NVML_VOLATILE_ECC, &count) ==
        NVML_SUCCESS)
        values[READING_UNCORRECTED] = (double)count;
}

static void read_use(nvmlDevice_t gpu, double *values)
{
    nvmlUtilization_t utilization = {0};
    if (nvml.utilization(gpu, &utilization) == NVML_SUCCESS)
        values[READING_BUSY_PERCENT] = utilization.gpu;
    /* When it is given no room for the processes, NVML still says how many there are. */
    unsigned count = 0;
    nvmlReturn_t status = nvml.processes(gpu, &count, NULL);
    if (status == NVML_SUCCESS || status == NVML_ERROR_INSUFFICIENT_SIZE)
        values[READING_PROCESSES] = count;
}

static void read_throttles(nvmlDevice_t gpu, Readings *readings)
{
    unsigned long long reasons = 0;
    if (nvml.throttles(gpu, &reasons) != NVML_SUCCESS)
        return;
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (size_t i = 0; i < G_N_ELEMENTS(THROTTLES); i++)
        if (reasons & THROTTLES[i].bit)
            g_strv_builder_add(names, THROTTLES[i].name);
    readings->throttles = g_strv_builder_end(names);
}

bool cuda_read(guint index, bool is_slice, Readings *readings, Result *result)
{
    nvmlDevice_t gpu = cuda_handle(index, result);
    if (!gpu ||
        (!nvml.throttles && !library_load(CUDA_NVML_FILES, SYMBOLS, "update the driver", result)))
        return false;
    unsigned count = 0;
    if (nvml.count(&count) == NVML_SUCCESS)
        readings->values[READING_HOST_DEVICES] = count;
    if (nvml.driver(readings->driver, sizeof readings->driver) != NVML_SUCCESS)
        *readings->driver = '\0';
    read_sensors(gpu, readings->values);
    read_ecc(gpu, readings->values);
    read_throttles(gpu, readings);
    /* NVML counts over all the slices of a GPU together, so a slice does not report these. */
    if (!is_slice)
        read_use(gpu, readings->values);
    return true;
}
