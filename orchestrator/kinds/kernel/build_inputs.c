#include "orchestrator/kinds/kernel/build_inputs.h"

#include "base/text.h"
#include "base/torch.h"
#include "orchestrator/project/compile_commands.h"
#include "orchestrator/project/paths.h"

#include <string.h>

static bool is_library_path(const char *text)
{
    return g_regex_match_simple("/|\\.(a|o|so(\\.\\d+)*)$", text, G_REGEX_RAW, 0) && *text != ':';
}

/* Returns the C files, and leaves the others in `*sources`. */
static GStrv take_c_sources(Document *document, GStrv *sources)
{
    g_autoptr(GStrvBuilder) c = g_strv_builder_new(), others = g_strv_builder_new();
    g_auto(GStrv) all = *sources;
    for (char **source = all; *source; source++)
        g_strv_builder_add(g_str_has_suffix(*source, ".c") ? c : others, *source);
    *sources = g_strv_builder_end(others);
    if (*all && !**sources)
        document_fail(document, field(document->root, "kernels"),
                      "a .c file is compiled as C, so these sources have no kernel; add a .cu or "
                      ".hip file");
    return g_strv_builder_end(c);
}

/* The name goes to compilers that hand it to a shell. */
static void add_library_name(Document *document, const Node *node, GStrvBuilder *names)
{
    const char *name = field_text(document, node);
    if (!name || !g_regex_match_simple("^[\\w:+][\\w.+-]*\\z", name, G_REGEX_RAW, 0))
        document_fail(document, node,
                      "'%s' is not a library; write a name such as cublas, or a path such as "
                      "../build/libops.a",
                      name ? name : "");
    else
        g_strv_builder_add(names, name);
}

static void read_link(const Manifest *manifest, BuildInputs *inputs)
{
    Document *document = manifest->document;
    const Node *link = manifest_field(manifest, "link");
    if (!manifest_field(manifest, "call") && field_count(link)) {
        if (!document_inherits(document, link))
            document_fail(document, link, "`link` is for a task with a `call`; remove it");
        link = NULL;
    }
    g_autoptr(GStrvBuilder) names = g_strv_builder_new(), files = g_strv_builder_new();
    guint count = field_limit(document, link, field_count(link), FIELD_MAX_ENTRIES, "libraries");
    for (guint i = 0; i < count; i++) {
        const Node *node = field_at(link, i);
        const char *text = field_text(document, node);
        g_autofree char *path =
            text && is_library_path(text)
                ? paths_read_one(document, manifest->root, manifest->task->directory, node, text,
                                 G_FILE_TEST_IS_REGULAR)
                : NULL;
        if (path)
            g_strv_builder_add(files, path);
        else
            add_library_name(document, node, names);
    }
    inputs->libraries = g_strv_builder_end(names);
    inputs->library_files = g_strv_builder_end(files);
}

/* The key names the file or, as clang's tools allow, the build directory that holds it. */
static CompileCommands *load_commands(const Manifest *manifest, const Node *node)
{
    Document *document = manifest->document;
    const char *text = field_text(document, node);
    if (!text || document->error)
        return NULL;
    bool is_default = document_inherits(document, node);
    g_autofree char *named =
        g_canonicalize_filename(text, is_default ? manifest->root : manifest->task->directory);
    g_autofree char *path = g_build_filename(
        named, g_file_test(named, G_FILE_TEST_IS_DIR) ? "compile_commands.json" : NULL, NULL);
    g_autofree char *shown = paths_from_root(manifest->root, path);
    g_autoptr(GError) error = NULL;
    CompileCommands *commands = NULL;
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        document_fail(document, node,
                      "there is no file '%s'; configure the project first, as with `cmake "
                      "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON`, or correct the path",
                      shown);
    else if (!(commands = compile_commands_load(path, shown, &error)))
        document_fail(document, node, "%s", error->message);
    return commands;
}

static void read_options(const Manifest *manifest, char *const *sources, const char *reference,
                         BuildInputs *inputs)
{
    const Node *node = manifest_field(manifest, "compile_commands");
    g_autoptr(CompileCommands) commands = load_commands(manifest, node);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new(), files = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)sources);
    g_strv_builder_addv(builder, (const char **)inputs->c_sources);
    g_strv_builder_add_many(builder, reference, NULL);
    g_auto(GStrv) all = g_strv_builder_end(builder);
    inputs->options = commands ? json_object() : NULL;
    for (char **source = all; commands && *source && !manifest->document->error; source++) {
        g_autoptr(GError) error = NULL;
        json_t *options =
            compile_commands_options(commands, manifest->root, *source, files, &error);
        if (options)
            json_object_set_new(inputs->options, *source, options);
        else
            document_fail(manifest->document, node, "%s", error->message);
    }
    inputs->option_files = g_strv_builder_end(files);
}

void build_inputs_read(const Manifest *manifest, GStrv *sources, const char *reference,
                       BuildInputs *inputs)
{
    static const char *const FRAMEWORKS[] = {"torch", NULL};
    inputs->c_sources = take_c_sources(manifest->document, sources);
    read_link(manifest, inputs);
    inputs->has_torch = field_choice(manifest->document, manifest_field(manifest, "framework"),
                                     "framework", FRAMEWORKS, -1) == 0;
    read_options(manifest, *sources, reference, inputs);
}

