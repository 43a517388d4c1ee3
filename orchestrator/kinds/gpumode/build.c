/* A CUDA problem's own sources are compiled first, with no submission in sight. So an error in them
 * is the problem's, any later one is the submission's, and the next submission need not wait. */
#include "orchestrator/kinds/gpumode/gpumode.h"

#include "base/text.h"
#include "base/toolkit.h"
#include "orchestrator/kinds/gpumode/confirm.h"
#include "orchestrator/kinds/gpumode/workspace.h"

#include <string.h>
#include <sys/wait.h>

enum { TIMEOUT_MS = 10 * 60 * 1000 };

typedef enum { STEP_OWN, STEP_CONTROL, STEP_SUBMISSION } Step;

typedef struct {
    PrepareRequest *request;
    const Submission *submission;
    Built *built;
    char *directory, *archs;
    Step step;
} Build;

/* Those of GPU MODE's that change the code. */
static const char *FLAGS[] = {"--std=c++20",
                              "-O3",
                              "-DNDEBUG",
                              "--expt-extended-lambda",
                              "--expt-relaxed-constexpr",
                              "-forward-unknown-to-host-compiler",
                              "-Xcompiler=-fno-strict-aliasing",
                              NULL};

/* The program loads, and fails only when it calls what is missing. */
static const char UNRESOLVED[] = "-Xlinker=--unresolved-symbols=ignore-all,--export-dynamic,-zlazy";

/* Its own exit status tells a bad submission from a Python that will not start. */
#define BAD_SYNTAX 65
static const char CHECK_SYNTAX[] =
    "import sys\n"
    "try:\n"
    "    compile(open(sys.argv[1], 'rb').read(), sys.argv[1], 'exec')\n"
    "except Exception as e:\n"
    "    line, text = getattr(e, 'lineno', None) or 1, getattr(e, 'msg', repr(e))\n"
    "    print(f'{sys.argv[1]}:{line}: error: {text}')\n"
    "    sys.exit(" G_STRINGIFY(BAD_SYNTAX) ")\n";

static const char FIRST_ERROR[] = "^.*(\\berror\\b ?:|fatal|undefined reference).*";
static const char UNFIT_TOOLKIT[] =
    ".*(host compiler|unsupported GNU version|Unsupported gpu arch|cannot find -l|No space left).*";

/* Otherwise the problem's sources include it. */
static bool is_compiled_apart(const Problem *problem)
{
    return problem->is_cuda &&
           g_strv_contains((const char *const *)problem->sources, problem->submission_name);
}

static char *object_of(const char *source)
{
    const char *dot = strrchr(source, '.');
    return g_strdup_printf("%.*s.o", (int)(dot ? (size_t)(dot - source) : strlen(source)), source);
}

static GStrv nvcc_argv(const Build *build)
{
    const Problem *problem = build->submission->problem;
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
    g_auto(Toolkit) toolkit = toolkit_locate(&(ToolkitNames)TOOLKIT_CUDA);
    /* With none it fails to start, under the name that shows where it was looked for. */
    g_strv_builder_add(argv, toolkit.compiler ? toolkit.compiler : "$CUDA_HOME/bin/nvcc");
    g_strv_builder_addv(argv, FLAGS);
    g_strv_builder_addv(argv, (const char **)problem->flags);
    for (char **arch = build->request->preparation->archs; *arch; arch++) {
        g_autofree char *flag = toolkit_cuda_target(*arch, true);
        g_strv_builder_add(argv, flag);
    }
    /* Sources that include the submission cannot be built without it, but the toolkit can be tried.
     */
    bool is_empty = build->step == STEP_OWN && !is_compiled_apart(problem);
    for (char **source = problem->sources; !is_empty && *source; source++) {
        bool is_own = !g_str_equal(*source, problem->submission_name);
        bool is_built = is_own && build->step != STEP_OWN && is_compiled_apart(problem);
        g_autofree char *input = is_built ? object_of(*source) : g_strdup(*source);
        if (is_own || build->step == STEP_SUBMISSION)
            g_strv_builder_add(argv, input);
    }
    if (is_empty)
        g_strv_builder_add_many(argv, "-x", "cu", "/dev/null", "-shared", "-o", ".empty", NULL);
    else if (build->step == STEP_OWN)
        g_strv_builder_add(argv, "-c");
    else if (build->step == STEP_CONTROL)
        g_strv_builder_add_many(argv, UNRESOLVED, "-o", "../" WORKSPACE_CONTROL, NULL);
    else
        g_strv_builder_add_many(argv, "-o", "../" WORKSPACE_EVALUATOR, NULL);
    g_strv_builder_addv(argv, (const char **)problem->libraries);
    return g_strv_builder_end(argv);
}

static void finish(Build *build)
{
    Pool *pool = build->request->builder->pool;
    workspace_remove(&build->directory);
    if (build->request->preparation->result.outcome == OUTCOME_PASS &&
        build->submission->problem->is_confirmed)
        confirm_prepare(build->request);
    else
        prepare_finish(build->request);
    g_free(build->archs);
    g_free(build);
    pool_release(pool);
}

static void keep_file(const Build *build, GHashTable *files, char *name)
{
    g_autofree char *path = g_build_filename(build->directory, name, NULL);
    GBytes *content = files_read(path, NULL);
    if (content)
        g_hash_table_insert(files, name, content);
    else
        g_free(name);
}

static void keep_own_part(const Build *build)
{
    const Problem *problem = build->submission->problem;
    GHashTable *files = problem_files_new();
    for (char **source = problem->sources; *source; source++)
        keep_file(build, files, object_of(*source));
    keep_file(build, files, g_strdup("../" WORKSPACE_CONTROL));
    g_hash_table_insert(problem->built, g_strdup(build->archs), files);
}

