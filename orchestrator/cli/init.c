/* `cordon init` writes a new task: an example, or with --from a draft for an existing kernel. */
#include "base/sources.h"
#include "base/text.h"
#include "base/torch.h"
#include "orchestrator/cli/commands.h"
#include "orchestrator/cli/draft.h"
#include "orchestrator/kinds/kind.h"
#include "orchestrator/project/paths.h"

#include <errno.h>

typedef struct {
    const char *name, *text;
} File;

static const File EXAMPLE[] = {
    {"task.yaml",
     "kernels: [kernel.cu]\n"
     "cases: # the first is the default; --all runs every one\n"
     "  small: {n: 1000, factor: 2.5}\n"
     "  large: {n: 1048577, factor: 0.5}\n"
     "tensors:\n"
     "  x: {dtype: f32, shape: [n]}\n"
     "  y: {dtype: f32, shape: [n], role: out}\n"
     "launch:\n"
     "  - {kernel: scale, grid: (n + 255) / 256, block: 256, args: [n, factor, x, y]}\n"
     "golden: golden.c\n"},
    {"kernel.cu", "__global__ void scale(int n, float factor, const float *x, float *y)\n"
                  "{\n"
                  "    int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
                  "    if (i < n)\n"
                  "        y[i] = factor * x[i];\n"
                  "}\n"},
    {"golden.c", "#include <cordon/golden.h>\n"
                 "\n"
                 "void compute_golden(cordon_case *c)\n"
                 "{\n"
                 "    const double *x = cordon_f64(c, \"x\");\n"
                 "    double *y = cordon_f64(c, \"y\");\n"
                 "    double factor = cordon_real(c, \"factor\");\n"
                 "    for (int64_t i = 0, n = cordon_int(c, \"n\"); i < n; i++)\n"
                 "        y[i] = factor * x[i];\n"
                 "}\n"},
    {NULL},
};

static bool check_absent(const char *directory, const char *name, GError **error)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    return !g_file_test(path, G_FILE_TEST_EXISTS | G_FILE_TEST_IS_SYMLINK) ||
           error_set(error, "%s exists; name another directory", path);
}

static bool check_free(const char *directory, const File *files, GError **error)
{
    /* A second manifest, under the other spelling, would break the task that is there. */
    for (const char *const *name = MANIFEST_NAMES; *name; name++)
        if (!check_absent(directory, *name, error))
            return false;
    for (const File *file = files; file->name; file++)
        if (!check_absent(directory, file->name, error))
            return false;
    return true;
}

static bool write_files(const char *directory, const File *files, GError **error)
{
    if (g_mkdir_with_parents(directory, 0777) != 0)
        return error_set(error, "cannot create %s: %s", directory, g_strerror(errno));
    for (const File *file = files; file->name; file++) {
        g_autofree char *path = g_build_filename(directory, file->name, NULL);
        if (!g_file_set_contents(path, file->text, -1, error))
            return false;
    }
    return true;
}

/* The path that leads from a directory to a file, which has an absolute path. As in a manifest,
 * `..` does not follow links. */
static char *path_from(const char *directory, const char *target)
{
    g_autofree char *from = g_canonicalize_filename(directory, NULL);
    GString *path = g_string_new(NULL);
    while (!files_below(from, target)) {
        g_autofree char *inner = from;
        from = g_path_get_dirname(inner);
        g_string_append(path, "../");
    }
    return g_string_free(g_string_append(path, files_below(from, target)), FALSE);
}

static bool has_named_parameters(const Declaration *kernel)
{
    return kernel->members->len && declaration_member(kernel, 0)->name;
}

/* Returns the kernel or host function of that name, or with no name the first kernel. `names` gets
 * those of all that could have been chosen. */
static const Declaration *choose_kernel(const Declarations *file, const char *name,
                                        GPtrArray *names)
{
    const Declaration *chosen = NULL;
    for (guint i = 0; i < file->all->len; i++) {
        const Declaration *kernel = file->all->pdata[i];
        if (!kernel->is_kernel && !(name && kernel->is_host_function))
            continue;
        g_autofree char *whole = g_strconcat(kernel->scope, kernel->name, NULL);
        bool is_same = chosen && declaration_is_named(chosen, whole);
        if (chosen ? is_same && !has_named_parameters(chosen)
                   : !name || declaration_is_named(kernel, name))
            chosen = kernel;
        if (!g_ptr_array_find_with_equal_func(names, whole, g_str_equal, NULL))
            g_ptr_array_add(names, g_steal_pointer(&whole));
    }
    g_ptr_array_add(names, NULL);
    return chosen;
}

/* Only the file's own #include lines count. A header's are often under a condition, and a task that
 * needlessly names the framework does not run on a host without it. */
