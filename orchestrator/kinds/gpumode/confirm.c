#include "orchestrator/kinds/gpumode/confirm.h"

#include "base/text.h"
#include "orchestrator/kinds/gpumode/gpumode.h"
#include "orchestrator/kinds/gpumode/workspace.h"

#define SERVER_MODULE "cordon_gpumode"

/* A submission's outputs take at most one part in this of the host's memory. */
enum { OUTPUT_SHARE = 4 };

typedef struct {
    ConfirmRequest request;
    GStrv environment;
    char *const *next; /* the first line that no checker has been given */
    char *reference, *submission;
    PythonBuild build;
    PythonProblem problem;
    PythonCode code;
    json_t *cases; /* the times so far */
    CheckerDone done;
    void *data;
} Confirmation;

bool confirm_is_possible(const Problem *problem)
{
    GBytes *reference = g_hash_table_lookup(problem->files, CONFIRM_REFERENCE);
    return !problem->is_cuda && reference && file_mentions(reference, "\\bgenerate_input\\b") &&
           file_mentions(reference, "\\bcheck_implementation\\b");
}

static void on_server(const Once *server, void *data)
{
    PrepareRequest *request = data;
    result_copy(&request->preparation->result, &server->result);
    python_release(server->value);
    prepare_finish(request);
}

void confirm_prepare(PrepareRequest *request)
{
    const Built *built = request->preparation->data;
    python_acquire_server(request->selected, request->builder->settings,
                          &(PythonBuild){built->servers, SERVER_MODULE}, on_server, request);
}

static int count_ranks(const Problem *problem, const char *line)
{
    g_autofree char *size = text_find("(?:^|; )world_size: \\K\\d+", line);
    return problem->is_multi_gpu && size ? (int)g_ascii_strtoll(size, NULL, 10) : 1;
}

static void confirmation_free(Confirmation *confirmation)
{
    g_strfreev(confirmation->environment);
    g_free(confirmation->reference);
    g_free(confirmation->submission);
    g_free(confirmation->build.directory);
    json_decref(confirmation->cases);
    g_free(confirmation);
}

static void run_checker(Confirmation *confirmation);

static void on_checked(CheckerEnd *end, void *data)
{
    Confirmation *confirmation = data;
    json_t *cases = json_object_get(end->result.metrics, "cases");
    json_array_extend(confirmation->cases, cases);
    if (end->result.outcome == OUTCOME_PASS && *confirmation->next && !end->is_stuck) {
        run_checker(confirmation);
        return;
    }
    if (cases)
        json_object_set(end->result.metrics, "cases", confirmation->cases);
    confirmation->done(end, confirmation->data);
    confirmation_free(confirmation);
}

/* One checker takes the next lines that have the same number of ranks. */
static void run_checker(Confirmation *confirmation)
{
    const ConfirmRequest *request = &confirmation->request;
    const Problem *problem = ((const Submission *)request->selected->task->data)->problem;
    int ranks = count_ranks(problem, *confirmation->next);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    while (*confirmation->next && count_ranks(problem, *confirmation->next) == ranks)
        g_strv_builder_add(builder, *confirmation->next++);
    g_auto(GStrv) cases = g_strv_builder_end(builder);
    PythonJob job = {.submission = confirmation->submission,
                     .cases = cases,
                     .is_distributed = problem->is_multi_gpu,
                     .on_gpu = true,
                     .ranks = ranks,
                     .checks = {.is_timed = request->is_timed,
                                .unseen = request->is_timed ? request->selected->checks.unseen : 0},
                     .room_bytes = request->settings->limits.memory_bytes / OUTPUT_SHARE};
    CheckerRequest run = {request->selected,
                          request->settings,
                          &confirmation->build,
                          request->children,
                          job,
                          .environment = confirmation->environment,
                          .log = request->log,
                          .timeout_ms = request->timeout_ms,
                          .code = &confirmation->code};
    python_run_checker(&run, on_checked, confirmation);
}

/* Each side has its own copy of the problem's files, since a submission may import or edit them. */
static bool write_files(Confirmation *confirmation, const Submission *submission, Result *result)
{
    const Problem *problem = submission->problem;
    g_autofree char *trusted = workspace_new(confirmation->request.directory, result);
    char *own = confirmation->build.directory =
        trusted ? workspace_new(confirmation->request.directory, result) : NULL;
    if (!own)
        return false;
    confirmation->reference = g_build_filename(trusted, CONFIRM_REFERENCE, NULL);
    confirmation->submission = g_build_filename(own, problem->submission_name, NULL);
    return workspace_write_all(trusted, problem->files, result) &&
           workspace_write_all(own, problem->files, result) &&
           workspace_write(own, problem->submission_name, submission->source, result);
}

bool confirm_start(const ConfirmRequest *request, CheckerDone done, void *data, Result *result)
{
    static const EvalSettings USUAL = {.atol = -1, .rtol = -1};
    const Submission *submission = request->selected->task->data;
    Confirmation *confirmation = g_new(Confirmation, 1);
    *confirmation = (Confirmation){
        *request,
        g_strdupv((GStrv)request->environment),
        request->lines,
        .build = {request->servers, SERVER_MODULE, .extensions = (char *)request->compiled},
        .code = {&confirmation->problem, submission->source},
        .cases = json_array(),
        .done = done,
        .data = data};
    if (!write_files(confirmation, submission, result)) {
        confirmation_free(confirmation);
        return false;
    }
    confirmation->problem =
        (PythonProblem){confirmation->reference, CONFIRM_REFERENCE, .asked = &USUAL};
    run_checker(confirmation);
    return true;
}
