/* A kernel task's preparation. The kernels compile beside the golden, which runs as soon as it is
 * built. */
#include "base/text.h"
#include "orchestrator/build/builder.h"
#include "orchestrator/process/runner.h"
#include "runner/format/bind.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

/* When several steps fail, the same one is reported every time: the one that comes first here. */
typedef enum { STEP_KERNELS, STEP_ARGUMENTS, STEP_GOLDEN, STEP_NONE } FailedStep;

typedef struct {
    Request *request;
    int pending;
    FailedStep failed;
    GPtrArray *golden; /* its Image alone */
} KernelBuild;

/* One compile, for the plans that share their defines. */
typedef struct {
    KernelBuild *build;
    GPtrArray *images; /* of its architecture */
    GArray *plans;     /* guint */
} Variant;

static void image_unref_if_set(void *image)
{
    if (image)
        image_unref(image);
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
    g_ptr_array_unref(build->golden);
    g_free(build);
}

static void on_kernels(Image *image, const Result *result, void *data)
{
    g_autofree Variant *variant = data;
    g_autoptr(GArray) indices = variant->plans;
    for (guint i = 0; i < indices->len; i++) {
        guint index = g_array_index(indices, guint, i);
        const Plan *plan = variant->build->request->entry->plans->pdata[index];
        if (!image) {
            fail(variant->build, STEP_KERNELS, result, plan->data.name);
            break;
        }
        variant->images->pdata[index] = image_ref(image);
        g_auto(Result) unbound = {0};
        for (guint k = 0; k < plan->launches->len; k++)
            if (!bind_launch(&g_array_index(plan->launches, Launch, k), &plan->data, image, NULL,
                             &unbound))
                fail(variant->build, STEP_ARGUMENTS, &unbound, plan->data.name);
    }
    finish_step(variant->build);
}

static void compile_variant(Variant *variant, const Plan *plan, const char *arch)
{
    const Request *request = variant->build->request;
    const KernelTask *kernels = request->entry->task->kernels;
    g_autofree char **names = g_new0(char *, plan->launches->len + 1);
    g_autofree char **places = g_new0(char *, plan->launches->len + 1);
    for (guint i = 0, count = 0; i < plan->launches->len; i++) {
        const Launch *launch = &g_array_index(plan->launches, Launch, i);
        if (text_index((const char *const *)names, launch->kernel) < 0) {
            names[count] = launch->kernel;
            places[count++] = launch->where;
        }
    }
    CompileRequest compile = {.toolchain = (char *)request->entry->platform->name,
                              .root = (char *)request->builder->config.root,
                              .compiler = (char *)kernels->compiler,
                              .arch = (char *)arch,
                              .sources = kernels->sources,
                              .includes = kernels->includes,
                              .defines = plan->defines,
                              .flags = kernels->flags,
                              .kernels = names,
                              .kernel_places = places,
                              .is_call = plan->kind == WORK_CALL,
                              .libraries = kernels->libraries,
                              .has_checks = request->entry->platform->is_simulated &&
                                            request->builder->config.sim_checks};
    variant->build->pending++;
    pool_compile(request->builder->pool, &compile, on_kernels, variant);
}

static void compile_for_arch(KernelBuild *build, const char *arch)
{
    const GPtrArray *plans = build->request->entry->plans;
    GPtrArray *images = g_ptr_array_new_with_free_func(image_unref_if_set);
    g_ptr_array_set_size(images, (int)plans->len);
    g_ptr_array_add(build->request->preparation->images, images);
    g_autoptr(GHashTable) variants = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < plans->len; i++) {
        const Plan *plan = plans->pdata[i];
        g_autofree char *key = g_strjoinv("\n", plan->defines);
        Variant *variant = g_hash_table_lookup(variants, key);
        if (!variant && g_hash_table_size(variants) == JOB_MAX_IMAGES) {
            g_auto(Result) result = {0};
            result_set(&result, OUTCOME_TASK_ERROR,
                       "the cases have more than %d different `defines`; split the task",
                       JOB_MAX_IMAGES);
            fail(build, STEP_KERNELS, &result, NULL);
            return;
        }
        if (!variant) {
            variant = g_new(Variant, 1);
            *variant = (Variant){build, images, g_array_new(FALSE, FALSE, sizeof(guint))};
            g_hash_table_insert(variants, g_steal_pointer(&key), variant);
            compile_variant(variant, plan, arch);
        }
        g_array_append_val(variant->plans, i);
    }
}

