/* `cordon init` writes a new task: an example, or with --from a draft for an existing kernel. */
#include "base/text.h"
#include "orchestrator/cli/commands.h"
#include "orchestrator/cli/draft.h"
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

static bool write_task(const char *directory, const File *files, GError **error)
{
    /* A second manifest, under the other spelling, would break the task that is there. */
    for (const char *const *name = MANIFEST_NAMES; *name; name++)
        if (!check_absent(directory, *name, error))
            return false;
    for (const File *file = files; file->name; file++)
        if (!check_absent(directory, file->name, error))
            return false;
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

/* Returns the kernel of that name, or with no name the first. `names` gets those of all. */
static const Declaration *choose_kernel(const Declarations *file, const char *name,
                                        GPtrArray *names)
{
    const Declaration *chosen = NULL;
    for (guint i = 0; i < file->all->len; i++) {
        const Declaration *kernel = file->all->pdata[i];
        if (!kernel->is_kernel)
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
            "%s declares no __global__ function; give --from the file that does. For one that a "
            "macro makes, run `cordon init` without --from, and edit the task",
            options->from);
    if (!kernel) {
        g_autofree char *remedy = text_suggest((const char *const *)names->pdata, options->kernel);
        return error_set(error, "%s has no kernel '%s'; %s", options->from, options->kernel,
                         remedy);
    }
    g_autoptr(Declarations) all =
        declarations_read((char *[]){options->from, NULL}, (char *[]){NULL}, NULL);
    g_autofree char *source = path_from(directory, options->from);
    DraftTexts texts = draft_write(all, kernel, source);
    g_autofree char *manifest = texts.manifest, *golden = texts.golden;
    if (!write_task(directory, (File[]){{"task.yaml", manifest}, {"golden.c", golden}, {NULL}},
                    error))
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
    if (!write_task(directory, EXAMPLE, error))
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
