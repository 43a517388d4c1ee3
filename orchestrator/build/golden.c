/* The golden's half of a kernel task's preparation: a sheet, and the job that fills it. */
#include "orchestrator/build/builder.h"
#include "orchestrator/process/runner.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

typedef struct {
    const Request *request;
    GPtrArray *images; /* the golden's alone */
    GoldenDone done;
    void *data;
} GoldenBuild;

static void finish(GoldenBuild *build, const Result *result, const char *case_name)
{
    build->done(result, case_name, build->data);
    g_ptr_array_unref(build->images);
    g_free(build);
}

static void on_sheet(Runner *runner, const RunnerEnd *end, void *data)
{
    GoldenBuild *build = data;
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
    fcntl(request->preparation->sheet, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW);
    finish(build, &result, end->case_name);
    pool_release(pool);
}

static void fill_sheet(void *data)
{
    GoldenBuild *build = data;
    const Request *request = build->request;
    const BuilderConfig *config = &request->builder->config;
    const Task *task = request->entry->task;
    Job job = {.kind = JOB_GOLDEN,
               .seed = config->seed,
               .threads = config->threads,
               .plans = request->entry->plans,
               .images = build->images,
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

static void on_compiled(Image *image, const Result *compiled, void *data)
{
    GoldenBuild *build = data;
    const Request *request = build->request;
    g_auto(Result) result = {0};
    result_copy(&result, compiled);
    if (result.outcome == OUTCOME_BUILD_ERROR)
        result.outcome = OUTCOME_TASK_ERROR;
    bool is_wanted = image && !request->builder->config.compile_only &&
                     request->preparation->result.outcome == OUTCOME_PASS;
    if (is_wanted && create_sheet(request, &result)) {
        g_ptr_array_add(build->images, image_ref(image));
        pool_run(request->builder->pool, fill_sheet, build);
    } else {
        finish(build, &result, NULL);
    }
}

void prepare_golden(const Request *request, GoldenDone done, void *data)
{
    const KernelTask *kernels = request->entry->task->kernels;
    GoldenBuild *build = g_new(GoldenBuild, 1);
    *build = (GoldenBuild){request, g_ptr_array_new_with_free_func((GDestroyNotify)image_unref),
                           done, data};
    CompileRequest golden = {.toolchain = "c",
                             .root = (char *)request->builder->config.root,
                             .sources = (char *[]){kernels->golden, NULL},
                             .includes = kernels->includes};
    pool_compile(request->builder->pool, &golden, on_compiled, build);
}