static void on_sheet(Runner *runner, const RunnerEnd *end, void *data)
{
    KernelBuild *build = data;
    const Request *request = build->request;
    Pool *pool = request->builder->pool;
    const char *source = request->entry->task->kernels->golden;
    g_auto(Result) result = {0};
    result_copy(&result, &end->result);
    if (end->was_killed)
        result_set(&result, OUTCOME_ENVIRONMENT_ERROR,
                   "%s: the golden was killed, most likely for lack of memory", source);
    else if (result.outcome == OUTCOME_CRASH || result.outcome == OUTCOME_TIMEOUT)
        result_set(&result, OUTCOME_TASK_ERROR, "%s: the golden failed: %s", source,
                   result.message);
    if (result.outcome != OUTCOME_PASS)
        fail(build, STEP_GOLDEN, &result, end->case_name);
    fcntl(request->preparation->sheet, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW);
    finish_step(build);
    pool_release(pool);
}

static void fill_sheet(void *data)
{
    KernelBuild *build = data;
    const Request *request = build->request;
    const BuilderConfig *config = &request->builder->config;
    const Task *task = request->entry->task;
    Job job = {.kind = JOB_GOLDEN,
               .seed = config->seed,
               .threads = config->threads,
               .plans = request->entry->plans,
               .images = build->golden,
               .golden_source = task->kernels->golden,
               .sheet = request->preparation->sheet};
    Runner *runner = runner_start(pool_children(request->builder->pool), "golden", NULL,
                                  task->environment, on_sheet, build);
    /* A timeout that suits a GPU says little about a plain loop on one CPU. */
    enum { MIN_GOLDEN_TIMEOUT_MS = 10000 };
    int64_t timeout_ms = task->timeout_ms ? task->timeout_ms : config->timeout_ms;
    runner_assign(runner, &job, MAX(timeout_ms, MIN_GOLDEN_TIMEOUT_MS), request->log, on_sheet,
                  build);
}

/* In memory with no name: /dev/shm is small in containers, and a file would outlive a kill. */
static bool create_sheet(const Request *request, Result *result)
{
    size_t bytes = job_sheet_bytes(request->entry->plans);
    size_t memory = (size_t)request->builder->config.memory_bytes;
    if (bytes > memory)
        return result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                          "the tensors need %zu MiB of host memory, and this runner has %zu MiB",
                          bytes >> 20, memory >> 20);
    Fd sheet = request->preparation->sheet = memfd_create("sheet", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    return (sheet >= 0 && ftruncate(sheet, (off_t)bytes) == 0) ||
           result_set(result, OUTCOME_ENVIRONMENT_ERROR, "no memory for the tensors: %s",
                      g_strerror(errno));
}

static void on_golden(Image *image, const Result *compiled, void *data)
{
    KernelBuild *build = data;
    const Builder *builder = build->request->builder;
    g_auto(Result) result = {0};
    result_copy(&result, compiled);
    if (result.outcome == OUTCOME_BUILD_ERROR)
        result.outcome = OUTCOME_TASK_ERROR;
    bool is_wanted = image && !builder->config.compile_only && build->failed == STEP_NONE;
    if (is_wanted && create_sheet(build->request, &result)) {
        g_ptr_array_add(build->golden, image_ref(image));
        pool_run(builder->pool, fill_sheet, build);
        return;
    }
    if (result.outcome != OUTCOME_PASS)
        fail(build, STEP_GOLDEN, &result, NULL);
    finish_step(build);
}

void prepare_kernels(Request *request)
{
    const KernelTask *kernels = request->entry->task->kernels;
    KernelBuild *build = g_new(KernelBuild, 1);
    *build = (KernelBuild){.request = request,
                           .pending = 1,
                           .failed = STEP_NONE,
                           .golden = g_ptr_array_new_with_free_func(image_unref_if_set)};
    for (char **arch = request->preparation->archs; *arch; arch++)
        compile_for_arch(build, *arch);
    CompileRequest golden = {.toolchain = "c",
                             .root = (char *)request->builder->config.root,
                             .sources = (char *[]){kernels->golden, NULL},
                             .includes = kernels->includes};
    pool_compile(request->builder->pool, &golden, on_golden, build);
}
