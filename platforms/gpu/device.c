#include "platforms/gpu/device.h"

#include "platforms/gpu/memory.h"
#include "platforms/probe.h"

bool gpu_check(int code, const char *doing, Result *result)
{
    if (code == 0)
        return true;
    const char *name = NULL, *meaning = NULL;
    gpu_driver.name_error(code, &name, &meaning);
    GpuBlame blame = {.outcome = OUTCOME_FAULT};
    for (const GpuBlame *listed = gpu_driver.blame; listed->code; listed++)
        if (listed->code == code)
            blame = *listed;
    return result_set(result, blame.outcome, "%s: %s (%s, %d)%s%s", doing,
                      meaning ? meaning : "error", name, code, blame.remedy ? "; " : "",
                      blame.remedy ? blame.remedy : "");
}

bool gpu_check_open(int code, Result *result)
{
    bool ok = gpu_check(code, "opening the device", result);
    /* If there is no room even for a context, other processes must be holding the memory. */
    if (code == gpu_driver.out_of_memory)
        result->outcome = OUTCOME_BUSY;
    return ok;
}

static bool open_device(Result *result)
{
    return gpu_driver.open(result);
}

static bool upload(uint64_t to, const void *from, size_t bytes, Result *result)
{
    return gpu_check(gpu_driver.upload(to, from, bytes), "copying to the device", result);
}

static bool download(void *to, uint64_t from, size_t bytes, Result *result)
{
    return gpu_check(gpu_driver.download(to, from, bytes), "copying from the device", result);
}

static void *window(size_t bytes, Result *result)
{
    static void *memory;
    int code = memory ? 0 : gpu_driver.allocate_pinned(&memory, bytes, 0);
    if (code == gpu_driver.out_of_memory)
        result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                   "cannot pin %zu MiB of host memory; give the runner more", bytes >> 20);
    else
        gpu_check(code, "pinning host memory", result);
    return memory = code ? NULL : memory;
}

static bool fill(uint64_t to, uint8_t byte, size_t bytes, Result *result)
{
    return gpu_check(gpu_driver.fill(to, byte, bytes), "filling device memory", result);
}

static bool copy(uint64_t to, uint64_t from, size_t bytes, Result *result)
{
    return gpu_check(gpu_driver.copy(to, from, bytes, NULL), "copying device memory", result);
}

static bool encode_tensor_map(const TensorMap *map, void *encoded, Result *result)
{
    return gpu_driver.encode_tensor_map(map, encoded, result);
}

static bool probe(uint64_t words, uint32_t count, Result *result)
{
    KernelLaunch launch = {.name = "probe",
                           .where = "cordon",
                           .symbol = "probe",
                           .grid = {count / PROBE_BLOCK, 1, 1},
                           .block = {PROBE_BLOCK, 1, 1},
                           .arguments = (void *[]){&words}};
    const void *image = gpu_driver.probe_image(result);
    return image && gpu_run_image(image, &(Work){.launches = &launch, .count = 1}, result);
}

const DeviceOps gpu_device_ops = {
    .open = open_device,
    .allocate = gpu_allocate,
    .release = gpu_release,
    .upload = upload,
    .download = download,
    .window = window,
    .fill = fill,
    .copy = copy,
    .encode_tensor_map = encode_tensor_map,
    .run = gpu_run,
    .unload = gpu_unload,
    .probe = probe,
    .probe_words = 1024 * PROBE_BLOCK,
};
