#include "base/text.h"
#include "orchestrator/cli/commands.h"
#include "orchestrator/project/paths.h"

#include <errno.h>

static const struct {
    const char *name, *text;
} FILES[] = {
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
};

static bool check_absent(const char *directory, const char *name, GError **error)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    return !g_file_test(path, G_FILE_TEST_EXISTS | G_FILE_TEST_IS_SYMLINK) ||
           error_set(error, "%s exists; name another directory", path);
}

static bool write_task(const char *directory, GError **error)
{
    /* A second manifest, under the other spelling, would break the task that is there. */
    for (const char *const *name = MANIFEST_NAMES; *name; name++)
        if (!check_absent(directory, *name, error))
            return false;
    for (size_t i = 0; i < G_N_ELEMENTS(FILES); i++)
        if (!check_absent(directory, FILES[i].name, error))
            return false;
    if (g_mkdir_with_parents(directory, 0777) != 0)
        return error_set(error, "cannot create %s: %s", directory, g_strerror(errno));
    for (size_t i = 0; i < G_N_ELEMENTS(FILES); i++) {
        g_autofree char *path = g_build_filename(directory, FILES[i].name, NULL);
        if (!g_file_set_contents(path, FILES[i].text, -1, error))
            return false;
    }
    return true;
}

static int init_main(Options *options, GError **error)
{
    char *const *paths = options->settings.paths;
    if (!paths[0] || paths[1]) {
        error_set(error, "name one directory: cordon init examples/scale");
    } else if (write_task(paths[0], error)) {
        g_autofree char *word = text_shell_word(paths[0]);
        printf("Wrote task.yaml, kernel.cu and golden.c. Try it:\n  cordon run %s\n", word);
    }
    return EXIT_NOTHING_FAILED;
}

const Command COMMAND_INIT = {
    .name = "init",
    .arguments = "DIR",
    .summary = "Write a small task that works",
    .examples = "  cordon init examples/scale\n",
    .groups = OPTIONS_PLACES,
    .main = init_main,
};
