/* The HIP runtime: loading it, describing and opening devices, and whom its errors blame. */
#include "platforms/gpu/device.h"
#include "platforms/gpu/toolkit.h"
#include "platforms/hip/module.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

/* Before ROCm 5.6, graphs take only kernels that were linked into the program. */
enum { FIRST_VERSION_WITH_GRAPHS = 50600000 };
enum { FIRST_VERSION_OF_ROCM_6 = 60000000 };

static struct {
    int (*init)(unsigned flags);
    int (*version)(int *version);
    const char *(*error_name)(int code), *(*error_string)(int code);
    int (*take_last_error)(void);
    int (*count)(int *count);
    int (*properties)(HipProperties *properties, int ordinal);
    int (*attribute)(int *value, int attribute, int ordinal);
    int (*uuid)(char bytes[16], int ordinal);
    int (*pci_address)(char *text, int size, int ordinal);
    int (*set_device)(int ordinal);
    int (*allocate)(uint64_t *address, size_t bytes);
    int (*launch_cooperative)(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                              unsigned block_x, unsigned block_y, unsigned block_z,
                              unsigned shared_bytes, void *stream, void **arguments);
    int (*add_kernel_node)(void **node, void *graph, void *const *after, size_t after_count,
                           const HipKernelNode *parameters);
} hip;

static const LibrarySymbol SYMBOLS[] = {
    {"hipInit", &hip.init},
    {"hipRuntimeGetVersion", &hip.version},
    {"hipGetErrorName", &hip.error_name},
    {"hipGetErrorString", &hip.error_string},
    {"hipGetLastError", &hip.take_last_error},
    {"hipGetDeviceCount", &hip.count},
    {"hipGetDeviceProperties", &hip.properties},
    {"hipDeviceGetAttribute", &hip.attribute},
    {"hipDeviceGetUuid", &hip.uuid},
    {"hipDeviceGetPCIBusId", &hip.pci_address},
    {"hipSetDevice", &hip.set_device},
    {"hipMalloc", &hip.allocate},
    {"hipFree", &gpu_driver.release},
    {"hipHostMalloc", &gpu_driver.allocate_pinned},
    {"hipHostFree", &gpu_driver.release_pinned},
    {"hipMemGetInfo", &gpu_driver.memory_info},
    {"hipMemcpyHtoD", &gpu_driver.upload},
    {"hipMemcpyDtoH", &gpu_driver.download},
    {"hipMemsetD8", &gpu_driver.fill},
    {"hipMemsetD8Async", &gpu_driver.fill_async},
    {"hipMemcpyDtoDAsync", &gpu_driver.copy},
    {"hipEventCreateWithFlags", &gpu_driver.create_event},
    {"hipEventDestroy", &gpu_driver.destroy_event},
    {"hipEventRecord", &gpu_driver.record_event},
    {"hipEventSynchronize", &gpu_driver.wait_event},
    {"hipEventElapsedTime", &gpu_driver.elapsed_ms},
    {"hipModuleLoadData", &gpu_driver.load_module},
    {"hipModuleUnload", &gpu_driver.unload_module},
    {"hipModuleGetFunction", &gpu_driver.get_function},
    {"hipModuleLaunchKernel", &gpu_driver.launch},
    {"hipDeviceSynchronize", &gpu_driver.synchronize},
    {"hipGraphCreate", &gpu_driver.create_graph},
    {"hipGraphDestroy", &gpu_driver.destroy_graph},
    {"hipGraphAddKernelNode", &hip.add_kernel_node},
    {"hipGraphInstantiateWithFlags", &gpu_driver.instantiate_graph},
    {"hipGraphLaunch", &gpu_driver.launch_graph},
    {"hipGraphExecDestroy", &gpu_driver.destroy_executable},
    {NULL, NULL},
};

#define ONE_ROCM "set ROCM_PATH to a ROCm that has both the compiler and the runtime"

static const GpuBlame BLAME[] = {
    {HIP_ECC_NOT_CORRECTABLE, OUTCOME_DEVICE_ERROR},
    {HIP_INSUFFICIENT_DRIVER, OUTCOME_ENVIRONMENT_ERROR, "update the amdgpu driver"},
    {HIP_INVALID_IMAGE, OUTCOME_ENVIRONMENT_ERROR, ONE_ROCM},
    {HIP_INVALID_KERNEL_FILE, OUTCOME_ENVIRONMENT_ERROR, ONE_ROCM},
    {HIP_NO_BINARY_FOR_GPU, OUTCOME_ENVIRONMENT_ERROR,
     "build the kernels, and the libraries that they use, for this GPU's target"},
    {0},
};

