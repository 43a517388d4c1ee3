/* HIP's GpuCompiler: the options for hipRTC and hipcc. */
#include "platforms/gpu/compile.h"

#include "base/files.h"
#include "platforms/gpu/toolkit.h"
#include "platforms/hip/module.h"

#include <string.h>

const ToolkitNames toolkit_names = {"hipcc", {"ROCM_PATH", "HIP_PATH"}, "/opt/rocm"};

/* Asks hipcc a question, always with the same target. With no target it would look for GPUs, and
 * its answer would differ between a machine that fills a cache and one that uses it. */
static const char *ask_hipcc(char *question)
{
    /* Where a CUDA Toolkit is installed too, hipcc might otherwise act as a wrapper of nvcc. */
    g_setenv("HIP_PLATFORM", "amd", TRUE);
    return toolchain_ask(
        (char *[]){toolkit_find()->compiler, HIP_TARGET_OPTION "gfx906", question, NULL});
}

static char *identify(bool has_offline)
{
    static const char *const VARIABLES[] = {"HIPRTC_COMPILE_OPTIONS_APPEND",
                                            "HIPRTC_LINK_OPTIONS_APPEND",
                                            "HIPCC_COMPILE_FLAGS_APPEND",
                                            "HIPCC_LINK_FLAGS_APPEND",
                                            "HIP_CLANG_PATH",
                                            "DEVICE_LIB_PATH",
                                            "HIP_DEVICE_LIB_PATH",
                                            "GPU_ENABLE_WGP_MODE"};
    GString *identity = g_string_new(has_offline ? ask_hipcc("--version") : "");
    for (size_t i = 0; i < G_N_ELEMENTS(VARIABLES); i++)
        if (g_getenv(VARIABLES[i]))
            g_string_append_printf(identity, "\n%s=%s", VARIABLES[i], g_getenv(VARIABLES[i]));
    return g_string_free(identity, FALSE);
}

/* A project's flags may name many targets. The one for this processor is kept for its features, as
 * in gfx90a:xnack+. */
static void add_flags(GStrvBuilder *arguments, bool is_offline, const CompileRequest *request)
{
    g_autofree char *bare = g_strconcat(HIP_TARGET_OPTION, request->arch, NULL);
    const char *target = bare;
    for (char **flag = request->flags; *flag; flag++) {
        /* Compression does not change the code, and would hide it from hip_unwrap. */
        if (g_str_has_prefix(*flag, "--offload-compress"))
            continue;
        if (!g_str_has_prefix(*flag, HIP_TARGET_OPTION))
            g_strv_builder_add(arguments, *flag);
        else if (g_regex_match_simple("^[^:]+(:(sramecc|xnack)[+-])+$", *flag, 0, 0) &&
                 g_str_has_prefix(*flag, bare) && (*flag)[strlen(bare)] == ':')
            target = *flag;
    }
    g_strv_builder_add(arguments, target);
    /* The runtime's header comes before the unit's defines, and must see those meant for it. */
    for (char **define = request->defines; *define; define++)
        if (g_str_has_prefix(*define + strspn(*define, "_"), "HIP_"))
            toolchain_add_each(arguments, "-D", (char *[]){*define, NULL});
    /* The system's headers clash with hipRTC's own, and the cache would not know of them. */
    if (!is_offline)
        g_strv_builder_add(arguments, "-nostdinc");
}

static void add_rtc_directories(GStrvBuilder *directories)
{
    toolchain_add_each(directories, files_prefix(),
                       (char *[]){FILES_HEADERS "/cordon/hiprtc", NULL});
    /* Clang searches these directories anyway. They are named so that the cache knows of them. */
    for (int i = 0; i < 2; i++) {
        const char *list = g_getenv(i ? "CPLUS_INCLUDE_PATH" : "CPATH");
        g_auto(GStrv) paths = g_strsplit(list ? list : "", ":", 0);
        for (char **path = paths; *path; path++)
            g_strv_builder_add(directories, **path ? *path : ".");
    }
}

static void add_c_options(GStrvBuilder *arguments)
{
    g_autofree char *headers =
        g_strconcat("-idirafter", toolkit_find()->directory, "/include", NULL);
    g_strv_builder_add_many(arguments, "-D__HIP_PLATFORM_AMD__", headers, NULL);
}

static void add_link(GStrvBuilder *arguments, const CompileRequest *request,
                     const Compilation *compilation)
{
    /* Only Clang's own lld can read its bitcode, but on Debian Clang would use the system's. */
    g_autofree char *said = g_strchomp(g_strconcat("\n", ask_hipcc("-print-resource-dir"), NULL));
    const char *last_line = strrchr(said, '\n');
    g_autofree char *tools =
        g_strconcat("-B", last_line ? last_line + 1 : "", "/../../../bin", NULL);
    g_autofree char *libraries = g_build_filename(toolkit_find()->directory, "lib", NULL);
    g_strv_builder_add_many(arguments, tools, "--hip-link", "-shared", "-Wl,-z,noexecstack", NULL);
    g_autofree char *file = link_options_argument(compilation);
    g_autofree char *options = g_strconcat("--for-linker=", file, NULL);
    if (request->is_call)
        g_strv_builder_add_many(arguments, "-L", libraries, "-Xlinker", "-rpath", "-Xlinker",
                                libraries, options, NULL);
}

/* Several sources are relocatable, so that device code in one can call another's. They are linked
 * with their host code even for a launch: the Clang of ROCm 5 cannot link device code alone. */
static const char *add_step(GStrvBuilder *arguments, CompileStep step,
                            const CompileRequest *request, const Compilation *compilation)
{
    if (request->is_relocatable)
        g_strv_builder_add(arguments, "-fgpu-rdc");
    if (step == STEP_LINK) {
        add_link(arguments, request, compilation);
        return "so";
    }
    g_strv_builder_add_many(arguments, "-include", "hip/hip_runtime.h", NULL);
    if (step == STEP_IMAGE) {
        g_strv_builder_add(arguments, "--genco");
        return "hsaco";
    }
    g_strv_builder_add_many(arguments, "-c", "-fPIC", "-ffunction-sections", "-fdata-sections",
                            "-DCORDON_ERROR_TYPE=hipError_t", "-DCORDON_LAST_ERROR=hipGetLastError",
                            NULL);
    return "o";
}

const GpuCompiler gpu_compiler = {
    .language = "HIP",
    .extension = "hip",
    .remedy = "install ROCm, or set ROCM_PATH",
    .needs_offline = "file not found|(undeclared identifier|unknown type name) '(hip|std)",
    .output_option = "--output=",
    .is_clang = true,
    .identify = identify,
    .add_flags = add_flags,
    .add_c_options = add_c_options,
    .add_rtc_directories = add_rtc_directories,
    .rtc_has_target = hip_rtc_has_target,
    .add_step = add_step,
    .find_kernel = hip_find_kernel,
    .unwrap = hip_unwrap,
};
