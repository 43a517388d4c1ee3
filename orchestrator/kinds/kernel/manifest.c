/* Reads a kernel task's manifest, all but the part that cases.c evaluates for each case. */
#include "orchestrator/kinds/kernel/cases.h"
#include "orchestrator/kinds/kernel/flags.h"
#include "orchestrator/project/paths.h"

#include <string.h>

const char *const KERNEL_KEYS[] = {"kernels",
                                   "cases",
                                   "tensors",
                                   "launch",
                                   "call",
                                   "link",
                                   "ranks",
                                   "fences",
                                   "golden",
                                   "rtol",
                                   "atol",
                                   "precision",
                                   "compiler",
                                   "defines",
                                   "include",
                                   "flags",
                                   "timing",
                                   "require_regex",
                                   "forbid_regex",
                                   "matrix",
                                   "nmse",
                                   "max_mismatch",
                                   "equal_nan",
                                   "framework",
                                   "deterministic",
                                   "align",
                                   "compile_commands",
                                   NULL};

enum { MAX_RANKS = 64 };

/* A candidate borrows the rest from its task. */
void kernel_candidate_free(void *data)
{
    KernelTask *kernels = data;
    g_strfreev(kernels->sources);
    g_strfreev(kernels->own_includes);
    g_free(kernels->path);
    build_inputs_clear(&kernels->build);
    g_ptr_array_unref(kernels->plans);
    g_free(kernels);
}

static void kernel_task_free(void *data)
{
    KernelTask *kernels = data;
    g_strfreev(kernels->includes);
    g_strfreev(kernels->flags);
    g_free(kernels->golden);
    g_strfreev(kernels->required);
    g_strfreev(kernels->forbidden);
    kernel_candidate_free(kernels);
}

/* A map of files is read with the tensors. */
static void read_golden(const Manifest *manifest, KernelTask *kernels)
{
    const Node *golden = manifest_field(manifest, "golden");
    if (golden && golden->kind == NODE_MAP) {
        kernels->golden_kind = GOLDEN_FILES;
        manifest->task->answers_where = kernels->golden =
            document_place(manifest->document, golden);
        return;
    }
    const char *path = field_text(manifest->document, golden);
    bool is_kernel = path && platform_vendors_of(path);
    if (!path || !(is_kernel || g_str_has_suffix(path, ".c") || g_str_has_suffix(path, ".py"))) {
        document_fail(
            manifest->document, golden,
            "nothing to compare with; set `golden` to a .c, .py, .cu or .hip file, or a map "
            "such as {y: y.npy}");
        return;
    }
    kernels->golden_kind = is_kernel                       ? GOLDEN_KERNEL
                           : g_str_has_suffix(path, ".py") ? GOLDEN_PYTHON
                                                           : GOLDEN_C;
    kernels->golden = paths_read_one(manifest->document, manifest->root, manifest->task->directory,
                                     golden, path, G_FILE_TEST_IS_REGULAR);
    if (g_strv_contains((const char *const *)kernels->sources, kernels->golden))
        document_fail(manifest->document, golden,
                      "the golden is one of the `kernels`, so the check cannot fail; name another");
}

static GStrv read_rules(Document *document, const Node *list)
{
    GStrv patterns = field_texts(document, list);
    for (guint i = 0; patterns[i]; i++)
        manifest_check_pattern(document, field_at(list, i), patterns[i]);
    return patterns;
}

static void read_timing(Document *document, const Node *node, Task *task)
{
    static const char *const KEYS[] = {"margin", NULL};
    bool is_map = node && node->kind == NODE_MAP;
    if (!is_map && !field_flag(document, node, false))
        return;
    task->timing_where = document_place(document, node);
    if (is_map)
        field_check_keys(document, node, KEYS, "");
    const Node *margin = is_map ? field(node, "margin") : NULL;
    const char *text = margin ? field_text(document, margin) : "10%";
    char *unit = NULL;
    task->margin = g_ascii_strtod(text, &unit);
    unit += strspn(unit, " ");
    /* A bare 5 could mean 5% or 500%. */
    bool is_share = !*unit && task->margin < 1;
    task->margin /= is_share ? 1 : 100;
    if (!(task->margin > 0 && task->margin < 1000) || !(is_share || g_str_equal(unit, "%")))
        document_fail(document, margin, "'%s' is not a margin; write one such as 5%%", text);
}

