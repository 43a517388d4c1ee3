/* Kernel sources to a shared object, with the host's C++ compiler and the simulator's headers. */
#include "base/files.h"
#include "platforms/sim/module.h"

#include <string.h>

static char *identify(const CompileRequest *request, Result *result)
{
    g_autofree char *compiler = toolchain_find("CXX", "c++");
    if (!compiler)
        result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                   "the simulator needs a C++ compiler; install g++, or set CXX");
    return compiler ? g_strdup(toolchain_version(compiler)) : NULL;
}

/* Blocks run one after another, so a static variable serves as each one's shared memory. */
static bool rewrite_shared(const char *path, Compilation *compilation)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return result_set(&compilation->result, OUTCOME_ENVIRONMENT_ERROR, "cannot read %s", path);
    g_autoptr(GRegex) dynamic = g_regex_new(
        "\\b(?:extern\\s+__shared__|__shared__\\s+extern)\\b([^;\\[]*?)(\\w+)\\s*\\[\\s*\\]",
        G_REGEX_RAW, 0, NULL);
    g_autoptr(GRegex) fixed = g_regex_new("\\b(static\\s+)?__shared__\\b", G_REGEX_RAW, 0, NULL);
    g_autofree char *half =
        g_regex_replace(dynamic, text, -1, 0,
                        "static \\1(&\\2)[] = (decltype(\\2))cordon_sim_dynamic_shared", 0, NULL);
    g_autofree char *whole = g_regex_replace_literal(fixed, half, -1, 0, "static", 0, NULL);
    return toolchain_write(path, whole, compilation);
}

static GStrvBuilder *start_arguments(const CompileRequest *request)
{
    g_autofree char *compiler = toolchain_find("CXX", "c++");
    GStrvBuilder *arguments = g_strv_builder_new();
    g_strv_builder_add_many(arguments, compiler, "-std=c++17", "-O1", "-w", "-fPIC",
                            "-fvisibility=hidden", "-fno-strict-aliasing", NULL);
    /* The other flags are meant for the vendor's compiler. */
    for (char **flag = request->flags; *flag; flag++)
        if (g_str_has_prefix(*flag, "-std=") || g_str_has_prefix(*flag, "-D"))
            g_strv_builder_add(arguments, *flag);
    return arguments;
}

static bool compile(const CompileRequest *request, Compilation *compilation)
{
    if (request->is_call)
        return result_set(&compilation->result, OUTCOME_SKIP, "the simulator runs no host code");
    g_autofree char *unit = toolchain_unit(request, "cordon/sim/kernel.h");
    g_autofree char *source = g_build_filename(compilation->scratch, "unit.cc", NULL);
    g_autofree char *expanded = g_build_filename(compilation->scratch, "unit.ii", NULL);
    g_autofree char *image = g_build_filename(compilation->scratch, "unit.so", NULL);
    g_autofree char *rule = g_build_filename(compilation->scratch, "unit.d", NULL);
    g_autofree char *ours = g_strconcat("-I", files_prefix(), NULL);

    g_autoptr(GStrvBuilder) expand = start_arguments(request);
    toolchain_add_each(expand, "-I", request->includes);
    toolchain_add_each(expand, ours, (char *[]){"/include", "/include/cordon/sim", NULL});
    g_strv_builder_add_many(expand, "-DCORDON_SIM_WARP_SIZE=" G_STRINGIFY(SIM_WARP_SIZE),
                            "-include", "cuda_runtime.h", "-E", "-MD", "-MF", rule, "-o", expanded,
                            source, NULL);
    g_autoptr(GStrvBuilder) link = start_arguments(request);
    g_strv_builder_add_many(link, "-shared", "-o", image, expanded, NULL);
    for (int i = 0; request->kernels[i]; i++)
        g_ptr_array_add(compilation->symbols, g_strdup_printf("cordon_kernel_%d", i));
    return toolchain_write(source, unit, compilation) &&
           toolchain_run(expand, request, compilation) && rewrite_shared(expanded, compilation) &&
           toolchain_run(link, request, compilation) && toolchain_collect(image, rule, compilation);
}

const Toolchain sim_toolchain = {.identify = identify, .compile = compile};