static HipDevice opened;
static char last_words[1024];

static void name_error(int code, const char **name, const char **meaning)
{
    *name = hip.error_name(code);
    *meaning = hip.error_string(code);
}

static const char *const FILES[] = {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5",
                                    "libamdhip64.so", NULL};

static bool load(Result *result)
{
    return toolkit_load(FILES, SYMBOLS, "install ROCm 5.2 or later, or set ROCM_PATH", result);
}

static void identify(HipDevice *device, const char *digits, const char *address)
{
    g_auto(GStrv) parts = g_strsplit_set(address, ":.", 0);
    uint64_t numbers[4] = {0}; /* domain, bus, device, function */
    for (size_t i = 0; i < G_N_ELEMENTS(numbers) && parts[i]; i++)
        numbers[i] = g_ascii_strtoull(parts[i], NULL, 16);
    device->card = numbers[0] << 32 | numbers[1] << 8 | numbers[2] << 3;
    /* A GPU with no UUID gives "XX". */
    if (g_regex_match_simple("^(?!0+$)[[:xdigit:]]{16}$", digits, G_REGEX_RAW, 0))
        g_snprintf(device->uuid, sizeof device->uuid, "GPU-%s", digits);
    /* The further partitions of a GPU are further PCI functions, and may have its UUID. */
    if (*device->uuid && numbers[3] == 0)
        g_strlcpy(device->identity, device->uuid, sizeof device->identity);
    else
        g_snprintf(device->identity, sizeof device->identity, "PCI-%s", address);
}

static int describe(int ordinal, HipDevice *device)
{
    HipProperties properties = {0};
    char digits[17] = "", address[24] = "";
    int integrated = 0, units = 0;
    int code = hip.properties(&properties, ordinal);
    code = code ? code : hip.attribute(&integrated, HIP_ATTRIBUTE_INTEGRATED, ordinal);
    code = code ? code : hip.attribute(&units, HIP_ATTRIBUTE_UNITS, ordinal);
    code = code ? code : hip.uuid(digits, ordinal);
    code = code ? code : hip.pci_address(address, sizeof address, ordinal);
    *device = (HipDevice){.memory_bytes = properties.memory_bytes, .units = units};
    g_strlcpy(device->address, address, sizeof device->address);
    g_strlcpy(device->name, properties.name, sizeof device->name);
    /* Code for the bare processor runs with any setting of its features. */
    g_strlcpy(device->arch, g_strdelimit(properties.target, ":", '\0'), sizeof device->arch);
    /* ROCm 5 reports no GPU as integrated, so the integrated ones that it supports are listed here.
     */
    device->integrated =
        integrated || g_regex_match_simple("^gfx(90[29c]|103[356]|1103)$", device->arch, 0, 0);
    identify(device, digits, address);
    return code;
}

bool hip_list_visible(GArray *devices, Result *result)
{
    if (!load(result))
        return false;
    int count = 0, code = hip.init(0);
    code = code ? code : hip.count(&count);
    if (code == HIP_NO_DEVICE || code == HIP_INVALID_DEVICE)
        return true;
    g_array_set_size(devices, (guint)count);
    for (int i = 0; code == 0 && i < count; i++)
        code = describe(i, &g_array_index(devices, HipDevice, i));
    return gpu_check(code, "starting the HIP runtime", result);
}

/* ROCm answers a fault on the GPU by aborting the process, and does not name the kernel. The
 * orchestrator reads this line together with ROCm's. */
static void announce(const char *doing)
{
    *last_words = '\0';
    if (doing)
        g_snprintf(last_words, sizeof last_words, "\ncordon: aborted in %.900s\n", doing);
}

static void on_abort(int number)
{
    G_GNUC_UNUSED ssize_t written = write(STDERR_FILENO, last_words, strlen(last_words));
    (void)raise(number);
}

