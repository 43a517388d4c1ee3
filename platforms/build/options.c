#include "platforms/build/options.h"

#include "base/files.h"
#include "base/json.h"

#include <string.h>

SourceOptions source_options_of(const CompileRequest *request, const char *source)
{
    const json_t *own = json_object_get(request->source_options, source);
    return (SourceOptions){.macros = json_dup_strv(own, "macros"),
                           .includes = json_dup_strv(own, "includes"),
                           .system_includes = json_dup_strv(own, "system_includes"),
                           .headers = json_dup_strv(own, "headers"),
                           .host_flags = json_dup_strv(own, "host"),
                           .vendor_flags = json_dup_strv(own, request->toolchain),
                           .standard = json_get_text(own, "standard")};
}

void source_options_clear(SourceOptions *options)
{
    g_strfreev(options->macros);
    g_strfreev(options->includes);
    g_strfreev(options->system_includes);
    g_strfreev(options->headers);
    g_strfreev(options->host_flags);
    g_strfreev(options->vendor_flags);
}

const char *source_options_standard(const SourceOptions *options)
{
    return options->standard && strstr(options->standard, "++2") ? options->standard : "c++17";
}

void source_options_add_includes(GStrvBuilder *arguments, const SourceOptions *options)
{
    toolchain_add_each(arguments, "-I", options->includes);
    toolchain_add_each(arguments, "-isystem", options->system_includes);
}

static void add_once(GPtrArray *directories, const char *directory)
{
    if (!g_ptr_array_find_with_equal_func(directories, directory, g_str_equal, NULL))
        g_ptr_array_add(directories, g_strdup(directory));
}

GStrv source_options_search_path(const CompileRequest *request)
{
    GPtrArray *directories = g_ptr_array_new();
    for (char **directory = request->includes; *directory; directory++)
        add_once(directories, *directory);
    json_t *all = request->source_options;
    for (void *at = json_object_iter(all); at; at = json_object_iter_next(all, at)) {
        g_auto(SourceOptions) options = source_options_of(request, json_object_iter_key(at));
        for (char **directory = options.includes; *directory; directory++)
            add_once(directories, *directory);
        for (char **directory = options.system_includes; *directory; directory++)
            if (!g_path_is_absolute(*directory))
                add_once(directories, *directory);
    }
    g_ptr_array_add(directories, NULL);
    return (GStrv)g_ptr_array_free(directories, FALSE);
}

/* A value may be joined to its flag, by `=` too, or follow it. */
GStrv task_flag_values(const CompileRequest *request, const char *short_name, const char *long_name)
{
    g_autoptr(GStrvBuilder) values = g_strv_builder_new();
    for (char **flag = request->flags; *flag; flag++) {
        const char *name = g_str_has_prefix(*flag, long_name) ? long_name : short_name;
        if (!g_str_has_prefix(*flag, name))
            continue;
        const char *joined = *flag + strlen(name);
        g_strv_builder_add(values, *joined ? joined + (*joined == '=') : flag[1] ? *++flag : "");
    }
    return g_strv_builder_end(values);
}

void task_flags_add_preprocessing(GStrvBuilder *arguments, const CompileRequest *request)
{
    static const char *const NAMES[][2] = {{"-D", "--define-macro"},
                                           {"-U", "--undefine-macro"},
                                           {"-I", "--include-path"},
                                           {"-isystem", "--system-include"},
                                           {"-include", "--pre-include"}};
    for (size_t i = 0; i < G_N_ELEMENTS(NAMES); i++) {
        g_auto(GStrv) values = task_flag_values(request, NAMES[i][0], NAMES[i][1]);
        for (char **value = values; *value; value++)
            g_strv_builder_add_many(arguments, NAMES[i][0], *value, NULL);
    }
}

bool c_source_compile(GStrvBuilder *arguments, const char *source, const char *output,
                      const CompileRequest *request, Compilation *compilation)
{
    g_auto(SourceOptions) options = source_options_of(request, source);
    if (options.standard && !strstr(options.standard, "++"))
        toolchain_add_each(arguments, "-std=", (char *[]){(char *)options.standard, NULL});
    g_strv_builder_addv(arguments, (const char **)options.host_flags);
    g_strv_builder_addv(arguments, (const char **)options.macros);
    task_flags_add_preprocessing(arguments, request);
    toolchain_add_each(arguments, "-D", request->defines);
    toolchain_add_each(arguments, "-I", request->includes);
    source_options_add_includes(arguments, &options);
    toolchain_add_each(arguments, "-include", options.headers);
    g_autofree char *ours = g_strconcat("-isystem", files_prefix(), FILES_HEADERS, NULL);
    g_autofree char *path = g_canonicalize_filename(source, request->root);
    g_autofree char *rule = g_strconcat(output, ".d", NULL);
    /* Without its declaration, a function that returns a pointer or a float is called wrongly. */
    g_strv_builder_add_many(arguments, ours, "-Werror=implicit-function-declaration", "-fPIC",
                            "-MD", "-MF", rule, "-c", path, "-o", output, NULL);
    return toolchain_run(arguments, request, compilation) &&
           toolchain_collect(NULL, rule, compilation);
}
