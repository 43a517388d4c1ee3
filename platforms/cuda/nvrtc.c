/* Compiles inside the worker's own process, which pays for loading NVRTC once. */
#include "platforms/cuda/module.h"
#include "platforms/gpu/library.h"

#include <dlfcn.h>
#include <nvrtc.h>

static struct {
    __typeof__(nvrtcVersion) *version;
    __typeof__(nvrtcGetErrorString) *error_string;
    __typeof__(nvrtcCreateProgram) *create;
    __typeof__(nvrtcDestroyProgram) *destroy;
    __typeof__(nvrtcCompileProgram) *compile;
    __typeof__(nvrtcGetProgramLogSize) *log_size, *ptx_size, *cubin_size;
    __typeof__(nvrtcGetProgramLog) *log, *ptx, *cubin;
} nvrtc;

static const LibrarySymbol SYMBOLS[] = {
    {"nvrtcVersion", &nvrtc.version},
    {"nvrtcGetErrorString", &nvrtc.error_string},
    {"nvrtcCreateProgram", &nvrtc.create},
    {"nvrtcDestroyProgram", &nvrtc.destroy},
    {"nvrtcCompileProgram", &nvrtc.compile},
    {"nvrtcGetProgramLogSize", &nvrtc.log_size},
    {"nvrtcGetProgramLog", &nvrtc.log},
    {"nvrtcGetPTXSize", &nvrtc.ptx_size},
    {"nvrtcGetPTX", &nvrtc.ptx},
    {"nvrtcGetCUBINSize", &nvrtc.cubin_size},
    {"nvrtcGetCUBIN", &nvrtc.cubin},
    {NULL, NULL},
};

/* The toolkit's own copy comes first: it must match the headers. */
static bool load(const char *toolkit)
{
    static const char *const NAMES[] = {"libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12", NULL};
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (int i = 0; toolkit && i < 2; i++) {
        g_autofree char *directory = g_strconcat(toolkit, i ? "/lib/" : "/lib64/", NULL);
        toolchain_add_each(builder, directory, (char *const *)NAMES);
    }
    toolchain_add_each(builder, "", (char *const *)NAMES);
    g_auto(GStrv) files = g_strv_builder_end(builder);
    g_auto(Result) ignored = {0};
    return library_load((const char *const *)files, SYMBOLS, "", &ignored);
}

/* nvrtcVersion stops at the minor version; the build id in the library's first page does not. */
static char *describe_library(void)
{
    int major = 0, minor = 0;
    nvrtc.version(&major, &minor);
    Dl_info library = {0};
    dladdr((void *)nvrtc.version, &library);
    g_autofree char *head = g_compute_checksum_for_data(G_CHECKSUM_SHA256, library.dli_fbase, 1024);
    return g_strdup_printf("nvrtc %d.%d %s", major, minor, head);
}

const char *cuda_nvrtc_identity(const char *toolkit)
{
    static bool tried;
    static char *identity;
    if (!tried && load(toolkit))
        identity = describe_library();
    tried = true;
    return identity;
}

static char *fetch(nvrtcProgram program, __typeof__(nvrtc.log_size) get_size,
                   __typeof__(nvrtc.log) get, size_t *size)
{
    *size = 0;
    get_size(program, size);
    char *bytes = g_malloc0(*size + 1);
    if (*size)
        get(program, bytes);
    return bytes;
}

bool cuda_nvrtc_compile(const char *unit, char *const *options, const CompileRequest *request,
                        Compilation *compilation, char **ptx)
{
    g_autofree char *name = g_build_filename(compilation->scratch, "unit.cu", NULL);
    nvrtcProgram program = NULL;
    nvrtcResult status = nvrtc.create(&program, unit, name, 0, NULL, NULL);
    if (status != NVRTC_SUCCESS)
        return result_set(&compilation->result, OUTCOME_ENVIRONMENT_ERROR, "NVRTC: %s",
                          nvrtc.error_string(status));
    /* From 12.9 NVRTC starts the GPU driver to reach a cache of its own, unless told not to. */
    int major = 0, minor = 0;
    nvrtc.version(&major, &minor);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)options);
    if (major * 100 + minor >= 1209)
        g_strv_builder_add(builder, "--no-cache");
    g_auto(GStrv) all = g_strv_builder_end(builder);
    status = nvrtc.compile(program, (int)g_strv_length(all), (const char *const *)all);
    size_t size = 0;
    if (status == NVRTC_SUCCESS) {
        *ptx = fetch(program, nvrtc.ptx_size, nvrtc.ptx, &size);
        char *cubin = fetch(program, nvrtc.cubin_size, nvrtc.cubin, &size);
        compilation->image = g_bytes_new_take(cubin, size);
    } else {
        g_autofree char *log = fetch(program, nvrtc.log_size, nvrtc.log, &size);
        toolchain_fail(log, request, compilation);
        compilation->killed = status == NVRTC_ERROR_OUT_OF_MEMORY;
        if (status == NVRTC_ERROR_BUILTIN_OPERATION_FAILURE)
            compilation->result.outcome = OUTCOME_ENVIRONMENT_ERROR;
    }
    nvrtc.destroy(&program);
    return status == NVRTC_SUCCESS;
}
