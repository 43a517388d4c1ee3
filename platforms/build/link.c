#include "platforms/build/link.h"

#include "base/files.h"
#include "base/text.h"
#include "platforms/build/options.h"
#include "platforms/build/undefined.h"

#include <string.h>

/* A linker script in the scratch directory, which the linker takes for this library. */
#define SCRIPT_LIBRARY "cordon_task"

/* What differs between the tries at one link. */
typedef struct {
    bool drops_unreached;
    bool loads_all_of_torch;
} LinkMode;

bool link_is_shared_library(const char *path)
{
    return g_regex_match_simple("\\.so(\\.\\d+)*$", path, G_REGEX_RAW, 0);
}

char *link_library_name(const char *path)
{
    return text_find("(^|/)lib\\K[^/]+?(?=\\.(a|so[.\\d]*)$)", path);
}

static bool has_files(const CompileRequest *request)
{
    return request->library_files[0] || request->torch_libraries;
}

bool link_depends_on_root(const CompileRequest *request)
{
    g_auto(GStrv) directories = task_flag_values(request, "-L", "--library-path");
    bool depends = false;
    for (char **directory = directories; *directory; directory++)
        depends |= !g_path_is_absolute(*directory);
    for (char **file = request->library_files; *file; file++)
        depends |= link_is_shared_library(*file);
    return depends && request->is_call;
}

char *link_options_argument(const Compilation *compilation)
{
    return g_strconcat("@", compilation->scratch, "/link-options", NULL);
}

bool link_add_libraries(GStrvBuilder *arguments, const Link *link)
{
    bool has_any = has_files(link->request);
    if (has_any)
        g_strv_builder_add(arguments, "-l" SCRIPT_LIBRARY);
    for (char **name = link->request->libraries; *name; name++) {
        if (link->replaces && link->replaces(*name))
            continue;
        toolchain_add_each(arguments, "-l", (char *[]){*name, NULL});
        has_any = true;
    }
    return has_any;
}

/* Adds the files to the linker script, and the directories of the shared ones to the image's search
 * path. */
static void add_files(const Link *link, char *const *files, GString *script, GString *options)
{
    for (; files && *files; files++) {
        g_autofree char *path = g_canonicalize_filename(*files, link->request->root);
        g_autofree char *name = link_library_name(path);
        if (name && link->replaces && link->replaces(name))
            continue;
        g_string_append_printf(script, " \"%s\"", path);
        g_autofree char *directory = g_path_get_dirname(path);
        if (link_is_shared_library(path))
            toolchain_add_response_word(options, "-rpath=", directory);
    }
}

/* A simulator's compiler does not get the task's `flags`. On a GPU, a directory outside the project
 * is left to LD_LIBRARY_PATH, because it may hold the toolkit's stub libraries. */
static void add_directories(const Link *link, GString *options)
{
    g_auto(GStrv) directories = task_flag_values(link->request, "-L", "--library-path");
    for (char **directory = directories; *directory; directory++) {
        g_autofree char *path = g_canonicalize_filename(*directory, link->request->root);
        toolchain_add_response_word(options, "-L", path);
        if (link->provides || !g_path_is_absolute(*directory))
            toolchain_add_response_word(options, "-rpath=", path);
    }
    toolchain_add_response_word(options, "-L", link->compilation->scratch);
}

static bool write_files(const Link *link, LinkMode mode)
{
    const CompileRequest *request = link->request;
    Compilation *compilation = link->compilation;
    /* As warnings, undefined symbols are all listed, and those that a simulator has do no harm. */
    g_autoptr(GString) options =
        g_string_new("--no-undefined --warn-unresolved-symbols -Bsymbolic --trace\n");
    g_autoptr(GString) script = g_string_new("GROUP(");
    add_directories(link, options);
    add_files(link, request->library_files, script, options);
    if (request->torch_libraries) {
        g_string_append(script, mode.loads_all_of_torch ? "" : " AS_NEEDED(");
        add_files(link, request->torch_libraries, script, options);
        g_string_append(script, mode.loads_all_of_torch ? "" : ")");
    }
    g_string_append(script, ")\n");
    if (has_files(request))
        g_string_append(options, "--no-as-needed\n");
    if (request->library_files[0] || link_depends_on_root(request))
        g_string_append(options, "--no-allow-shlib-undefined\n");
    g_autofree char *exports = g_build_filename(compilation->scratch, "exports", NULL);
    if (mode.drops_unreached) {
        toolchain_add_response_word(options, "--gc-sections --version-script=", exports);
        for (int i = 0; request->kernels[i]; i++)
            g_string_append_printf(options, "--undefined=cordon_signature_%d\n", i);
    }
    g_autofree char *options_path = link_options_argument(compilation);
    g_autofree char *script_path =
        g_build_filename(compilation->scratch, "lib" SCRIPT_LIBRARY ".so", NULL);
    return toolchain_write(options_path + 1, options->str, compilation) &&
           (!has_files(request) || toolchain_write(script_path, script->str, compilation)) &&
           (!mode.drops_unreached ||
            toolchain_write(exports, "{ global: cordon_*; local: *; };\n", compilation));
}

