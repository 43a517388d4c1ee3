/* Runs a kernel task's golden: makes a tensor file, and starts the job that fills it. */
#include "base/clock.h"
#include "orchestrator/kinds/kernel/kernel.h"
#include "orchestrator/workers/runner.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

enum {
    MIN_TIMEOUT_MS =
        10000, /* a timeout that suits a GPU may be far too short for a plain loop on one CPU */
    TRACEBACK_MS = 5000, /* Python keeps its own time, so that it can say where it was */
    MAX_PYTHON_STARTS = 3,
};

typedef struct {
    Builder *builder;
    const SelectedTask *selected;
    GPtrArray *plans;
    char *log;
    Fd *file;
    GStrv environment;
    GoldenCode code;
    GoldenCode *wanted_code; /* where it goes, if it is only to be loaded; or NULL */
    int python_starts;
    int64_t started_ms;
    GoldenDone done;
    void *data;
} GoldenBuild;

/* These modules take up to seconds to import, so a golden that mentions one is forked from a server
 * that has already imported it. */
static GStrv find_heavy_imports(const char *source)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    static const char *const MODULES[] = {"torch", "scipy.linalg", "scipy.signal", "scipy.special",
                                          NULL};
    g_autofree char *text = NULL;
    g_file_get_contents(source, &text, NULL, NULL);
    for (const char *const *module = MODULES; text && *module; module++)
        if (strstr(text, *module))
            g_strv_builder_add(names, *module);
    return g_strv_builder_end(names);
}

static void start_python(GoldenBuild *build);

void golden_code_clear(GoldenCode *code)
{
    g_clear_pointer(&code->python, python_release);
    g_clear_pointer(&code->image, image_unref);
}

static int64_t timeout_of(const Builder *builder, const Task *task)
{
    return MAX(settings_timeout_ms(builder->settings, task), MIN_TIMEOUT_MS);
}

bool golden_add_to_job(const Builder *builder, const Task *task, const GoldenCode *code, Job *job)
{
    job->golden_source = kernels_of(task)->golden;
    job->golden_image = code->image;
    job->peer = code->python ? python_connect(code->python) : -1;
    bool is_lost = code->python && job->peer < 0;
    job->golden =
        (GoldenJob){.kind = is_lost ? GOLDEN_FILES : kernels_of(task)->golden_kind,
                    .root = (char *)builder->root,
                    .directory = task->directory,
                    .identity = code->python ? (char *)python_identity(code->python) : NULL,
                    .cache = (char *)pool_cache_directory(builder->pool),
                    .entry_bytes = pool_cache_share(builder->pool),
                    .timeout_ms = timeout_of(builder, task)};
    return !is_lost;
}

static void finish(GoldenBuild *build, const Result *result, const char *case_name)
{
    if (build->wanted_code) {
        *build->wanted_code = build->code;
        build->code = (GoldenCode){0};
    }
    build->done(result, case_name, build->data);
    golden_code_clear(&build->code);
    g_clear_pointer(&build->plans, g_ptr_array_unref);
    g_free(build->log);
    g_strfreev(build->environment);
    g_free(build);
}

static void on_tensor_file(Runner *runner, const RunnerEnd *end, void *data)
{
    GoldenBuild *build = data;
    Pool *pool = build->builder->pool;
    const char *source = kernels_of(build->selected->task)->golden;
    g_auto(Result) result = {0};
    result_copy(&result, &end->result);
    if (end->was_killed)
        result_set(&result, OUTCOME_ENVIRONMENT_ERROR,
                   "%s: the golden was killed, most likely for lack of memory", source);
    else if (result.outcome == OUTCOME_CRASH || result.outcome == OUTCOME_TIMEOUT)
        result_set(&result, OUTCOME_TASK_ERROR, "%s: the golden failed: %s", source,
                   result.message);
    /* What the golden printed belongs with its failures. */
    const char *name;
    json_t *failure;
    json_object_foreach (end->ending->tail ? result.cases : NULL, name, failure) {
        g_auto(Result) own = {0};
        json_get_result(failure, &own);
        result_add_detail(&own, "%s", end->ending->tail);
        json_object_update_new(failure, json_from_result(&own));
    }
    if (clock_now_ms() - build->started_ms >= GOLDEN_SLOW_MS)
        pool_cache_has_grown(
            pool, (int64_t)job_tensor_file_bytes(build->plans, &build->selected->checks));
    if (kernels_of(build->selected->task)->golden_kind != GOLDEN_KERNEL)
        fcntl(*build->file, F_ADD_SEALS, F_SEAL_WRITE);
    finish(build, &result, end->case_name);
    pool_release(pool);
}

static void fill_tensor_file(void *data)
{
    GoldenBuild *build = data;
    Pool *pool = build->builder->pool;
    const Task *task = build->selected->task;
    build->started_ms = clock_now_ms();
    Job job = {.kind = JOB_GOLDEN,
               .seed = build->builder->settings->seed,
               .threads = build->builder->settings->limits.cpus,
               .plans = build->plans,
               .checks = build->selected->checks,
               .tensor_file = *build->file};
    if (!golden_add_to_job(build->builder, task, &build->code, &job)) {
        files_close(build->file);
        start_python(build);
        pool_release(pool);
        return;
    }
    Runner *runner =
        runner_start(pool_workers(pool), NULL, "golden", NULL, build->environment, NULL);
    runner_assign(runner, &job, job.golden.timeout_ms + (build->code.python ? TRACEBACK_MS : 0),
                  build->log, on_tensor_file, build);
    files_close(&job.peer);
}

