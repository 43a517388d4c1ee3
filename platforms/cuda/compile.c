/* CUDA's GpuCompiler: the options for NVRTC and nvcc. */
#include "platforms/gpu/compile.h"

#include "platforms/gpu/rtc.h"
#include "platforms/gpu/toolkit.h"

#include <string.h>
#include <unistd.h>

/* The toolkit's name for this host. Arm servers, such as Grace, are "sbsa". */
#ifdef __aarch64__
#define HOST_TARGET "sbsa-linux"
#else
#define HOST_TARGET "x86_64-linux"
#endif

const ToolkitNames toolkit_names = TOOLKIT_CUDA;

static const char *const NVRTC_FILES[] = {"libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12", NULL};

static const LibrarySymbol NVRTC_SYMBOLS[] = {
    {"nvrtcVersion", &gpu_rtc.version},        {"nvrtcGetErrorString", &gpu_rtc.error_string},
    {"nvrtcCreateProgram", &gpu_rtc.create},   {"nvrtcDestroyProgram", &gpu_rtc.destroy},
    {"nvrtcCompileProgram", &gpu_rtc.compile}, {"nvrtcGetProgramLogSize", &gpu_rtc.log.size},
    {"nvrtcGetProgramLog", &gpu_rtc.log.get},  {"nvrtcGetPTXSize", &gpu_rtc.assembly.size},
    {"nvrtcGetPTX", &gpu_rtc.assembly.get},    {"nvrtcGetCUBINSize", &gpu_rtc.image.size},
    {"nvrtcGetCUBIN", &gpu_rtc.image.get},     {NULL, NULL},
};

Rtc gpu_rtc = {.name = "NVRTC", .files = NVRTC_FILES, .symbols = NVRTC_SYMBOLS};

static char *identify(bool has_offline)
{
    if (!has_offline)
        return g_strdup("");
    g_autofree char *host = toolchain_find("NVCC_CCBIN", "gcc");
    return g_strconcat(toolchain_version(toolkit_find()->compiler),
                       host ? toolchain_version(host) : "", NULL);
}

static void add_target(GStrvBuilder *arguments, bool is_nvcc, const CompileRequest *request)
{
    if (gpu_has_flag(request, "arch") || gpu_has_flag(request, "gpu-architecture") ||
        gpu_has_flag(request, "gencode"))
        return;
    g_autofree char *target = toolkit_cuda_target(request->arch, is_nvcc);
    g_strv_builder_add(arguments, target);
}

static void add_flags(GStrvBuilder *arguments, bool is_offline, const CompileRequest *request)
{
    add_target(arguments, is_offline, request);
    g_strv_builder_addv(arguments, (const char **)request->flags);
    if (is_offline)
        return;
    /* nvcc includes <math.h> in every source, so NVRTC is made to do the same. */
    g_strv_builder_add(arguments, "--pre-include=cordon/rtc/math.h");
    /* From 12.9 NVRTC starts the GPU driver to reach a cache of its own, unless told not to. */
    int major = 0, minor = 0;
    gpu_rtc.version(&major, &minor);
    if (major * 100 + minor >= 1209)
        g_strv_builder_add(arguments, "--no-cache");
}

/* nvcc splits its own -I and -D at commas and hands them to a shell, so they go to the host
 * compiler in a response file. It does the same to the paths of its own temporary files. */
static bool add_host_options(GStrvBuilder *arguments, char *const *options,
                             Compilation *compilation)
{
    if (strpbrk(compilation->scratch, ",$`\"\\"))
        return result_set(&compilation->result, OUTCOME_ENVIRONMENT_ERROR,
                          "nvcc cannot work in a directory whose path has any of , $ ` \" \\; name "
                          "another with --cache");
    g_autoptr(GString) text = g_string_new(NULL);
    for (; *options; options++)
        toolchain_add_response_word(text, "", *options);
    g_autofree char *path = g_build_filename(compilation->scratch, "options", NULL);
    g_autofree char *option = g_strdup_printf("-Xcompiler=\\\"@%s\\\"", path);
    g_strv_builder_add(arguments, option);
    return toolchain_write(path, text->str, compilation);
}

static void add_rtc_directories(GStrvBuilder *directories)
{
    const char *toolkit = toolkit_find()->directory;
    if (!toolkit)
        return;
    /* NVIDIA's installers link `include` to the target's directory; conda's packages do not. */
    g_autofree char *target = g_strconcat(toolkit, "/targets/" HOST_TARGET, NULL);
    toolchain_add_each(directories, g_file_test(target, G_FILE_TEST_IS_DIR) ? target : toolkit,
                       (char *[]){"/include", "/include/cccl", NULL});
}

