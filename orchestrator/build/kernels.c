/* A kernel task's preparation. The kernels compile beside the golden, which runs as soon as it is
 * built. */
#include "base/text.h"
#include "orchestrator/build/builder.h"
#include "runner/format/bind.h"
#include "runner/format/job.h"

/* When several steps fail, the same one is reported every time: the one that comes first here. */
typedef enum { STEP_KERNELS, STEP_ARGUMENTS, STEP_GOLDEN, STEP_NONE } FailedStep;

typedef struct {
    Request *request;
    int pending;
    FailedStep failed;
} KernelBuild;

typedef enum { PART_OWN, PART_REFERENCE, PART_BASELINE } Part;

/* One compile, for the plans that share their defines. */
typedef struct {
    KernelBuild *build;
    Part part;
    GPtrArray *images; /* of its architecture */
    GArray *plans;     /* guint */
} Variant;

static void image_unref_if_set(void *image)
{
    if (image)
        image_unref(image);
}

/* A reference is launched as the task's own kernels are, whatever a candidate does. */
static const Entry *entry_of(const KernelBuild *build, Part part)
{
    const Entry *entry = build->request->entry;
    return part != PART_OWN && entry->baseline ? entry->baseline : entry;
}

static void fail(KernelBuild *build, FailedStep step, const Result *result, const char *case_name)
{
    if (step >= build->failed)
        return;
    build->failed = step;
    Preparation *preparation = build->request->preparation;
    result_copy(&preparation->result, result);
    g_free(preparation->case_name);
    preparation->case_name = g_strdup(case_name);
}

static void finish_step(KernelBuild *build)
{
    if (--build->pending)
        return;
    request_finish(build->request);
    g_free(build);
}

static void fail_variant(const Variant *variant, FailedStep step, const Result *result,
                         const Plan *plan)
{
    const Request *request = variant->build->request;
    if (variant->part == PART_BASELINE) {
        if (!request->preparation->lacks_baseline)
            request->preparation->lacks_baseline = g_strdup(result->message);
        return;
    }
    g_auto(Result) own = {0};
    result_copy(&own, result);
    if (step == STEP_ARGUMENTS && variant->part == PART_OWN && request->entry->exam.is_candidate)
        own.outcome = OUTCOME_BUILD_ERROR;
    if (variant->part == PART_REFERENCE) {
        step = STEP_GOLDEN;
        result_set(&own, own.outcome == OUTCOME_BUILD_ERROR ? OUTCOME_TASK_ERROR : own.outcome,
                   "%s (in the reference %s)", own.message, request->entry->task->kernels->golden);
    }
    fail(variant->build, step, &own, plan->data.name);
}

static void on_kernels(Image *image, const Result *result, void *data)
{
    g_autofree Variant *variant = data;
    g_autoptr(GArray) indices = variant->plans;
    for (guint i = 0; i < indices->len; i++) {
        guint index = g_array_index(indices, guint, i);
        const Plan *plan = entry_of(variant->build, variant->part)->plans->pdata[index];
        if (!image) {
            fail_variant(variant, STEP_KERNELS, result, plan);
            break;
        }
        variant->images->pdata[index] = image_ref(image);
        g_auto(Result) unbound = {0};
        for (guint k = 0; k < plan->launches->len; k++)
            if (!bind_launch(&g_array_index(plan->launches, Launch, k), &plan->data, image, NULL,
                             &unbound))
                fail_variant(variant, STEP_ARGUMENTS, &unbound, plan);
    }
    finish_step(variant->build);
}

