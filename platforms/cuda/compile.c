/* CUDA sources to a cubin: with NVRTC where it can, and with nvcc for the rest. */
#include "base/files.h"
#include "platforms/cuda/module.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    char *directory; /* or NULL */
    char *nvcc;      /* or NULL */
} Toolkit;

static const Toolkit *find_toolkit(void)
{
    static Toolkit toolkit;
    if (toolkit.directory || toolkit.nvcc)
        return &toolkit;
    const char *named = g_getenv("CUDA_HOME") ? g_getenv("CUDA_HOME") : g_getenv("CUDA_PATH");
    if (!named && (toolkit.nvcc = g_find_program_in_path("nvcc"))) {
        g_autofree char *real = realpath(toolkit.nvcc, NULL);
        toolkit.directory = g_canonicalize_filename("../..", real);
        return &toolkit;
    }
    const char *directory = named ? named : "/usr/local/cuda";
    g_autofree char *nvcc = g_build_filename(directory, "bin", "nvcc", NULL);
    toolkit.nvcc = g_find_program_in_path(nvcc);
    if (g_file_test(directory, G_FILE_TEST_IS_DIR))
        toolkit.directory = g_canonicalize_filename(directory, NULL);
    return &toolkit;
}

static bool may_use_nvrtc(const CompileRequest *request)
{
    return !g_str_equal(request->compiler, "nvcc") &&
           cuda_nvrtc_identity(find_toolkit()->directory);
}

static bool may_use_nvcc(const CompileRequest *request)
{
    return !g_str_equal(request->compiler, "rtc") && find_toolkit()->nvcc;
}

static char *identify(const CompileRequest *request, Result *result)
{
    const Toolkit *toolkit = find_toolkit();
    if (!may_use_nvrtc(request) && !may_use_nvcc(request)) {
        result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                   "no CUDA compiler was found for `compiler: %s`; install the CUDA Toolkit, or "
                   "set CUDA_HOME",
                   request->compiler);
        return NULL;
    }
    GString *identity = g_string_new(NULL);
    if (may_use_nvrtc(request))
        g_string_append(identity, cuda_nvrtc_identity(toolkit->directory));
    if (may_use_nvcc(request)) {
        g_autofree char *host = toolchain_find("NVCC_CCBIN", "gcc");
        g_string_append(identity, toolchain_version(toolkit->nvcc));
        g_string_append(identity, host ? toolchain_version(host) : "");
    }
    return g_string_free(identity, FALSE);
}

static bool has_flag(const CompileRequest *request, const char *name)
{
    for (char **flag = request->flags; *flag; flag++)
        if (g_str_has_prefix(*flag + strspn(*flag, "-"), name))
            return true;
    return false;
}

static GStrvBuilder *start_arguments(const char *program, const CompileRequest *request)
{
    GStrvBuilder *arguments = g_strv_builder_new();
    if (program)
        g_strv_builder_add(arguments, program);
    g_autofree char *arch = g_strconcat("-arch=", request->arch, NULL);
    if (!has_flag(request, "arch") && !has_flag(request, "gpu-architecture") &&
        !has_flag(request, "gencode"))
        g_strv_builder_add(arguments, arch);
    if (!has_flag(request, "std"))
        g_strv_builder_add(arguments, "-std=c++17");
    toolchain_add_each(arguments, "-I", request->includes);
    g_autofree char *ours = g_strconcat("-I", files_prefix(), "/include", NULL);
    g_strv_builder_add(arguments, ours);
    g_strv_builder_addv(arguments, (const char **)request->flags);
    return arguments;
}

