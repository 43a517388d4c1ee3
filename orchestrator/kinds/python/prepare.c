/* Before a Python candidate takes a device, the fork server imports PyTorch. A candidate that
 * builds extensions is also imported once with no device, so that its attempt finds them built. */
#include "orchestrator/kinds/python/python.h"

#include <errno.h>

enum { LEAST_BUILD_MS = 10 * 60 * 1000 };

static void build_free(void *data)
{
    PythonBuild *build = data;
    if (build->extensions)
        files_remove_tree(build->extensions);
    g_free(build->extensions);
    g_free(build->arch_list);
    g_free(build);
}

/* With no GPU to ask, PyTorch must be told what to compile for. It spells sm_90 as 9.0. */
static char *list_archs(const PlatformInfo *platform, char *const *archs)
{
    bool is_cuda = platform->vendor == VENDOR_CUDA;
    const char *variable = is_cuda ? "TORCH_CUDA_ARCH_LIST" : "PYTORCH_ROCM_ARCH";
    g_autofree char *joined = g_strjoinv(";", (GStrv)archs);
    g_autoptr(GRegex) name = g_regex_new("sm_(\\d+)(\\d)", 0, 0, NULL);
    g_autofree char *list = g_regex_replace(name, joined, -1, 0, "\\1.\\2", 0, NULL);
    return g_strjoin("=", variable, g_getenv(variable) ? g_getenv(variable) : list, NULL);
}

/* An import may fail only because it wants the device, so most failures are left to the attempt. */
static void on_imported(CheckerEnd *end, void *data)
{
    PrepareRequest *request = data;
    Result *result = &end->result;
    if (result->outcome == OUTCOME_TIMEOUT)
        result_set(result, OUTCOME_BUILD_ERROR, "%s: its import %s", request->selected->task->name,
                   result->message);
    else if (result->outcome != OUTCOME_BUILD_ERROR ||
             !strstr(result->message, "Error building extension"))
        result = NULL;
    if (result)
        result_copy(&request->preparation->result, result);
    pool_release(request->builder->pool);
    prepare_finish(request);
}

static void start_import(void *data)
{
    PrepareRequest *request = data;
    const Settings *settings = request->builder->settings;
    g_auto(GStrv) environment = g_new0(char *, 1);
    for (const char *const *mask = PLATFORM_MASKS; *mask; mask++)
        environment = g_environ_setenv(environment, *mask, "", TRUE);
    CheckerRequest run = {request->selected,
                          settings,
                          request->preparation->data,
                          pool_children(request->builder->pool),
                          {.only_imports = true, .ranks = 1},
                          .environment = environment,
                          .log = request->log,
                          .timeout_ms = MAX(settings->timeout_ms, LEAST_BUILD_MS),
                          .code = request->selected->task->data};
    python_run_checker(&run, on_imported, request);
}

static bool make_directory(const PrepareRequest *request)
{
    PythonBuild *build = request->preparation->data;
    const char *cache = pool_cache_directory(request->builder->pool);
    g_autofree char *path = g_build_filename(cache, "scratch", FILES_SCRATCH_TEMPLATE, NULL);
    if (!g_mkdtemp(path))
        return result_set(&request->preparation->result, OUTCOME_ENVIRONMENT_ERROR,
                          "cannot write to %s: %s; name another in CORDON_CACHE", cache,
                          g_strerror(errno));
    build->extensions = g_canonicalize_filename(path, NULL);
    if (!request->selected->platform->is_simulated)
        build->arch_list = list_archs(request->selected->platform, request->preparation->archs);
    return true;
}

static void on_server(const Once *server, void *data)
{
    PrepareRequest *request = data;
    const PythonCode *code = request->selected->task->data;
    result_copy(&request->preparation->result, &server->result);
    bool is_up = server->result.outcome == OUTCOME_PASS;
    python_release(server->value);
    if (is_up && code->uses_extensions && make_directory(request))
        pool_run(request->builder->pool, start_import, request);
    else
        prepare_finish(request);
}

void python_prepare(PrepareRequest *request)
{
    PythonBuild build = {pool_workers(request->builder->pool), "cordon_eval"};
    request->preparation->data = g_memdup2(&build, sizeof build);
    request->preparation->free_data = build_free;
    python_acquire_server(request->selected, request->builder->settings, &build, on_server,
                          request);
}
