#include "platforms/gpu/compile.h"

#include "base/files.h"
#include "platforms/gpu/rtc.h"
#include "platforms/gpu/toolkit.h"

#include <string.h>

static bool may_use_rtc(const CompileRequest *request)
{
    return !g_str_equal(request->compiler, toolkit_names.compiler) && !request->is_call &&
           !request->is_relocatable && !request->torch_python && rtc_identity();
}

static bool may_use_offline(const CompileRequest *request)
{
    return !g_str_equal(request->compiler, "rtc") && toolkit_find()->compiler;
}

static char *identify(const CompileRequest *request, Result *result)
{
    bool has_rtc = may_use_rtc(request), has_offline = may_use_offline(request);
    if (!has_rtc && !has_offline) {
        result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                   "no %s compiler was found that takes this task with `compiler: %s`; %s",
                   gpu_compiler.language, request->compiler, gpu_compiler.remedy);
        return NULL;
    }
    g_autofree char *cc = request->c_sources[0] ? toolchain_find("CC", "cc") : NULL;
    if (request->c_sources[0] && !cc) {
        result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                   "%s needs a C compiler; install gcc, or set CC", request->c_sources[0]);
        return NULL;
    }
    g_autofree char *more = gpu_compiler.identify(has_offline);
    return g_strconcat(has_rtc ? rtc_identity() : "", more, cc ? toolchain_version(cc) : NULL,
                       NULL);
}

bool gpu_has_flag(const CompileRequest *request, const char *name)
{
    for (char **flag = request->flags; *flag; flag++)
        if (g_str_has_prefix(*flag + strspn(*flag, "-"), name))
            return true;
    return false;
}

/* The options for the preprocessor and the host compiler. The task's include directories come
 * first, then the project's, then ours. */
static GStrv list_host_options(bool is_offline, const CompileRequest *request,
                               const SourceOptions *own)
{
    g_autoptr(GStrvBuilder) options = g_strv_builder_new();
    toolchain_add_each(options, "-I", request->includes);
    toolchain_add_each(options, "-I", own->includes);
    toolchain_add_each(options, is_offline ? "-isystem" : "-I", own->system_includes);
    g_autofree char *ours = g_strconcat("-I", files_prefix(), FILES_HEADERS, NULL);
    g_strv_builder_add(options, ours);
    g_strv_builder_addv(options, (const char **)own->macros);
    if (is_offline && !gpu_compiler.is_clang)
        g_strv_builder_addv(options, (const char **)own->host_flags);
    return g_strv_builder_end(options);
}

/* The task's `flags` come after the project's options, and so win. Returns NULL on failure. */
static GStrvBuilder *start_arguments(bool is_offline, const CompileRequest *request, int unit,
                                     Compilation *compilation)
{
    g_auto(SourceOptions) own = source_options_of(request, request->sources[unit]);
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    if (is_offline)
        g_strv_builder_add(arguments, toolkit_find()->compiler);
    if (!gpu_has_flag(request, "std"))
        toolchain_add_each(arguments,
                           "-std=", (char *[]){(char *)source_options_standard(&own), NULL});
    g_auto(GStrv) options = list_host_options(is_offline, request, &own);
    if (!is_offline || !gpu_compiler.add_host_options)
        g_strv_builder_addv(arguments, (const char **)options);
    else if (!gpu_compiler.add_host_options(arguments, options, compilation))
        return NULL;
    g_strv_builder_addv(arguments, (const char **)own.vendor_flags);
    gpu_compiler.add_flags(arguments, is_offline, request);
    return g_steal_pointer(&arguments);
}

static char *scratch_file(const Compilation *compilation, int unit, const char *extension)
{
    return g_strdup_printf("%s/unit%d.%s", compilation->scratch, unit, extension);
}

static bool compile_with_rtc(const char *unit, const CompileRequest *request,
                             Compilation *compilation, GString *assembly)
{
    if (gpu_compiler.rtc_has_target && !gpu_compiler.rtc_has_target(request->arch))
        return result_set(&compilation->result, OUTCOME_ENVIRONMENT_ERROR,
                          "this %s cannot compile for %s; install a newer one", gpu_rtc.name,
                          request->arch);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    toolchain_add_each(builder, files_prefix(),
                       (char *[]){FILES_HEADERS, FILES_HEADERS "/cordon/rtc", NULL});
    gpu_compiler.add_rtc_directories(builder);
    g_auto(GStrv) includes = g_strv_builder_end(builder);

    g_autoptr(GStrvBuilder) arguments = start_arguments(false, request, 0, compilation);
    toolchain_add_each(arguments, "-I", includes);
    g_auto(GStrv) options = g_strv_builder_end(arguments);
    g_autofree char *name = scratch_file(compilation, 0, gpu_compiler.extension);
    if (!rtc_compile(unit, name, options, request, compilation, assembly))
        return false;
    g_auto(SourceOptions) own = source_options_of(request, request->sources[0]);
    g_strv_builder_addv(builder, (const char **)own.includes);
    g_strv_builder_addv(builder, (const char **)own.system_includes);
    g_strv_builder_addv(builder, (const char **)includes);
    g_auto(GStrv) searched = g_strv_builder_end(builder);
    for (char **directory = searched; *directory; directory++)
        g_ptr_array_add(compilation->unlisted_includes, g_strdup(*directory));
    return true;
}