static bool compile_with_nvrtc(const char *unit, const CompileRequest *request,
                               Compilation *compilation, char **ptx)
{
    const char *toolkit = find_toolkit()->directory;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_autofree char *ours = g_build_filename(files_prefix(), "include", NULL);
    g_autofree char *libc = g_build_filename(ours, "cordon", "rtc", NULL);
    g_strv_builder_add_many(builder, ours, libc, NULL);
    if (toolkit)
        toolchain_add_each(builder, toolkit, (char *[]){"/include", "/include/cccl", NULL});
    g_auto(GStrv) includes = g_strv_builder_end(builder);

    g_autoptr(GStrvBuilder) arguments = start_arguments(NULL, request);
    toolchain_add_each(arguments, "-I", includes);
    g_auto(GStrv) options = g_strv_builder_end(arguments);
    if (!cuda_nvrtc_compile(unit, options, request, compilation, ptx))
        return false;
    for (char **directory = includes; *directory; directory++)
        g_ptr_array_add(compilation->unlisted_includes, g_strdup(*directory));
    return true;
}

static bool compile_with_nvcc(const char *unit, const CompileRequest *request,
                              Compilation *compilation, char **ptx)
{
    g_autofree char *source = g_build_filename(compilation->scratch, "unit.cu", NULL);
    g_autofree char *assembly = g_build_filename(compilation->scratch, "unit.ptx", NULL);
    g_autofree char *cubin = g_build_filename(compilation->scratch, "image.cubin", NULL);
    g_autofree char *rule = g_build_filename(compilation->scratch, "unit.d", NULL);
    g_autoptr(GStrvBuilder) arguments = start_arguments(find_toolkit()->nvcc, request);
    g_strv_builder_add_many(arguments, "-cubin", "-keep", "-keep-dir", compilation->scratch, "-MD",
                            "-MF", rule, "-o", cubin, source, NULL);
    if (!toolchain_write(source, unit, compilation) ||
        !toolchain_run(arguments, request, compilation) ||
        !toolchain_collect(cubin, rule, compilation))
        return false;
    g_file_get_contents(assembly, ptx, NULL, NULL);
    return true;
}

/* CORDON_KERNEL leaves a line such as `.global .u64 cordon_kernel_0 = _Z4axpyifPKfPf;`. */
static bool read_symbols(const char *ptx, const CompileRequest *request, Compilation *compilation)
{
    for (int i = 0; request->kernels[i]; i++) {
        g_autofree char *variable = g_strdup_printf(" cordon_kernel_%d = ", i);
        const char *at = ptx ? strstr(ptx, variable) : NULL;
        const char *value = at ? at + strlen(variable) : "";
        char *symbol = g_strndup(value, strcspn(value, ";"));
        g_ptr_array_add(compilation->symbols, symbol);
        g_autofree char *entry = g_strconcat(".entry ", symbol, "(", NULL);
        if (!at || !strstr(ptx, entry))
            return result_set(&compilation->result, OUTCOME_BUILD_ERROR,
                              "%s: '%s' is not a kernel; name a __global__ function that the "
                              "sources define",
                              request->kernel_places[i], request->kernels[i]);
    }
    return true;
}

static bool compile(const CompileRequest *request, Compilation *compilation)
{
    g_autofree char *unit = toolchain_unit(request, "cordon/gpu_kernel.h");
    g_autofree char *ptx = NULL;
    /* NVRTC does not list what it reads, so a build that hides an include from us goes to nvcc. */
    if (may_use_nvrtc(request) && (compilation->includes_are_plain || !may_use_nvcc(request))) {
        if (compile_with_nvrtc(unit, request, compilation, &ptx))
            return read_symbols(ptx, request, compilation);
        if (!may_use_nvcc(request) || compilation->killed) {
            const char *message = compilation->result.message;
            bool needs_host_compiler =
                strstr(message, "JIT mode") || strstr(message, "cannot open source file");
            if (needs_host_compiler && g_str_equal(request->compiler, "auto"))
                result_set(&compilation->result, OUTCOME_ENVIRONMENT_ERROR,
                           "%s; NVRTC cannot take this source, so install nvcc", message);
            return false;
        }
        result_clear(&compilation->result);
    }
    return compile_with_nvcc(unit, request, compilation, &ptx) &&
           read_symbols(ptx, request, compilation);
}

const Toolchain cuda_toolchain = {.identify = identify, .compile = compile};