/* Returns the path in the list that has the same file name, or NULL. */
static const char *find_namesake(char *const *paths, const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    for (; *paths; paths++) {
        g_autofree char *other = g_path_get_basename(*paths);
        if (g_str_equal(name, other))
            return *paths;
    }
    return NULL;
}

static void copy_options(const BuildInputs *base, char *const *originals, char *const *sources,
                         BuildInputs *inputs)
{
    for (; inputs->options && *originals && *sources; sources++) {
        const char *namesake = find_namesake(originals, *sources);
        json_object_set(inputs->options, *sources,
                        json_object_get(base->options, namesake ? namesake : *originals));
    }
}

/* Code that was compiled elsewhere would escape `require_regex` and `forbid_regex`, so a candidate
 * gets the task's files and cannot add any. */
static GStrv read_candidate_libraries(Document *document, const BuildInputs *base)
{
    const Node *link = field(document->root, "link");
    if (!link)
        return g_strdupv(base->libraries);
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (guint i = 0; i < field_count(link); i++) {
        const char *text = field_text(document, field_at(link, i));
        if (!text || !is_library_path(text))
            add_library_name(document, field_at(link, i), names);
        else if (!find_namesake(base->library_files, text))
            document_fail(document, field_at(link, i),
                          "a candidate cannot link a file that the task does not; list its sources "
                          "in `kernels`");
    }
    return g_strv_builder_end(names);
}

void build_inputs_override(Document *document, const BuildInputs *base, char *const *base_sources,
                           GStrv *sources, BuildInputs *inputs)
{
    *inputs = (BuildInputs){.c_sources = take_c_sources(document, sources),
                            .libraries = read_candidate_libraries(document, base),
                            .library_files = g_strdupv(base->library_files),
                            .options = json_copy(base->options),
                            .option_files = g_strdupv(base->option_files),
                            .has_torch = base->has_torch};
    copy_options(base, base_sources, *sources, inputs);
    copy_options(base, base->c_sources, inputs->c_sources, inputs);
    /* The task's C files hold no kernels, so a candidate with none of its own may rely on them. */
    if (!inputs->c_sources[0]) {
        g_strfreev(inputs->c_sources);
        inputs->c_sources = g_strdupv(base->c_sources);
    }
}

void build_inputs_clear(BuildInputs *inputs)
{
    g_strfreev(inputs->c_sources);
    g_strfreev(inputs->libraries);
    g_strfreev(inputs->library_files);
    json_decref(inputs->options);
    g_strfreev(inputs->option_files);
}

void build_inputs_describe(const BuildInputs *inputs, const Task *task, CompileRequest *request)
{
    request->source_options = inputs->options;
    request->torch_python = inputs->has_torch ? (char *)python_program(task) : NULL;
    for (char **source = request->sources; *source; source++)
        request->is_relocatable |=
            request->sources[1] ||
            (!g_str_equal(request->compiler, "rtc") &&
             json_get_bool(json_object_get(inputs->options, *source), "relocatable"));
    /* A launch runs no host code. */
    if (!request->is_call)
        return;
    request->c_sources = inputs->c_sources;
    request->libraries = inputs->libraries;
    request->library_files = inputs->library_files;
}

static void add_listed(GStrvBuilder *to, const json_t *options, const char *key)
{
    g_auto(GStrv) paths = json_dup_strv(options, key);
    g_strv_builder_addv(to, (const char **)paths);
}

void build_inputs_add_includes(const BuildInputs *inputs, GStrvBuilder *directories)
{
    const char *source;
    json_t *options;
    json_object_foreach (inputs->options, source, options) {
        add_listed(directories, options, "includes");
        g_auto(GStrv) system = json_dup_strv(options, "system_includes");
        for (char **directory = system; *directory; directory++)
            if (!g_path_is_absolute(*directory))
                g_strv_builder_add(directories, *directory);
    }
}

/* The files that a library's name may stand for in the directories of `-L`. */
static void add_searched_libraries(const BuildInputs *inputs, char *const *flags, GStrvBuilder *to)
{
    for (; *flags; flags++) {
        g_autofree char *directory = text_find("^(-L|--library-path=)\\K.+", *flags);
        for (char **name = inputs->libraries; directory && *name; name++) {
            g_autofree char *shared = g_strdup_printf("%s/lib%s.so", directory, *name);
            g_autofree char *archive = g_strdup_printf("%s/lib%s.a", directory, *name);
            g_strv_builder_add_many(to, shared, archive, NULL);
        }
    }
}

void build_inputs_list(const BuildInputs *inputs, const Task *task, char *const *flags,
                       TaskInputs *listed)
{
    build_inputs_add_includes(inputs, listed->includes);
    g_strv_builder_addv(listed->sources, (const char **)inputs->c_sources);
    g_strv_builder_addv(listed->built, (const char **)inputs->library_files);
    g_strv_builder_addv(listed->built, (const char **)inputs->option_files);
    add_searched_libraries(inputs, flags, listed->built);
    const char *source;
    json_t *options;
    json_object_foreach (inputs->options, source, options) {
        add_listed(listed->sources, options, "headers");
        listed->is_complete &= !json_object_get(options, "headers");
    }
    const char *torch = inputs->has_torch ? torch_locate(python_program(task))->directory : NULL;
    g_autofree char *version = torch ? g_build_filename(torch, "version.py", NULL) : NULL;
    g_strv_builder_add_many(listed->built, version, NULL);
}
