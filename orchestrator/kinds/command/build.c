/* A command task's `build` step. It runs once in a run, however many platforms and devices the task
 * has: two builds in one directory would spoil each other. */
#include "base/host.h"
#include "base/text.h"
#include "orchestrator/build/builder.h"

#include <sys/wait.h>

enum { BUILD_TIMEOUT_MS = 60 * 60 * 1000 };

/* Compilers indent the lines in which they quote a source. */
#define HOST_ERROR_LINE "(?m)^(?=\\S).*(" HOST_IS_EXHAUSTED ").*"

typedef struct {
    Pool *pool;
    const Task *task;
    GQueue waiting; /* Request */
    Result result;  /* OUTCOME_NONE until it has ended */
} CommandBuild;

void command_build_free(void *build)
{
    result_clear(&((CommandBuild *)build)->result);
    g_free(build);
}

static void answer(const CommandBuild *build, Request *request)
{
    result_copy(&request->preparation->result, &build->result);
    request_finish(request);
}

/* What shows that a build has failed through the host's fault, or NULL. A compiler removes what it
 * could not finish writing, so its words count even if the disk has room again. */
static char *find_host_error(const Task *task, const Ending *ending)
{
    char *line = ending->matched && ending->tail ? text_find(HOST_ERROR_LINE, ending->tail) : NULL;
    if (ending->matched)
        return line ? line
                    : g_strdup("its log says that the host ran out of disk, memory or processes");
    const char *directory = host_find_full_disk(task_working_directory(task));
    if (directory)
        return g_strdup_printf("the disk of %s is full", directory);
    bool was_killed = WIFSIGNALED(ending->wait_status) && WTERMSIG(ending->wait_status) == SIGKILL;
    return was_killed ? g_strdup("the host may have run out of memory") : NULL;
}

static void on_end(const Ending *ending, StopReason reason, void *data)
{
    CommandBuild *build = data;
    Result *result = &build->result;
    const char *where = build->task->command->build_where;
    g_autofree char *how = text_wait_status(ending->wait_status);
    if (ending->error && !ending->error_is_ours)
        result_set(result, OUTCOME_BUILD_ERROR, "%s: %s; install it, or list it under `requires`",
                   where, ending->error);
    else if (!child_explain_end(ending, reason, BUILD_TIMEOUT_MS, result))
        result_set(result, ending->wait_status ? OUTCOME_BUILD_ERROR : OUTCOME_PASS,
                   "%s: the build %s", where, how);
    g_autofree char *host_error = result->outcome == OUTCOME_BUILD_ERROR && !ending->error
                                      ? find_host_error(build->task, ending)
                                      : NULL;
    if (host_error)
        result_set(result, OUTCOME_ENVIRONMENT_ERROR, "%s: %s", result->message, host_error);
    if (result->outcome == OUTCOME_TIMEOUT)
        result_set(result, OUTCOME_BUILD_ERROR, "%s: the build %s", where, result->message);
    if (result->outcome != OUTCOME_PASS && ending->tail)
        result_add_detail(result, "%s", ending->tail);
    while (build->waiting.length)
        answer(build, g_queue_pop_head(&build->waiting));
    pool_release(build->pool);
}

static void start(void *data)
{
    static const ChildEvents EVENTS = {.on_end = on_end};
    CommandBuild *build = data;
    const Request *first = g_queue_peek_head(&build->waiting);
    Spawn spawn = {.argv = build->task->command->build,
                   .environment = build->task->environment,
                   .directory = task_working_directory(build->task),
                   .log = first->log,
                   .patterns = (char *[]){HOST_ERROR_LINE, NULL},
                   .explains_timeout = true,
                   .task_directory = build->task->directory,
                   .task_name = TASK_OF_DIRECTORY};
    child_set_timeout(child_start(pool_children(build->pool), &spawn, &EVENTS, build),
                      BUILD_TIMEOUT_MS);
}

void prepare_command(Request *request)
{
    const Task *task = request->selected->task;
    Builder *builder = request->builder;
    if (!task->command->build) {
        request_finish(request);
        return;
    }
    CommandBuild *build = g_hash_table_lookup(builder->command_builds, task);
    if (build && build->result.outcome != OUTCOME_NONE) {
        answer(build, request);
    } else if (build) {
        g_queue_push_tail(&build->waiting, request);
    } else {
        build = g_new(CommandBuild, 1);
        *build = (CommandBuild){.pool = builder->pool, .task = task};
        g_queue_push_tail(&build->waiting, request);
        g_hash_table_insert(builder->command_builds, (void *)task, build);
        pool_run(builder->pool, start, build);
    }
}
