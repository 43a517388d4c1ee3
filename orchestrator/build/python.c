#include "orchestrator/build/python.h"

#include "base/text.h"

#include <sys/socket.h>

enum {
    START_TIMEOUT_MS = 10 * 60 * 1000, /* PyTorch from a cold network disk takes minutes */
    MAX_IDLE = 4,
};

static const char KEY_PREFIX[] = "python ";

struct Python {
    Worker worker;
    char *key, *program;
    const char *purpose, *package;
    Once start;
    char *identity;
    GStrv files; /* its modules, and the directories in which packages are installed */
    int64_t started_unix_us;
};

static void clear(void *data)
{
    Python *python = data;
    g_free(python->key);
    g_free(python->program);
    g_free(python->identity);
    g_strfreev(python->files);
    result_clear(&python->start.result);
    g_queue_clear_full(&python->start.waiters, g_free);
}

void python_release(Python *python)
{
    WorkerPool *pool = python->worker.pool;
    worker_give_back(&python->worker);
    workers_keep(pool, KEY_PREFIX, MAX_IDLE);
}

static void on_message(const json_t *message, void *data)
{
    Python *python = data;
    if (python->identity || !json_get_text(message, "identity"))
        return;
    python->identity = g_strconcat(json_get_text(message, "identity"), python->key, NULL);
    python->files = json_dup_strv(message, "files");
    python->worker.is_ready = true;
    child_set_timeout(python->worker.child, 0);
    once_finish(&python->start, &(Result){OUTCOME_PASS}, true);
}

/* If the server ends before it is ready, this tells the tasks that wait for it why. */
static void on_end(const Ending *ending, StopReason reason, void *data)
{
    Python *python = data;
    if (python->identity)
        return;
    g_auto(Result) result = {0};
    g_autofree char *how = text_wait_status(ending->wait_status);
    g_autofree char *output = g_strchomp(g_strdup(ending->tail ? ending->tail : ""));
    const char *last_line = strrchr(output, '\n') ? strrchr(output, '\n') + 1 : output;
    if (!child_explain_end(ending, reason, START_TIMEOUT_MS, &result))
        result_set(&result, OUTCOME_ENVIRONMENT_ERROR, "%s%s", *output ? "" : "it ",
                   *output ? last_line : how);
    if (result.outcome != OUTCOME_INTERRUPTED)
        result_set(&result, OUTCOME_ENVIRONMENT_ERROR,
                   "cannot run %s with %s: %s; install Python and %s, or name an "
                   "interpreter that has %s in CORDON_PYTHON",
                   python->purpose, python->program, result.message, python->package,
                   python->package);
    if (last_line != output)
        result_add_detail(&result, "%s", output);
    once_finish(&python->start, &result, true);
}

char *python_bytecode_directory(const char *cache_directory)
{
    return g_build_filename(cache_directory, "bytecode", NULL);
}

const char *python_program(const Task *task)
{
    const char *own = g_environ_getenv(task->environment, "CORDON_PYTHON");
    const char *name = own ? own : g_getenv("CORDON_PYTHON");
    g_autofree char *path = name && strchr(name, '/')
                                ? g_canonicalize_filename(name, own ? task->directory : NULL)
                                : NULL;
    return g_intern_string(path ? path : name && *name ? name : "python3");
}

void python_acquire(WorkerPool *pool, const PythonRequest *request, OnceDone ready, void *data)
{
    static const WorkerType TYPE = {on_message, on_end, .clear = clear, .is_shared = true};
    const Task *task = request->task;
    const char *program = python_program(task);
    g_autofree char *script =
        g_build_filename(files_prefix(), "share", "cordon", request->script, NULL);
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    /* Unbuffered, so that what a fork printed survives its crash. */
    g_strv_builder_add_many(arguments, program, "-u", script, NULL);
    g_strv_builder_addv(arguments, (const char **)request->arguments);
    g_auto(GStrv) argv = g_strv_builder_end(arguments);
    Spawn spawn = {.argv = argv,
                   .environment = (GStrv)request->environment,
                   .directory = (char *)request->directory,
                   .sandbox = request->sandbox,
                   .confines_others = request->sandbox};
    g_autoptr(json_t) facts = fields_to_json(SPAWN_FIELDS, &spawn);
    if (request->name)
        json_object_set_new(facts, "argv",
                            json_pack("[o o]", json_text(program), json_text(request->name)));
    g_autoptr(GString) key = g_string_prepend(json_line(facts), KEY_PREFIX);

    Python *python = workers_find(pool, key->str);
    if (python && request->is_fresh) {
        worker_take(&python->worker);
        python->worker.key = NULL;
        worker_give_back(&python->worker);
    }
    if (!python || request->is_fresh) {
        python = g_new(Python, 1);
        *python = (Python){.key = g_strdup(key->str),
                           .program = g_strdup(program),
                           .purpose = request->purpose,
                           .package = request->package,
                           .started_unix_us = g_get_real_time(),
                           .start.value = python};
        worker_start(&python->worker, pool, &TYPE, python->key, &spawn);
        child_set_timeout(python->worker.child, START_TIMEOUT_MS);
    }
    worker_take(&python->worker);
    once_wait(&python->start, ready, data);
}

const char *python_identity(const Python *python)
{
    return python->identity;
}

bool python_are_idle(const WorkerPool *pool)
{
    for (const GList *link = pool->all.head; link; link = link->next) {
        const Worker *worker = link->data;
        if (worker->holders || (worker->key && !worker->is_ready))
            return false;
    }
    return true;
}

char *python_find_outdated(const WorkerPool *pool)
{
    for (const GList *link = pool->all.head; link; link = link->next) {
        const Python *python = link->data;
        for (char **file = python->files; python->worker.key && file && *file; file++) {
            int64_t changed_us = files_changed_us(*file);
            if (!changed_us || changed_us > python->started_unix_us)
                return g_strdup(*file);
        }
    }
    return NULL;
}

Fd python_connect(Python *python)
{
    Fd ends[2] = {-1, -1};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 &&
        !(python->worker.child &&
          channel_send(child_channel(python->worker.child), json_object(), &ends[1], 1))) {
        python->worker.key = NULL;
        files_close(&ends[0]);
    }
    files_close(&ends[1]);
    return ends[0];
}