static void explain_failure(const Build *build, const Ending *ending, Result *result)
{
    int status = ending->wait_status;
    g_autofree char *how = text_wait_status(status);
    g_autofree char *error = output_find(ending->tail, FIRST_ERROR);
    g_autofree char *unfit =
        build->step == STEP_SUBMISSION ? NULL : output_find(ending->tail, UNFIT_TOOLKIT);
    const Problem *problem = build->submission->problem;
    if (sandbox_explain_end(status, ending->tail, result))
        return;
    if (unfit)
        result_set(result, OUTCOME_ENVIRONMENT_ERROR, "nvcc cannot build here: %s", unfit);
    else if (WIFSIGNALED(status) ? WTERMSIG(status) == SIGKILL
                                 : WEXITSTATUS(status) != BAD_SYNTAX && !problem->is_cuda)
        result_set(result, OUTCOME_ENVIRONMENT_ERROR, "the build %s", how);
    else if (build->step != STEP_SUBMISSION)
        result_set(result, OUTCOME_TASK_ERROR, "%s: the problem's own sources do not build: %s",
                   problem->where, error ? error : how);
    else
        result_set(result, OUTCOME_BUILD_ERROR, "%s%s", error ? "" : "the build ",
                   error ? error : how);
}

static void run_step(Build *build);

static void on_end(const Ending *ending, StopReason reason, void *data)
{
    Build *build = data;
    Result *result = &build->request->preparation->result;
    if (!child_explain_end(ending, reason, TIMEOUT_MS, result) && ending->wait_status)
        explain_failure(build, ending, result);
    else if (result->outcome == OUTCOME_TIMEOUT)
        result_set(result,
                   build->step == STEP_SUBMISSION ? OUTCOME_BUILD_ERROR : OUTCOME_TASK_ERROR,
                   "the build %s", result->message);
    else if (result->outcome == OUTCOME_ENVIRONMENT_ERROR)
        result_set(result, result->outcome, "%s; install it, or set %s", result->message,
                   build->submission->problem->is_cuda ? "CUDA_HOME" : "CORDON_PYTHON");
    if (result->outcome != OUTCOME_PASS && ending->tail)
        result_add_detail(result, "%s", ending->tail);
    if (result->outcome != OUTCOME_PASS || build->step == STEP_SUBMISSION) {
        finish(build);
        return;
    }
    build->step = is_compiled_apart(build->submission->problem) ? build->step + 1 : STEP_SUBMISSION;
    if (build->step == STEP_SUBMISSION)
        keep_own_part(build);
    run_step(build);
}

static void run_step(Build *build)
{
    static const ChildEvents EVENTS = {.on_end = on_end};
    const PrepareRequest *request = build->request;
    const Problem *problem = build->submission->problem;
    if (build->step == STEP_SUBMISSION &&
        !workspace_write(build->directory, problem->submission_name, build->submission->source,
                         &request->preparation->result)) {
        finish(build);
        return;
    }
    g_autofree char *python = workspace_python(problem);
    g_auto(GStrv) argv = problem->is_cuda
                             ? nvcc_argv(build)
                             : g_strdupv((char *[]){python, "-I", "-S", "-c", (char *)CHECK_SYNTAX,
                                                    problem->submission_name, NULL});
    /* The problem's own sources may need any of the user's files. */
    g_autoptr(json_t) sandbox = workspace_sandbox(
        build->step == STEP_SUBMISSION ? request->builder->settings->sandbox : NULL, NULL,
        (char *[]){build->built->directory, NULL}, false);
    Spawn spawn = {
        .argv = argv, .directory = build->directory, .log = request->log, .sandbox = sandbox};
    /* The sandbox would report a missing program only in its own words. */
    g_autofree char *found = g_find_program_in_path(argv[0]);
    g_autofree char *missing = g_strdup_printf("there is no program '%s'", argv[0]);
    Children *children = pool_children(request->builder->pool);
    child_set_timeout(found ? child_start(children, &spawn, &EVENTS, build)
                            : child_refuse(children, missing, &EVENTS, build),
                      TIMEOUT_MS);
}

static void start(void *data)
{
    Build *build = data;
    const Problem *problem = build->submission->problem;
    Result *result = &build->request->preparation->result;
    g_autofree char *scratch =
        g_build_filename(pool_cache_directory(build->request->builder->pool), "scratch", NULL);
    GHashTable *own_part = g_hash_table_lookup(problem->built, build->archs);
    build->step = problem->is_cuda && !own_part ? STEP_OWN : STEP_SUBMISSION;
    if ((build->built->directory = workspace_new(scratch, result)) &&
        (build->directory = workspace_new(build->built->directory, result)) &&
        (!problem->is_cuda || workspace_write_all(build->directory, problem->files, result)) &&
        (!own_part || workspace_write_all(build->directory, own_part, result)))
        run_step(build);
    else
        finish(build);
}

static void built_free(void *built)
{
    workspace_remove(&((Built *)built)->directory);
    g_free(built);
}

void gpumode_prepare(PrepareRequest *request)
{
    Built built = {.servers = pool_workers(request->builder->pool)};
    request->preparation->data = g_memdup2(&built, sizeof built);
    request->preparation->free_data = built_free;
    Build *build = g_new(Build, 1);
    *build = (Build){.request = request,
                     .submission = request->selected->task->data,
                     .built = request->preparation->data,
                     .archs = g_strjoinv(",", request->preparation->archs)};
    pool_run(request->builder->pool, start, build);
}