static void compile_variant(Variant *variant, const Plan *plan, const char *arch)
{
    const Request *request = variant->build->request;
    const KernelTask *kernels = entry_of(variant->build, variant->part)->task->kernels;
    g_autofree char **names = g_new0(char *, plan->launches->len + 1);
    g_autofree char **places = g_new0(char *, plan->launches->len + 1);
    for (guint i = 0, count = 0; i < plan->launches->len; i++) {
        const Launch *launch = &g_array_index(plan->launches, Launch, i);
        if (text_index((const char *const *)names, launch->kernel) < 0) {
            names[count] = launch->kernel;
            places[count++] = launch->where;
        }
    }
    bool is_candidate = variant->part == PART_OWN && request->entry->exam.is_candidate;
    g_auto(GStrv) includes = kernels_search_path(request->entry->task->kernels, is_candidate);
    if (request->entry->platform->is_simulated)
        arch = request->entry->task->simulated_arch;
    CompileRequest compile = {.toolchain = (char *)request->entry->platform->name,
                              .root = (char *)request->builder->config.root,
                              .compiler = (char *)kernels->compiler,
                              .arch = (char *)arch,
                              .sources = variant->part == PART_REFERENCE
                                             ? (char *[]){kernels->golden, NULL}
                                             : kernels->sources,
                              .includes = includes,
                              .defines = plan->defines,
                              .flags = kernels->flags,
                              .kernels = names,
                              .kernel_places = places,
                              .is_call = plan->kind == WORK_CALL,
                              .libraries = kernels->libraries,
                              .has_checks = request->entry->platform->is_simulated &&
                                            request->builder->config.sim_checks};
    variant->build->pending++;
    /* A timeout that suits a kernel may be far too short for its compile. */
    enum { LEAST_CANDIDATE_MS = 120 * 1000 };
    int64_t timeout_ms = is_candidate ? MAX(request->builder->config.timeout_ms, LEAST_CANDIDATE_MS)
                                      : POOL_COMPILE_TIMEOUT_MS;
    pool_compile(request->builder->pool, &compile, timeout_ms, on_kernels, variant);
}

static void compile_for_arch(KernelBuild *build, const char *arch, Part part)
{
    const GPtrArray *plans = entry_of(build, part)->plans;
    guint most = JOB_MAX_IMAGES / (build->request->entry->baseline ? 2 : 1);
    GPtrArray *images = g_ptr_array_new_with_free_func(image_unref_if_set);
    g_ptr_array_set_size(images, (int)plans->len);
    const Preparation *preparation = build->request->preparation;
    g_ptr_array_add(part == PART_OWN         ? preparation->images
                    : part == PART_REFERENCE ? preparation->references
                                             : preparation->baselines,
                    images);
    g_autoptr(GHashTable) variants = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < plans->len; i++) {
        const Plan *plan = plans->pdata[i];
        g_autofree char *key = g_strjoinv("\n", plan->defines);
        Variant *variant = g_hash_table_lookup(variants, key);
        if (!variant && g_hash_table_size(variants) == most) {
            g_auto(Result) result = {0};
            result_set(&result, OUTCOME_TASK_ERROR,
                       "the cases have more than %u different `defines`; split the task", most);
            fail(build, STEP_KERNELS, &result, NULL);
            return;
        }
        if (!variant) {
            variant = g_new(Variant, 1);
            *variant = (Variant){build, part, images, g_array_new(FALSE, FALSE, sizeof(guint))};
            g_hash_table_insert(variants, g_steal_pointer(&key), variant);
            compile_variant(variant, plan, arch);
        }
        g_array_append_val(variant->plans, i);
    }
}

static void on_golden(const Result *result, const char *case_name, void *data)
{
    if (result->outcome != OUTCOME_PASS)
        fail(data, STEP_GOLDEN, result, case_name);
    finish_step(data);
}

void prepare_kernels(Request *request)
{
    KernelBuild *build = g_new(KernelBuild, 1);
    *build = (KernelBuild){.request = request, .pending = 1, .failed = STEP_NONE};
    for (char **arch = request->preparation->archs; *arch; arch++) {
        compile_for_arch(build, *arch, PART_OWN);
        if (request->entry->task->kernels->golden_kind == GOLDEN_KERNEL)
            compile_for_arch(build, *arch, PART_REFERENCE);
        if (request->entry->baseline)
            compile_for_arch(build, *arch, PART_BASELINE);
    }
    (entry_shares_sheet(request->entry) ? prepare_shared_golden : prepare_golden)(request,
                                                                                  on_golden, build);
}