/* The linker has named a file that it read. The cache must know of the task's own libraries, except
 * for the host's shared ones, whose code is not in the image. */
static void note_input(const Link *link, const char *line)
{
    g_autofree char *path = text_find("^\\(?\\K.*/lib[^/]+\\.(a|so)(?=$|[()])", line);
    g_autofree char *name = path ? link_library_name(path) : NULL;
    if (name && g_strv_contains((const char *const *)link->request->libraries, name) &&
        (!link_is_shared_library(path) || !g_path_is_absolute(path) ||
         files_below(link->request->root, path)) &&
        !g_ptr_array_find_with_equal_func(link->compilation->inputs, path, g_str_equal, NULL))
        g_ptr_array_add(link->compilation->inputs, g_steal_pointer(&path));
}

/* Divides the log into the lines about symbols that are really missing, and the other messages. */
static void read_log(const Link *link, const char *log, GString *missing, GString *others)
{
    /* A library may need one that only the host with the GPU has, such as the driver. */
    bool lacks_library = g_regex_match_simple(", needed by .*, not found", log, G_REGEX_RAW, 0);
    g_auto(GStrv) lines = g_strsplit(log, "\n", 0);
    for (char **line = lines; *line; line++) {
        g_autofree char *symbol = undefined_symbol(*line);
        bool is_of_library = g_regex_match_simple("\\.so[.\\d]*: ", *line, G_REGEX_RAW, 0);
        if (!symbol && !strstr(*line, ": ") && **line != '>')
            note_input(link, *line);
        else if (!symbol && !strstr(*line, "more undefined references to"))
            g_string_append_printf(others, "%s\n", *line);
        else if (symbol && !(link->provides && link->provides(symbol)) &&
                 !(lacks_library && is_of_library))
            g_string_append_printf(missing, "%s\n", *line);
    }
}

/* ATen finds its GPU operators only if their library is loaded, which no symbol asks for. */
static bool uses_aten(const Link *link)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(link->output, FALSE, NULL);
    return file && memmem(g_mapped_file_get_contents(file), g_mapped_file_get_length(file),
                          "libtorch_cpu.so", sizeof "libtorch_cpu.so");
}

static bool try_link(char **argv, const Link *link, LinkMode mode)
{
    const CompileRequest *request = link->request;
    Compilation *compilation = link->compilation;
    bool ok = false;
    g_autofree char *log = write_files(link, mode) ? toolchain_try(argv, compilation, &ok) : NULL;
    if (!log)
        return false;
    g_autoptr(GString) missing = g_string_new(NULL), others = g_string_new(NULL);
    read_log(link, log, missing, others);
    if (missing->len && !mode.drops_unreached)
        return try_link(argv, link, (LinkMode){.drops_unreached = true});
    if (missing->len || !ok)
        return toolchain_fail(ok ? missing->str : g_string_append(others, missing->str)->str,
                              request, compilation);
    if (request->torch_libraries && !link->replaces && !mode.loads_all_of_torch && uses_aten(link))
        return try_link(argv, link, (LinkMode){true, true});
    return true;
}

bool link_run(GStrvBuilder *arguments, const Link *link)
{
    for (char **file = link->request->library_files; *file; file++)
        g_ptr_array_add(link->compilation->inputs, g_strdup(*file));
    g_auto(GStrv) argv = g_strv_builder_end(arguments);
    return try_link(argv, link, (LinkMode){.drops_unreached = has_files(link->request)});
}