/* The file is in memory and has no name, because /dev/shm is small in containers and a named file
 * would outlive a kill. */
static bool create_tensor_file(const GoldenBuild *build, Result *result)
{
    size_t bytes = job_tensor_file_bytes(build->plans, &build->selected->checks);
    Fd tensor_file = *build->file = memfd_create("tensor_file", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    return (tensor_file >= 0 && ftruncate(tensor_file, (off_t)bytes) == 0 &&
            fcntl(tensor_file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0) ||
           result_set(result, OUTCOME_ENVIRONMENT_ERROR, "no memory for the tensors: %s",
                      g_strerror(errno));
}

/* `so_far` is the result of compiling the golden, or of starting its interpreter. */
static void run_golden(GoldenBuild *build, const Result *so_far)
{
    g_auto(Result) result = {0};
    result_copy(&result, so_far);
    if (result.outcome == OUTCOME_BUILD_ERROR)
        result.outcome = OUTCOME_TASK_ERROR;
    bool is_wanted =
        result.outcome == OUTCOME_PASS && !build->builder->compile_only && !build->wanted_code;
    if (is_wanted && create_tensor_file(build, &result))
        pool_run(build->builder->pool, fill_tensor_file, build);
    else
        finish(build, &result, NULL);
}

static void on_compiled(Image *image, const Result *result, void *data)
{
    GoldenBuild *build = data;
    if (image)
        build->code.image = image_ref(image);
    run_golden(build, result);
}

static void on_python(const Once *start, void *data)
{
    ((GoldenBuild *)data)->code.python = start->value;
    run_golden(data, &start->result);
}

/* This is called again if the interpreter has died while the task waited for its turn. */
static void start_python(GoldenBuild *build)
{
    const Builder *builder = build->builder;
    const Task *task = build->selected->task;
    g_clear_pointer(&build->code.python, python_release);
    if (++build->python_starts > MAX_PYTHON_STARTS) {
        g_auto(Result) result = {0};
        result_set(&result, OUTCOME_ENVIRONMENT_ERROR,
                   "Python ended or could not be reached %d times; check the runner's limits on "
                   "memory and open files",
                   MAX_PYTHON_STARTS);
        finish(build, &result, NULL);
        return;
    }
    g_autofree char *source = g_canonicalize_filename(kernels_of(task)->golden, builder->root);
    g_auto(GStrv) imports = find_heavy_imports(source);
    /* Python resolves a relative PYTHONPATH as it starts. */
    bool has_own_path = g_environ_getenv(task->environment, "PYTHONPATH");
    PythonRequest request = {task,
                             "cordon_server.py",
                             imports,
                             build->environment,
                             "Python goldens",
                             "NumPy",
                             .directory = has_own_path ? task->directory : NULL};
    python_acquire(builder->kept_servers ? builder->kept_servers : pool_workers(builder->pool),
                   &request, on_python, build);
}

/* The devices are leased to attempts, here or in another run, so a golden sees none. */
static GStrv make_environment(const Builder *builder, const Task *task)
{
    GStrv environment = g_strdupv(task->environment);
    for (const char *const *name = PLATFORM_MASKS; *name; name++)
        environment = g_environ_setenv(environment, *name, "", TRUE);
    /* OpenBLAS and PyTorch count the host's CPUs, whatever a container's quota is. */
    g_autofree char *threads = g_strdup_printf("%d", builder->settings->limits.cpus);
    return g_getenv("OMP_NUM_THREADS")
               ? environment
               : g_environ_setenv(environment, "OMP_NUM_THREADS", threads, FALSE);
}

/* Compiles the golden or starts its interpreter, and goes on to run_golden. */
static void begin(GoldenBuild *build)
{
    const Builder *builder = build->builder;
    const Task *task = build->selected->task;
    const KernelTask *kernels = kernels_of(task);
    build->environment = make_environment(builder, task);
    if (kernels->golden_kind == GOLDEN_C) {
        g_auto(GStrv) includes = kernel_search_path(task, false);
        CompileRequest golden = {.toolchain = "c",
                                 .root = (char *)builder->root,
                                 .sources = (char *[]){kernels->golden, NULL},
                                 .includes = includes};
        pool_compile(builder->pool, &golden, POOL_COMPILE_TIMEOUT_MS, on_compiled, build);
    } else if (kernels->golden_kind == GOLDEN_PYTHON && !builder->compile_only) {
        start_python(build);
    } else {
        run_golden(build, &(Result){.outcome = OUTCOME_PASS});
    }
}

void golden_prepare(Builder *builder, const SelectedTask *selected, GPtrArray *plans,
                    const char *log, Fd *file, GoldenDone done, void *data)
{
    GoldenBuild build = {builder,       selected,     g_ptr_array_ref(plans),
                         g_strdup(log), .done = done, .data = data};
    build.file = file;
    begin(g_memdup2(&build, sizeof build));
}

void golden_load(Builder *builder, const SelectedTask *selected, GoldenCode *code, GoldenDone done,
                 void *data)
{
    GoldenBuild build = {builder, selected, .wanted_code = code, .done = done, .data = data};
    begin(g_memdup2(&build, sizeof build));
}