/* Files hold the answers to one set of inputs, and ranks would each choose other values. */
static bool can_vary_values(const KernelTask *kernels, int ranks)
{
    bool can = false;
    for (guint i = 0; !can && i < kernels->plans->len; i++) {
        const Case *c = &((const Plan *)kernels->plans->pdata[i])->data;
        for (guint k = 0; k < c->tensors->len; k++)
            can |= vary_is_possible(case_tensor(c, k));
    }
    return can && ranks <= 1 && kernels->golden_kind != GOLDEN_FILES;
}

static unsigned vendors_of(const KernelTask *kernels)
{
    unsigned vendors = 0;
    for (char **source = kernels->sources; *source; source++)
        vendors |= platform_vendors_of(*source);
    return vendors ? vendors : VENDOR_CUDA;
}

LaunchStyle kernel_launch_style(const Task *task, const KernelTask *kernels)
{
    return (LaunchStyle){task->runtime == RUNTIME_GRAPH ? WORK_GRAPH : WORK_STREAM,
                         vendors_of(kernels) == VENDOR_HIP};
}

void kernel_load(const Manifest *manifest)
{
    static const char *const COMPILERS[] = {"auto", "rtc", "nvcc", "hipcc", NULL};
    Document *document = manifest->document;
    KernelTask *kernels = manifest->task->data = g_new0(KernelTask, 1);
    manifest->task->free_data = kernel_task_free;
    kernels->sources = paths_read(document, manifest->root, manifest->task->directory,
                                  manifest_field(manifest, "kernels"), G_FILE_TEST_IS_REGULAR);
    kernels->compiler = COMPILERS[field_choice(document, manifest_field(manifest, "compiler"),
                                               "compiler", COMPILERS, 0)];
    flags_read(document, manifest->root, manifest->task->directory, kernels);
    if (!kernels->sources[0])
        document_fail(document, manifest_field(manifest, "kernels"),
                      "the task has no work; list its `kernels`, or give a `command`");
    const Node *given_ranks = manifest_field(manifest, "ranks");
    int ranks =
        given_ranks ? (int)field_integer(document, given_ranks, NULL, "ranks", 1, MAX_RANKS) : 0;
    kernels->allows_fences =
        field_flag(document, manifest_field(manifest, "fences"), true) && !ranks;
    kernels->plans = cases_read(document, kernel_launch_style(manifest->task, kernels), ranks);
    read_golden(manifest, kernels);
    build_inputs_read(manifest, &kernels->sources,
                      kernels->golden_kind == GOLDEN_KERNEL ? kernels->golden : NULL,
                      &kernels->build);
    bool needs_linker = manifest_field(manifest, "call") || g_strv_length(kernels->sources) > 1;
    if ((needs_linker || kernels->build.has_torch) && g_str_equal(kernels->compiler, "rtc"))
        document_fail(document, manifest_field(manifest, "compiler"),
                      "run-time compilers take one source and no host code; use `compiler: auto`");
    read_timing(document, manifest_field(manifest, "timing"), manifest->task);
    kernels->required = read_rules(document, manifest_field(manifest, "require_regex"));
    kernels->forbidden = read_rules(document, manifest_field(manifest, "forbid_regex"));

    manifest->task->can_vary_values = !document->error && can_vary_values(kernels, ranks);
    manifest->task->vendors = vendors_of(kernels);
    if (manifest->task->devices > 1)
        document_fail(document, manifest_field(manifest, "devices"),
                      "`devices` is for a `command`; kernels on several devices take `ranks`");
    guint width = (guint)(manifest->task->devices = MAX(ranks, 1));
    manifest->task->cases = g_new0(char *, kernels->plans->len / width + 1);
    for (guint i = 0; i + width <= kernels->plans->len; i += width)
        manifest->task->cases[i / width] =
            g_strdup(((const Plan *)kernels->plans->pdata[i])->data.name);
}

GStrv kernel_search_path(const Task *task, bool with_own)
{
    g_autoptr(GStrvBuilder) directories = g_strv_builder_new();
    if (with_own)
        g_strv_builder_addv(directories, (const char **)kernels_of(task)->own_includes);
    g_strv_builder_addv(directories, (const char **)kernels_of(task)->includes);
    if (task->dependency_includes)
        g_strv_builder_addv(directories, (const char **)task->dependency_includes);
    return g_strv_builder_end(directories);
}

GPtrArray *kernel_select_plans(const SelectedTask *selected)
{
    const Task *task = selected->task;
    GPtrArray *plans = g_ptr_array_new();
    for (guint i = 0, taken = 0; taken < selected->cases->len; i++) {
        if (task->cases[i] != selected->cases->pdata[taken])
            continue;
        for (int rank = 0; rank < task->devices; rank++)
            g_ptr_array_add(plans, kernels_of(task)->plans->pdata[(int)i * task->devices + rank]);
        taken++;
    }
    return plans;
}
