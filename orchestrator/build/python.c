#include "orchestrator/build/python.h"

#include "base/text.h"

#include <sys/socket.h>

enum {
    START_TIMEOUT_MS = 10 * 60 * 1000, /* PyTorch from a cold network disk takes minutes */
    MAX_IDLE = 4,
};

typedef struct {
    PythonReady ready;
    void *data;
} Waiter;

struct Python {
    Pythons *pythons;
    char *key, *program;
    Child *child; /* NULL once it has ended */
    Result start; /* OUTCOME_NONE until it is known */
    char *identity;
    GQueue waiting; /* Waiter */
    int holders;
    bool is_retired; /* no further task gets it */
    bool is_dismissed;
};

struct Pythons {
    Children *children;
    GQueue all; /* Python, the last used first */
    bool is_closed;
};

Pythons *pythons_new(Children *children)
{
    Pythons *pythons = g_new0(Pythons, 1);
    pythons->children = children;
    return pythons;
}

static void python_free(void *data)
{
    Python *python = data;
    g_free(python->key);
    g_free(python->program);
    g_free(python->identity);
    result_clear(&python->start);
    g_queue_clear_full(&python->waiting, g_free);
    g_free(python);
}

void pythons_free(Pythons *pythons)
{
    g_queue_clear_full(&pythons->all, python_free);
    g_free(pythons);
}

static void tidy(Pythons *pythons)
{
    int idle = 0;
    for (GList *link = pythons->all.head, *next; link; link = next) {
        Python *python = link->data;
        next = link->next;
        if (python->holders)
            continue;
        python->is_retired = python->is_retired || pythons->is_closed || ++idle > MAX_IDLE;
        if (python->is_retired && python->child && !python->is_dismissed) {
            python->is_dismissed = true;
            child_dismiss(python->child);
        } else if (python->is_retired && !python->child) {
            python_free(python);
            g_queue_delete_link(&pythons->all, link);
        }
    }
}

void pythons_close(Pythons *pythons)
{
    pythons->is_closed = true;
    tidy(pythons);
}

void python_release(Python *python)
{
    python->holders--;
    tidy(python->pythons);
}

static void answer_waiters(Python *python)
{
    python->holders++;
    for (Waiter *waiter; (waiter = g_queue_pop_head(&python->waiting)); g_free(waiter))
        waiter->ready(python, &python->start, waiter->data);
    python_release(python);
}

static void on_message(const json_t *message, void *data)
{
    Python *python = data;
    if (python->identity || !json_get_text(message, "identity"))
        return;
    python->identity = g_strconcat(json_get_text(message, "identity"), python->key, NULL);
    python->start.outcome = OUTCOME_PASS;
    child_set_timeout(python->child, 0);
    answer_waiters(python);
}

static void explain_failed_start(Python *python, const Ending *ending, StopReason reason)
{
    Result *result = &python->start;
    g_autofree char *how = text_wait_status(ending->wait_status);
    g_autofree char *output = g_strchomp(g_strdup(ending->tail ? ending->tail : ""));
    const char *last_line = strrchr(output, '\n') ? strrchr(output, '\n') + 1 : output;
    if (!child_explain_end(ending, reason, START_TIMEOUT_MS, result))
        result_set(result, OUTCOME_ENVIRONMENT_ERROR, "%s%s", *output ? "" : "it ",
                   *output ? last_line : how);
    if (result->outcome != OUTCOME_INTERRUPTED)
        result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                   "cannot run Python goldens with %s: %s; install Python and NumPy, or name an "
                   "interpreter that has NumPy in CORDON_PYTHON",
                   python->program, result->message);
    if (last_line != output)
        result_add_detail(result, "%s", output);
}

/* One that could not start stays, as the answer for the next task. */
static void on_end(const Ending *ending, StopReason reason, void *data)
{
    Python *python = data;
    python->child = NULL;
    if (python->identity)
        python->is_retired = true;
    else
        explain_failed_start(python, ending, reason);
    answer_waiters(python);
}

static char *find_program(const Task *task)
{
    const char *own = g_environ_getenv(task->environment, "CORDON_PYTHON");
    const char *name = own ? own : g_getenv("CORDON_PYTHON");
    if (name && strchr(name, '/'))
        return g_canonicalize_filename(name, own ? task->directory : NULL);
    return g_strdup(name && *name ? name : "python3");
}

/* These take up to seconds to import, so the goldens that use them share a process that has. */
static void add_heavy_imports(GStrvBuilder *arguments, const char *source)
{
    static const char *const MODULES[] = {"torch", "scipy.linalg", "scipy.signal", "scipy.special",
                                          NULL};
    g_autofree char *text = NULL;
    g_file_get_contents(source, &text, NULL, NULL);
    for (const char *const *module = MODULES; text && *module; module++)
        if (strstr(text, *module))
            g_strv_builder_add(arguments, *module);
}

void python_acquire(Pythons *pythons, const Task *task, const char *source,
                    char *const *environment, PythonReady ready, void *data)
{
    static const ChildEvents EVENTS = {on_message, on_end};
    g_autofree char *program = find_program(task);
    g_autofree char *script =
        g_build_filename(files_prefix(), "share", "cordon", "cordon_server.py", NULL);
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    /* Unbuffered, so that what a golden printed survives its crash. */
    g_strv_builder_add_many(arguments, program, "-u", script, NULL);
    add_heavy_imports(arguments, source);
    g_auto(GStrv) argv = g_strv_builder_end(arguments);
    /* Python resolves a relative PYTHONPATH as it starts. */
    bool has_own_path = g_environ_getenv(task->environment, "PYTHONPATH");
    Spawn spawn = {.argv = argv,
                   .environment = (GStrv)environment,
                   .directory = has_own_path ? task->directory : NULL};
    g_autoptr(json_t) facts = spawn_to_json(&spawn);
    g_autoptr(GString) key = json_line(facts);

    Python *python = NULL;
    for (const GList *link = pythons->all.head; link; link = link->next)
        if (!((Python *)link->data)->is_retired &&
            g_str_equal(((Python *)link->data)->key, key->str))
            python = link->data;
    if (!g_queue_remove(&pythons->all, python) || !python) {
        python = g_new(Python, 1);
        *python = (Python){pythons, g_strdup(key->str), g_steal_pointer(&program),
                           child_start(pythons->children, &spawn, &EVENTS, python)};
        child_set_timeout(python->child, START_TIMEOUT_MS);
    }
    g_queue_push_head(&pythons->all, python);
    python->holders++;
    g_queue_push_tail(&python->waiting, g_memdup2(&(Waiter){ready, data}, sizeof(Waiter)));
    if (python->start.outcome != OUTCOME_NONE)
        answer_waiters(python);
}

const char *python_identity(const Python *python)
{
    return python->identity;
}

Fd python_connect(Python *python)
{
    Fd ends[2] = {-1, -1};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 &&
        !(python->child &&
          channel_send(child_channel(python->child), json_object(), &ends[1], 1))) {
        python->is_retired = true;
        files_close(&ends[0]);
    }
    files_close(&ends[1]);
    return ends[0];
}
