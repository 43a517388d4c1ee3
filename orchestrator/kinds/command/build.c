/* A command task's `build` step. It runs once in a run, however many platforms and devices the task
 * has: two builds in one directory would spoil each other. */
#include "base/host.h"
#include "base/text.h"
#include "orchestrator/kinds/command/command.h"

#include <sys/wait.h>

enum { BUILD_TIMEOUT_MS = 60 * 60 * 1000 };

/* Compilers indent the lines in which they quote a source. */
#define HOST_ERROR_LINE "(?m)^(?=\\S).*(" HOST_IS_EXHAUSTED ").*"

/* What shows that a build has failed through the host's fault, or NULL. A compiler removes what it
 * could not finish writing, so its words count even if the disk has room again. */
static char *find_host_error(const Task *task, const Ending *ending)
{
    char *line = ending->matched && ending->tail ? text_find(HOST_ERROR_LINE, ending->tail) : NULL;
    if (ending->matched)
        return line ? line
                    : g_strdup("its log says that the host ran out of disk, memory or processes");
    const char *directory = host_find_full_disk(command_directory(task));
    if (directory)
        return g_strdup_printf("the disk of %s is full", directory);
    bool was_killed = WIFSIGNALED(ending->wait_status) && WTERMSIG(ending->wait_status) == SIGKILL;
    return was_killed ? g_strdup("the host may have run out of memory") : NULL;
}

static void on_end(const Ending *ending, StopReason reason, void *data)
{
    const PrepareRequest *request = data;
    const Task *task = request->selected->task;
    g_auto(Result) built = {0};
    Result *result = &built;
    const char *where = command_of(task)->build_where;
    g_autofree char *how = text_wait_status(ending->wait_status);
    if (ending->error && !ending->error_is_ours)
        result_set(result, OUTCOME_BUILD_ERROR, "%s: %s; install it, or list it under `requires`",
                   where, ending->error);
    else if (!child_explain_end(ending, reason, BUILD_TIMEOUT_MS, result))
        result_set(result, ending->wait_status ? OUTCOME_BUILD_ERROR : OUTCOME_PASS,
                   "%s: the build %s", where, how);
    g_autofree char *host_error = result->outcome == OUTCOME_BUILD_ERROR && !ending->error
                                      ? find_host_error(task, ending)
                                      : NULL;
    if (host_error)
        result_set(result, OUTCOME_ENVIRONMENT_ERROR, "%s: %s", result->message, host_error);
    if (result->outcome == OUTCOME_TIMEOUT)
        result_set(result, OUTCOME_BUILD_ERROR, "%s: the build %s", where, result->message);
    if (result->outcome != OUTCOME_PASS && ending->tail)
        result_add_detail(result, "%s", ending->tail);
    /* The request itself is freed as the waiters are answered. */
    Pool *pool = request->builder->pool;
    once_finish(once_find(request->builder->once, task), result, true);
    pool_release(pool);
}

static void start(void *data)
{
    static const ChildEvents EVENTS = {.on_end = on_end};
    PrepareRequest *request = data;
    const Task *task = request->selected->task;
    Spawn spawn = {.argv = command_of(task)->build,
                   .environment = task->environment,
                   .directory = command_directory(task),
                   .log = request->log,
                   .patterns = (char *[]){HOST_ERROR_LINE, NULL},
                   .explains_timeout = true,
                   .task_directory = task->directory,
                   .task_name = TASK_OF_DIRECTORY};
    child_set_timeout(child_start(pool_children(request->builder->pool), &spawn, &EVENTS, request),
                      BUILD_TIMEOUT_MS);
}

static void on_built(const Once *once, void *data)
{
    PrepareRequest *request = data;
    result_copy(&request->preparation->result, &once->result);
    prepare_finish(request);
}

void command_prepare(PrepareRequest *request)
{
    const Task *task = request->selected->task;
    Builder *builder = request->builder;
    request->preparation->did_work = command_of(task)->build;
    if (!command_of(task)->build)
        prepare_finish(request);
    else if (once_wait(once_find(builder->once, task), on_built, request))
        pool_run(builder->pool, start, request);
}