static bool open_device(Result *result)
{
    if (!load(result))
        return false;
    int version = 0, code = hip.init(0);
    code = code ? code : hip.version(&version);
    code = code ? code : hip.set_device(0);
    code = code ? code : describe(0, &opened);
    if (!gpu_check_open(code, result))
        return false;
    if (version < FIRST_VERSION_WITH_GRAPHS)
        gpu_driver.why_no_graphs = "`runtime: graph` needs ROCm 5.6 or later; update it";
    sigaction(SIGABRT, &(struct sigaction){.sa_handler = on_abort, .sa_flags = SA_RESETHAND}, NULL);
    const char *leased = g_getenv("CORDON_DEVICE_UUID");
    return !leased || strstr(leased, opened.identity) ||
           result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                      "the mask for %s selects %s instead, as it does after a GPU that ROCm does "
                      "not support; list only supported GPUs in ROCR_VISIBLE_DEVICES",
                      leased, opened.identity);
}

/* A failure's error is cleared, because a `call` shares this runtime and must not take it for its
 * own. */
static int allocate(uint64_t *address, size_t bytes)
{
    int code = hip.allocate(address, bytes);
    hip.take_last_error();
    return code;
}

/* HIP reports the L2 alone. Behind it lies the Infinity Cache: 256 MiB on the MI300 and MI350
 * series, and up to 128 MiB on the discrete GPUs of RDNA 2 and later. */
static int cache_bytes(int *bytes)
{
    bool is_instinct = g_regex_match_simple("^gfx9[45]\\d$", opened.arch, 0, 0);
    bool is_radeon =
        !opened.integrated && g_regex_match_simple("^gfx1(03|[12])", opened.arch, 0, 0);
    int code = hip.attribute(bytes, HIP_ATTRIBUTE_L2_BYTES, 0);
    *bytes = MAX(*bytes, (is_instinct ? 256 : is_radeon ? 128 : 0) << 20);
    return code;
}

static int describe_opened(int *units, int *is_integrated)
{
    *units = opened.units;
    *is_integrated = opened.integrated;
    return 0;
}

#define ONLY_CUDA "is for NVIDIA GPUs; add `platforms: [cuda]`"

static const char *why_no_attributes(const KernelLaunch *launch, bool is_in_graph)
{
    const LibrarySymbol symbols[] = {{"hipModuleLaunchCooperativeKernel", &hip.launch_cooperative},
                                     {NULL, NULL}};
    g_auto(Result) ignored = {0};
    if (launch->cluster[0])
        return "a `cluster` " ONLY_CUDA;
    if (is_in_graph)
        return "a `cooperative` launch in a graph " ONLY_CUDA;
    return hip.launch_cooperative || toolkit_load(FILES, symbols, "", &ignored)
               ? NULL
               : "a `cooperative` launch needs ROCm 5.5 or later; update it";
}

static int launch_with_attributes(GpuKernel kernel)
{
    const uint32_t *grid = kernel.launch->grid, *block = kernel.launch->block;
    return hip.launch_cooperative(kernel.function, grid[0], grid[1], grid[2], block[0], block[1],
                                  block[2], kernel.launch->shared_bytes, NULL,
                                  kernel.launch->arguments);
}

static bool encode_tensor_map(const TensorMap *map, void *encoded, Result *result)
{
    return result_set(result, OUTCOME_ENVIRONMENT_ERROR, "a `tensor_map` " ONLY_CUDA);
}

static int add_kernel_node(void **node, void *graph, void *const *after, size_t after_count,
                           GpuKernel kernel)
{
    HipKernelNode parameters = {.function = kernel.function,
                                .arguments = kernel.launch->arguments,
                                .shared_bytes = kernel.launch->shared_bytes};
    memcpy(parameters.grid, kernel.launch->grid, sizeof parameters.grid);
    memcpy(parameters.block, kernel.launch->block, sizeof parameters.block);
    return hip.add_kernel_node(node, graph, after, after_count, &parameters);
}

const HipDevice *hip_opened(void)
{
    return &opened;
}

bool hip_is_rocm_6(void)
{
    int version = 0;
    return hip.version(&version) == 0 && version >= FIRST_VERSION_OF_ROCM_6;
}

GpuDriver gpu_driver = {
    .allocate = allocate,
    .open = open_device,
    .cache_bytes = cache_bytes,
    .describe = describe_opened,
    .launch_with_attributes = launch_with_attributes,
    .why_no_attributes = why_no_attributes,
    .encode_tensor_map = encode_tensor_map,
    .add_kernel_node = add_kernel_node,
    .announce = announce,
    .name_error = name_error,
    .blame = BLAME,
    .out_of_memory = HIP_OUT_OF_MEMORY,
    .probe_image = hip_probe_image,
    .sweep_image = hip_sweep_image,
};