/* Runs the compiler with this output file. The option and the path are one word, because hipcc
 * would hand a separate path to a shell unescaped. */
static bool run_to(const char *output, GStrvBuilder *arguments, const CompileRequest *request,
                   Compilation *compilation)
{
    toolchain_add_each(arguments, gpu_compiler.output_option, (char *[]){(char *)output, NULL});
    return toolchain_run(arguments, request, compilation);
}

/* Adds the headers from a file that Clang's -header-include-file wrote: one path on each line, with
 * C escapes. */
static void add_listed_headers(const char *path, Compilation *compilation)
{
    g_autofree char *text = NULL;
    g_auto(GStrv) lines =
        g_strsplit(g_file_get_contents(path, &text, NULL, NULL) ? text : "", "\n", 0);
    for (char **line = lines; *line && **line; line++)
        if (!g_ptr_array_find_with_equal_func(compilation->inputs, *line, g_str_equal, NULL))
            g_ptr_array_add(compilation->inputs, g_strcompress(*line));
}

static bool compile_unit(const char *text, int unit, const CompileRequest *request,
                         Compilation *compilation, GString *assembly, GStrvBuilder *link)
{
    CompileStep step = request->is_call || request->is_relocatable ? STEP_OBJECT : STEP_IMAGE;
    g_autoptr(GStrvBuilder) arguments = start_arguments(true, request, unit, compilation);
    if (!arguments)
        return false;
    const char *extension = gpu_compiler.add_step(arguments, step, request, compilation);
    g_autofree char *source = scratch_file(compilation, unit, gpu_compiler.extension);
    g_autofree char *output = scratch_file(compilation, unit, extension);
    g_autofree char *rule = scratch_file(compilation, unit, "d");
    /* When it compiles device code alone, the Clang of ROCm 7 ignores -MD, so the options go
     * straight to its front end. */
    if (step == STEP_IMAGE && gpu_compiler.is_clang)
        g_strv_builder_add_many(arguments, "-Xclang", "-dependency-file", "-Xclang", rule,
                                "-Xclang", "-MT", "-Xclang", "image", "-Xclang", "-sys-header-deps",
                                NULL);
    else
        g_strv_builder_add_many(arguments, "-MD", "-MF", rule, NULL);
    /* For an object, Clang's -MD lists only what the host pass read. Both passes append to this
     * second list. nvcc's -MD covers both passes. */
    g_autofree char *headers = scratch_file(compilation, unit, "headers");
    if (step == STEP_OBJECT && gpu_compiler.is_clang)
        g_strv_builder_add_many(arguments, "-Xclang", "-header-include-file", "-Xclang", headers,
                                "-Xclang", "-sys-header-deps", NULL);
    g_strv_builder_add(arguments, source);
    g_strv_builder_add(link, output);
    if (!toolchain_write(source, text, compilation) ||
        !run_to(output, arguments, request, compilation))
        return false;
    g_autofree char *listing_path = scratch_file(compilation, unit, "ptx"), *listing = NULL;
    if (g_file_get_contents(listing_path, &listing, NULL, NULL))
        g_string_append(assembly, listing);
    bool ok = toolchain_collect(step == STEP_IMAGE ? output : NULL, rule, compilation);
    add_listed_headers(headers, compilation);
    return ok;
}

static bool compile_c(int index, const CompileRequest *request, Compilation *compilation,
                      GStrvBuilder *objects)
{
    g_autofree char *compiler = toolchain_find("CC", "cc");
    g_autofree char *output = g_strdup_printf("%s/c%d.o", compilation->scratch, index);
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    g_strv_builder_add_many(arguments, compiler, "-O1", "-fvisibility=hidden",
                            "-ffunction-sections", "-fdata-sections", NULL);
    gpu_compiler.add_c_options(arguments);
    g_strv_builder_add(objects, output);
    return c_source_compile(arguments, request->c_sources[index], output, request, compilation);
}