static void add_c_options(GStrvBuilder *arguments)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    add_rtc_directories(builder);
    g_auto(GStrv) directories = g_strv_builder_end(builder);
    toolchain_add_each(arguments, "-idirafter", directories);
}

/* The device linker must see the archives and objects too, under names that a shell leaves alone.
 */
static void add_device_libraries(GStrvBuilder *arguments, const CompileRequest *request,
                                 const Compilation *compilation)
{
    for (int i = 0; request->library_files[i]; i++) {
        g_autofree char *path = g_canonicalize_filename(request->library_files[i], request->root);
        g_autofree char *alias = g_strdup_printf("%s/library%d.%c", compilation->scratch, i,
                                                 g_str_has_suffix(path, ".o") ? 'o' : 'a');
        g_autofree char *option = g_strdup_printf("-Xnvlink=\"%s\"", alias);
        if (!link_is_shared_library(path) && symlink(path, alias) == 0)
            g_strv_builder_add(arguments, option);
    }
}

static const char *add_link(GStrvBuilder *arguments, const CompileRequest *request,
                            const Compilation *compilation)
{
    if (!request->is_call) {
        g_strv_builder_add_many(arguments, "-dlink", "-cubin", NULL);
        return "cubin";
    }
    g_autofree char *search = g_strconcat("-Xlinker=-rpath=", toolkit_find()->directory, NULL);
    toolchain_add_each(arguments, search, (char *[]){"/lib64", "/lib", NULL});
    g_autofree char *file = link_options_argument(compilation);
    g_autofree char *options = g_strdup_printf("-Xcompiler=\\\"--for-linker=%s\\\"", file);
    g_strv_builder_add_many(arguments, "-shared", "-Xcompiler=-fPIC", options, NULL);
    add_device_libraries(arguments, request, compilation);
    return "so";
}

/* Several sources are relocatable, so that device code in one can call another's. Host symbols are
 * hidden, or the loader would share a template's static variables between cases. */
static const char *add_step(GStrvBuilder *arguments, CompileStep step,
                            const CompileRequest *request, const Compilation *compilation)
{
    if (step == STEP_LINK)
        return add_link(arguments, request, compilation);
    if (request->is_relocatable)
        g_strv_builder_add(arguments, "-rdc=true");
    if (request->is_call) {
        g_strv_builder_add_many(arguments, "-c", "-Xcompiler=-fPIC,-O1,-fvisibility=hidden",
                                "-Xcompiler=-ffunction-sections,-fdata-sections",
                                "-DCORDON_ERROR_TYPE=cudaError_t",
                                "-DCORDON_LAST_ERROR=cudaGetLastError", NULL);
        return "o";
    }
    g_strv_builder_add_many(arguments, "-cubin", "-keep", "-keep-dir", compilation->scratch, NULL);
    return "cubin";
}

static void keep_kernels(GStrvBuilder *arguments, const GPtrArray *symbols)
{
    for (guint i = 0; i < symbols->len; i++)
        toolchain_add_each(arguments,
                           "-Xnvlink=--kernels-used=", (char *[]){symbols->pdata[i], NULL});
}

/* CORDON_KERNEL leaves a line such as `.global .u64 cordon_kernel_0 = _Z4axpyifPKfPf;`. */
static char *find_kernel(const char *variable, GBytes *image, const char *ptx)
{
    g_autofree char *assignment = g_strconcat(" ", variable, " = ", NULL);
    const char *at = strstr(ptx, assignment);
    if (!at)
        return NULL;
    const char *value = at + strlen(assignment);
    g_autofree char *symbol = g_strndup(value, strcspn(value, ";"));
    g_autofree char *entry = g_strconcat(".entry ", symbol, "(", NULL);
    return strstr(ptx, entry) ? g_steal_pointer(&symbol) : NULL;
}

const GpuCompiler gpu_compiler = {
    .language = "CUDA",
    .extension = "cu",
    .remedy = "install the CUDA Toolkit, or set CUDA_HOME",
    .needs_offline = "JIT mode|cannot open source file",
    .output_option = "--output-file=",
    .identify = identify,
    .add_flags = add_flags,
    .add_host_options = add_host_options,
    .add_c_options = add_c_options,
    .keep_kernels = keep_kernels,
    .add_rtc_directories = add_rtc_directories,
    .add_step = add_step,
    .find_kernel = find_kernel,
};