static bool includes_torch(const char *path)
{
    const SourceFile *file = sources_read(path);
    bool is_found = false;
    for (guint i = 0; file && i < file->includes->len; i++)
        is_found |=
            g_regex_match_simple("^." TORCH_HEADERS, file->includes->pdata[i], G_REGEX_RAW, 0);
    return is_found;
}

/* The directories in which the task's build looks for headers, by the project's `defaults` and
 * compile_commands.json. If the task does not load, there are none, and its first run says why. */
static GStrv find_search_path(const char *directory)
{
    g_autoptr(Project) project = project_load(kinds_load_task, NULL);
    g_autoptr(Task) task = project ? project_load_task(project, directory, NULL) : NULL;
    if (!task)
        return g_new0(char *, 1);
    g_auto(TaskInputs) inputs = kind_list_inputs(task);
    GStrv paths = g_strv_builder_end(inputs.includes);
    for (char **path = paths; *path; path++) {
        g_autofree char *from_root = *path;
        *path = g_canonicalize_filename(from_root, project->root);
    }
    return paths;
}

static bool write_draft_files(const char *directory, char *from, const Declaration *kernel,
                              char *const *search_path, GError **error)
{
    g_autoptr(Declarations) all = declarations_read((char *[]){from, NULL}, search_path, NULL);
    g_autofree char *source = path_from(directory, from);
    DraftTexts texts = draft_write(all, kernel, (DraftSource){source, includes_torch(from)});
    g_autofree char *manifest = texts.manifest, *golden = texts.golden;
    return write_files(directory, (File[]){{"task.yaml", manifest}, {"golden.c", golden}, {NULL}},
                       error);
}

static bool write_draft(const char *directory, const Options *options, GError **error)
{
    g_autofree char *text = NULL;
    if (!g_file_test(options->from, G_FILE_TEST_IS_REGULAR) ||
        !g_file_get_contents(options->from, &text, NULL, NULL))
        return error_set(error, "cannot read the file %s; give --from a CUDA or HIP source",
                         options->from);
    g_autoptr(Declarations) file = declarations_new();
    declarations_add(file, text);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    const Declaration *kernel = choose_kernel(file, options->kernel, names);
    if (!names->pdata[0])
        return error_set(
            error,
            "%s declares no __global__ function; give --from the file that does, or name a host "
            "function with --kernel. For a kernel that a macro makes, run `cordon init` without "
            "--from, and edit the task",
            options->from);
    if (!kernel) {
        g_autofree char *remedy = text_suggest((const char *const *)names->pdata, options->kernel);
        return error_set(error, "%s has no kernel or host function '%s'; %s", options->from,
                         options->kernel, remedy);
    }
    if (!check_free(directory, (File[]){{"golden.c"}, {NULL}}, error) ||
        !write_draft_files(directory, options->from, kernel, (char *[]){NULL}, error))
        return false;
    /* Only a task that exists has a search path, so it is written again with the types that the
     * headers there declare. */
    g_auto(GStrv) search_path = find_search_path(directory);
    if (*search_path && !write_draft_files(directory, options->from, kernel, search_path, error))
        return false;
    if (!options->kernel && names->pdata[1]) {
        g_autofree char *others = g_strjoinv(", ", (char **)names->pdata + 1);
        printf("For another kernel, add --kernel with one of: %s\n", others);
    }
    printf("Wrote task.yaml and golden.c for %s. Correct the guesses in the first, fill in the "
           "second, then:\n",
           kernel->name);
    return true;
}

static bool write_example(const char *directory, GError **error)
{
    if (!check_free(directory, EXAMPLE, error) || !write_files(directory, EXAMPLE, error))
        return false;
    printf("Wrote task.yaml, kernel.cu and golden.c. Try it:\n");
    return true;
}

static int init_main(Options *options, GError **error)
{
    char *const *paths = options->settings.paths;
    if (!paths[0] || paths[1]) {
        error_set(error, "name one directory: cordon init examples/scale");
    } else if (options->kernel && !options->from) {
        error_set(error, "--kernel chooses among a file's kernels; name the file with --from");
    } else if (options->from ? write_draft(paths[0], options, error)
                             : write_example(paths[0], error)) {
        g_autofree char *word = text_shell_word(paths[0]);
        printf("  cordon run %s\n", word);
    }
    return EXIT_NOTHING_FAILED;
}

const Command COMMAND_INIT = {
    .name = "init",
    .arguments = "DIR",
    .summary = "Write a task for one of your kernels, or a small one that works",
    .examples = "  cordon init tests/norm --from src/norm.cu\n  cordon init examples/scale\n",
    .groups = OPTIONS_INIT | OPTIONS_PLACES,
    .main = init_main,
};