/* `kept` is NULL, or the symbols of the only kernels that need to link. */
static bool link_units(char *const *objects, const GPtrArray *kept, const CompileRequest *request,
                       Compilation *compilation)
{
    g_autoptr(GStrvBuilder) arguments = start_arguments(true, request, 0, compilation);
    if (!arguments)
        return false;
    g_strv_builder_addv(arguments, (const char **)objects);
    const char *extension = gpu_compiler.add_step(arguments, STEP_LINK, request, compilation);
    g_autofree char *image = g_strconcat(compilation->scratch, "/image.", extension, NULL);
    toolchain_add_each(arguments, gpu_compiler.output_option, (char *[]){image, NULL});
    if (kept)
        gpu_compiler.keep_kernels(arguments, kept);
    Link link = {request, compilation, image};
    if (request->is_call)
        link_add_libraries(arguments, &link);
    return (request->is_call ? link_run(arguments, &link)
                             : toolchain_run(arguments, request, compilation)) &&
           toolchain_collect(image, NULL, compilation);
}

static bool read_symbols(const char *assembly, const CompileRequest *request,
                         Compilation *compilation)
{
    for (int i = 0; request->kernels[i]; i++) {
        g_autofree char *variable = g_strdup_printf("cordon_kernel_%d", i);
        char *symbol = request->is_call
                           ? g_strdup(variable)
                           : gpu_compiler.find_kernel(variable, compilation->image, assembly);
        if (!symbol)
            return result_set(&compilation->result, OUTCOME_BUILD_ERROR,
                              "%s: '%s' is not a kernel; name a __global__ function that the "
                              "sources define",
                              request->kernel_places[i], request->kernels[i]);
        g_ptr_array_add(compilation->symbols, symbol);
    }
    return true;
}

/* Whether a launch that lacks symbols may link without the kernels that the task does not use. */
static bool may_drop_kernels(const CompileRequest *request, Compilation *compilation)
{
    bool may = compilation->lacks_symbols && !request->is_call && gpu_compiler.keep_kernels;
    compilation->lacks_symbols = false;
    if (may)
        result_clear(&compilation->result);
    return may;
}

static bool link_reached(char *const *objects, const CompileRequest *request,
                         Compilation *compilation, const char *assembly)
{
    if (link_units(objects, NULL, request, compilation))
        return true;
    bool ok = may_drop_kernels(request, compilation) &&
              read_symbols(assembly, request, compilation) &&
              link_units(objects, compilation->symbols, request, compilation);
    g_ptr_array_set_size(compilation->symbols, 0);
    return ok;
}

static bool compile_offline(char *const *units, const CompileRequest *request,
                            Compilation *compilation, GString *assembly)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (int unit = 0; units[unit]; unit++) {
        if (compile_unit(units[unit], unit, request, compilation, assembly, builder))
            continue;
        /* Only the linker can drop kernels, so the source is compiled again for it. */
        CompileRequest relocatable = *request;
        relocatable.is_relocatable = true;
        return !request->is_relocatable && may_drop_kernels(request, compilation) &&
               compile_offline(units, &relocatable, compilation, assembly);
    }
    for (int i = 0; request->c_sources[i]; i++)
        if (!compile_c(i, request, compilation, builder))
            return false;
    g_auto(GStrv) objects = g_strv_builder_end(builder);
    if (!compilation->image && !link_reached(objects, request, compilation, assembly->str))
        return false;
    if (request->is_call || !gpu_compiler.unwrap)
        return true;
    g_autoptr(GBytes) output = compilation->image;
    return (compilation->image = gpu_compiler.unwrap(output)) ||
           result_set(&compilation->result, OUTCOME_BUILD_ERROR,
                      "the compiler wrote no device code for %s; check `flags`",
                      request->sources[0]);
}

static bool compile(const CompileRequest *request, Compilation *compilation)
{
    g_auto(GStrv) units = toolchain_units(request, request->is_call ? "cordon/host_function.h"
                                                                    : "cordon/gpu_kernel.h");
    g_autoptr(GString) assembly = g_string_new(NULL);
    Result *result = &compilation->result;
    /* A run-time compiler does not list the files that it reads, so it is preferred only when
     * cordon can find them all by following #include lines. */
    if (may_use_rtc(request) && (compilation->includes_are_plain || !may_use_offline(request))) {
        if (compile_with_rtc(units[0], request, compilation, assembly))
            return read_symbols(assembly->str, request, compilation);
        if (!may_use_offline(request) || compilation->killed) {
            if (g_str_equal(request->compiler, "auto") &&
                g_regex_match_simple(gpu_compiler.needs_offline, result->message, G_REGEX_RAW, 0))
                result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                           "%s; %s cannot take this source, so install %s", result->message,
                           gpu_rtc.name, toolkit_names.compiler);
            return false;
        }
        result_clear(result);
    }
    return compile_offline(units, request, compilation, assembly) &&
           read_symbols(assembly->str, request, compilation);
}

const Toolchain gpu_toolchain = {.identify = identify, .compile = compile};
