/* Cordon's end of a Python checker. runner/format/python_job.h describes the messages. */
#include "base/clock.h"
#include "base/text.h"
#include "orchestrator/kinds/python/python.h"

#include <errno.h>

/* It is counted, because a server may still be starting for it when it ends. */
typedef struct {
    const SelectedTask *selected;
    const Settings *settings;
    const PythonBuild *build;
    const PythonCode *code;
    Child *child; /* NULL once it has ended */
    /* The candidate has `timeout_ms` in all. The reference has as much for each of its turns. */
    int64_t timeout_ms, left_ms, turned_ms;
    bool in_reference;
    json_t *answer;
    CheckerEnd end;
    CheckerDone done;
    void *data;
} Checker;

/* Names a variable to set to 1, in the server and in its forks. With a GPU it makes PyTorch ask for
 * huge pages, in which large inputs are made faster. */
static const char *choose_switch(const SelectedTask *selected)
{
    return selected->platform->is_simulated ? "TRITON_INTERPRET" : "THP_MEM_ALLOC_ENABLE";
}

/* Every fork has a copy of the server's memory, so the server gets only the variables that a
 * candidate may have, and the place of the bytecode that makes its imports quick. */
void python_acquire_server(const SelectedTask *selected, const Settings *settings,
                           const PythonBuild *build, OnceDone ready, void *data)
{
    g_autoptr(json_t) sandbox =
        settings->sandbox ? fields_to_json(SANDBOX_FIELDS, settings->sandbox) : NULL;
    const char *bytecode = g_getenv("PYTHONPYCACHEPREFIX");
    g_auto(GStrv) environment =
        g_environ_setenv(NULL, "PYTHONPYCACHEPREFIX", bytecode ? bytecode : "", TRUE);
    environment = g_environ_setenv(environment, choose_switch(selected), "1", TRUE);
    g_autofree char *directory = python_bytecode_directory(settings->cache_directory);
    char *arguments[] = {directory, (char *)build->module, NULL};
    PythonRequest request = {selected->task,    "cordon_bytecode.py", arguments,
                             environment,       "Python problems",    "PyTorch",
                             .sandbox = sandbox};
    python_acquire(build->servers, &request, ready, data);
}

static void on_server(const Once *server, void *data)
{
    Checker *checker = data;
    bool is_up = server->result.outcome == OUTCOME_PASS;
    g_auto(Fd) fork = is_up && checker->child ? python_connect(server->value) : -1;
    if (checker->child)
        channel_send(child_channel(checker->child), json_object(), &fork, fork >= 0);
    python_release(server->value);
    g_rc_box_release(checker);
}

static void take_turn(Checker *checker, bool is_reference)
{
    int64_t now_ms = clock_now_ms();
    checker->left_ms -= checker->in_reference ? 0 : now_ms - checker->turned_ms;
    checker->turned_ms = now_ms;
    checker->in_reference = is_reference;
    child_set_timeout(checker->child,
                      is_reference ? checker->timeout_ms : MAX(checker->left_ms, 1));
}

static void on_message(const json_t *message, void *data)
{
    Checker *checker = data;
    if (json_get_bool(message, "fork")) {
        python_acquire_server(checker->selected, checker->settings, checker->build, on_server,
                              g_rc_box_acquire(checker));
    } else if (json_object_get(message, "reference")) {
        take_turn(checker, json_get_bool(message, "reference"));
    } else if (json_get_outcome(message) && !checker->answer) {
        checker->answer = json_deep_copy(message);
        for (Fd file; (file = channel_take_fd(child_channel(checker->child))) >= 0;)
            g_array_append_val(checker->end.kept_files, file);
    }
}

/* A Python that is ended or dies during a request prints its stack, in which the candidate's file
 * is a copy. Returns the end of the log with the file's own name, and without cordon's frames. */
static char *tidy_stack(const char *tail, const char *name)
{
    g_autoptr(GRegex) own = g_regex_new("^  File \".*/share/cordon/cordon_\\w+\\.py\".*\\n?",
                                        G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GRegex) copy = g_regex_new("/[^\\s\"]*/cordon_candidate\\.py", G_REGEX_RAW, 0, NULL);
    g_autofree char *shorter = g_regex_replace_literal(own, tail, -1, 0, "", 0, NULL);
    return g_regex_replace_literal(copy, shorter, -1, 0, name, 0, NULL);
}

static void explain_end(Checker *checker, const Ending *ending, StopReason reason)
{
    Result *result = &checker->end.result;
    g_autofree char *how = text_wait_status(ending->wait_status);
    if (!child_explain_end(ending, reason, checker->timeout_ms, result))
        result_set(result, OUTCOME_CRASH, "the checker %s, perhaps for lack of memory", how);
    checker->end.findings.in_reference = checker->in_reference;
    if (checker->in_reference && outcome_is_ambiguous(result->outcome))
        result_set(result, OUTCOME_TASK_ERROR, "%s: the reference failed: %s",
                   checker->code->problem->name, result->message);
}

