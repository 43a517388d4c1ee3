/* CUDA sources to a cubin, with NVRTC where it can and nvcc for the rest; or, for a `call`, to a
 * shared object. */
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
    return !g_str_equal(request->compiler, "nvcc") && !request->is_call && !request->sources[1] &&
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
        result_set(
            result, OUTCOME_ENVIRONMENT_ERROR,
            "no CUDA compiler was found that takes this task with `compiler: %s`; install the "
            "CUDA Toolkit, or set CUDA_HOME",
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

/* The code runs on this very architecture, so from Hopper on it gets the `a` variant, which adds
 * instructions such as wgmma. */
static void add_target(GStrvBuilder *arguments, bool is_nvcc, const CompileRequest *request)
{
    enum { HOPPER = 90 };
    if (has_flag(request, "arch") || has_flag(request, "gpu-architecture") ||
        has_flag(request, "gencode"))
        return;
    int number = (int)g_ascii_strtoll(request->arch + strlen("sm_"), NULL, 10);
    const char *variant = number >= HOPPER ? "a" : "";
    g_autofree char *target = is_nvcc ? g_strdup_printf("-gencode=arch=compute_%d%s,code=sm_%d%s",
                                                        number, variant, number, variant)
                                      : g_strdup_printf("-arch=sm_%d%s", number, variant);
    g_strv_builder_add(arguments, target);
}

/* `nvcc` is NULL for NVRTC. */
static GStrvBuilder *start_arguments(const char *nvcc, const CompileRequest *request)
{
    GStrvBuilder *arguments = g_strv_builder_new();
    if (nvcc)
        g_strv_builder_add(arguments, nvcc);
    add_target(arguments, nvcc, request);
    if (!has_flag(request, "std"))
        g_strv_builder_add(arguments, "-std=c++17");
    if (!nvcc)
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

static char *scratch_file(const Compilation *compilation, int unit, const char *extension)
{
    return g_strdup_printf("%s/unit%d.%s", compilation->scratch, unit, extension);
}

/* nvcc splits its own -I at commas and hands it to a shell, so directories go to the host compiler
 * in a response file. */
static bool add_includes(GStrvBuilder *arguments, const CompileRequest *request,
                         Compilation *compilation)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (char **directory = request->includes; *directory; directory++) {
        g_autofree char *quoted = g_shell_quote(*directory);
        g_string_append_printf(text, "-I%s\n", quoted);
    }
    g_autofree char *path = g_build_filename(compilation->scratch, "includes", NULL);
    toolchain_add_each(arguments, "-Xcompiler=@", (char *[]){path, NULL});
    return toolchain_write(path, text->str, compilation);
}

/* Several sources are relocatable, so that device code in one can call another's. */
static bool compile_unit(const char *text, int unit, const CompileRequest *request,
                         Compilation *compilation, GString *ptx)
{
    g_autofree char *source = scratch_file(compilation, unit, "cu");
    g_autofree char *object = scratch_file(compilation, unit, request->is_call ? "o" : "cubin");
    g_autofree char *rule = scratch_file(compilation, unit, "d");
    g_autoptr(GStrvBuilder) arguments = start_arguments(find_toolkit()->nvcc, request);
    if (request->sources[1])
        g_strv_builder_add(arguments, "-rdc=true");
    if (request->is_call)
        g_strv_builder_add_many(arguments, "-c", "-Xcompiler=-fPIC,-O1",
                                "-DCORDON_ERROR_TYPE=cudaError_t",
                                "-DCORDON_LAST_ERROR=cudaGetLastError", NULL);
    else
        g_strv_builder_add_many(arguments, "-cubin", "-keep", "-keep-dir", compilation->scratch,
                                NULL);
    g_strv_builder_add_many(arguments, "-MD", "-MF", rule, "-o", object, source, NULL);
    if (!add_includes(arguments, request, compilation) ||
        !toolchain_write(source, text, compilation) ||
        !toolchain_run(arguments, request, compilation))
        return false;
    g_autofree char *assembly_path = scratch_file(compilation, unit, "ptx"), *assembly = NULL;
    if (g_file_get_contents(assembly_path, &assembly, NULL, NULL))
        g_string_append(ptx, assembly);
    bool is_image = !request->is_call && !request->sources[1];
    return toolchain_collect(is_image ? object : NULL, rule, compilation);
}

static bool link_units(const CompileRequest *request, Compilation *compilation)
{
    g_autofree char *image = g_build_filename(compilation->scratch, "image", NULL);
    g_autoptr(GStrvBuilder) arguments = start_arguments(find_toolkit()->nvcc, request);
    for (int unit = 0; request->sources[unit]; unit++) {
        g_autofree char *object = scratch_file(compilation, unit, request->is_call ? "o" : "cubin");
        g_strv_builder_add(arguments, object);
    }
    if (request->is_call) {
        g_autofree char *search = g_strconcat("-Xlinker=-rpath=", find_toolkit()->directory, NULL);
        toolchain_add_each(arguments, search, (char *[]){"/lib64", "/lib", NULL});
        toolchain_add_each(arguments, "-l", request->libraries);
        g_strv_builder_add_many(arguments, "-shared", "-Xcompiler=-fPIC",
                                "-Xlinker=--no-undefined,-Bsymbolic", NULL);
    } else {
        g_strv_builder_add_many(arguments, "-dlink", "-cubin", NULL);
    }
    g_strv_builder_add_many(arguments, "-o", image, NULL);
    return toolchain_run(arguments, request, compilation) &&
           toolchain_collect(image, NULL, compilation);
}

static bool compile_with_nvcc(char *const *units, const CompileRequest *request,
                              Compilation *compilation, char **ptx)
{
    GString *assembly = g_string_new(NULL);
    bool ok = true;
    for (int unit = 0; ok && units[unit]; unit++)
        ok = compile_unit(units[unit], unit, request, compilation, assembly);
    *ptx = g_string_free(assembly, FALSE);
    return ok && (compilation->image || link_units(request, compilation));
}

/* CORDON_KERNEL leaves a line such as `.global .u64 cordon_kernel_0 = _Z4axpyifPKfPf;`. */
static bool read_symbols(const char *ptx, const CompileRequest *request, Compilation *compilation)
{
    if (request->is_call) {
        g_ptr_array_add(compilation->symbols, g_strdup("cordon_kernel_0"));
        return true;
    }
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
    g_auto(GStrv) units = toolchain_units(request, request->is_call ? "cordon/host_function.h"
                                                                    : "cordon/gpu_kernel.h");
    g_autofree char *ptx = NULL;
    /* NVRTC does not list what it reads, so a build that hides an include from us goes to nvcc. */
    if (may_use_nvrtc(request) && (compilation->includes_are_plain || !may_use_nvcc(request))) {
        if (compile_with_nvrtc(units[0], request, compilation, &ptx))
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
    return compile_with_nvcc(units, request, compilation, &ptx) &&
           read_symbols(ptx, request, compilation);
}

const Toolchain cuda_toolchain = {.identify = identify, .compile = compile};