static void on_end(const Ending *ending, StopReason reason, void *data)
{
    Checker *checker = data;
    CheckerEnd *end = &checker->end;
    checker->child = NULL;
    if (checker->answer) {
        json_get_result(checker->answer, &end->result);
        fields_from_json(PYTHON_FINDINGS_FIELDS, checker->answer, &end->findings);
    } else {
        explain_end(checker, ending, reason);
    }
    /* A verbose build prints its errors, and a process that dies prints its stack. */
    Outcome outcome = end->result.outcome;
    if (ending->tail &&
        (outcome == OUTCOME_BUILD_ERROR || (outcome != OUTCOME_PASS && !end->result.detail))) {
        g_autofree char *tail = tidy_stack(ending->tail, checker->selected->task->name);
        result_add_detail(&end->result, "%s", tail);
    }
    end->has_log = ending->tail;
    end->is_stuck = ending->stuck;
    checker->done(end, checker->data);
    result_clear(&end->result);
    fields_clear(PYTHON_FINDINGS_FIELDS, &end->findings);
    g_clear_pointer(&end->kept_files, g_array_unref);
    json_decref(checker->answer);
    g_rc_box_release(checker);
}

static json_t *describe_job(const CheckerRequest *request)
{
    const Task *task = request->selected->task;
    const PythonCode *code = request->code;
    const PythonProblem *problem = code->problem;
    PythonJob job = request->job;
    job.reference = problem->path;
    job.reference_name = problem->name;
    job.inputs = problem->inputs;
    job.inputs_name = problem->asked->inputs;
    job.is_distributed |= problem->inputs != NULL;
    job.candidate_name = task->name;
    job.uses_triton = code->uses_triton && !problem->has_triton;
    job.uses_extensions = code->uses_extensions;
    job.threads = request->settings->limits.cpus;
    job.seed = request->settings->seed;
    job.atol = problem->asked->atol;
    job.rtol = problem->asked->rtol;
    job.rounding = problem->rounding;
    job.is_reviewed = problem->is_reviewed;
    return fields_to_json(PYTHON_JOB_FIELDS, &job);
}

static json_t *describe_sandbox(const CheckerRequest *request)
{
    if (!request->settings->sandbox)
        return NULL;
    g_auto(Sandbox) sandbox = sandbox_copy(request->settings->sandbox);
    sandbox.has_gpus = request->job.on_gpu;
    sandbox.group = request->job.ranks > 1 ? g_strdup("ranks") : NULL;
    sandbox_add_path(&sandbox.writable, request->build->extensions, NULL);
    sandbox_add_path(&sandbox.writable, request->build->directory, NULL);
    return fields_to_json(SANDBOX_FIELDS, &sandbox);
}

static GStrv make_environment(const CheckerRequest *request)
{
    const PythonBuild *build = request->build;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)request->environment);
    g_autofree char *extensions = g_strjoin("=", "TORCH_EXTENSIONS_DIR", build->extensions, NULL);
    g_strv_builder_add_many(builder, extensions, build->arch_list, NULL);
    return g_environ_setenv(g_strv_builder_end(builder), choose_switch(request->selected), "1",
                            TRUE);
}

void python_run_checker(const CheckerRequest *request, CheckerDone done, void *data)
{
    static const ChildEvents EVENTS = {on_message, on_end};
    Checker *checker = g_rc_box_new(Checker);
    *checker = (Checker){request->selected,
                         request->settings,
                         request->build,
                         request->code,
                         .timeout_ms = request->timeout_ms,
                         .left_ms = request->timeout_ms,
                         .in_reference = true,
                         .end.kept_files = files_descriptor_array_new(),
                         .done = done,
                         .data = data};
    size_t size = 0;
    const void *bytes = g_bytes_get_data(request->code->source, &size);
    g_auto(Fd) source = files_in_memory(bytes, size);
    if (source < 0) {
        checker->child = child_refuse(request->children, g_strerror(errno), &EVENTS, checker);
        return;
    }
    g_auto(GStrv) argv = children_runner_argv("python-checker", NULL),
                  environment = make_environment(request);
    g_autoptr(json_t) sandbox = describe_sandbox(request);
    g_autofree char *temporary = spawn_new_temporary_name();
    Spawn spawn = {argv,
                   environment,
                   .log = (char *)request->log,
                   .sandbox = sandbox,
                   .confines_others = true,
                   .temporary_name = temporary};
    checker->child = child_start(request->children, &spawn, &EVENTS, checker);
    child_set_timeout(checker->child, request->timeout_ms);
    g_autoptr(GArray) files = g_array_new(FALSE, FALSE, sizeof(Fd));
    g_array_append_val(files, source);
    if (request->kept_files)
        g_array_append_vals(files, request->kept_files->data, request->kept_files->len);
    channel_send(child_channel(checker->child), describe_job(request), (const Fd *)files->data,
                 files->len);
}
