#include "orchestrator/cli/commands.h"
#include "orchestrator/eval/questions.h"
#include "orchestrator/eval/remote.h"
#include "orchestrator/eval/served.h"
#include "orchestrator/triage/triage.h"

#include <errno.h>
#include <sys/prctl.h>

/* The candidates' paths, less the `-` that stands for standard input. */
static GStrv find_candidates(Options *options, GError **error)
{
    char *const *words = options->settings.paths;
    if (!words[0] || (!words[1] && isatty(STDIN_FILENO))) {
        error_set(error, "name a task and its candidates: cordon eval TASK new.cu");
        return NULL;
    }
    options->has_result_lines = !words[1];
    g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
    while (*++words) {
        if (g_str_equal(*words, "-")) {
            options->has_result_lines = true;
        } else if (access(*words, R_OK) == 0) {
            g_strv_builder_add(paths, *words);
        } else {
            error_set(error, "%s: %s; name a source file or a directory", *words,
                      g_strerror(errno));
            return NULL;
        }
    }
    const char *reports[] = {options->json, options->junit, options->html, options->trace};
    for (size_t i = 0; options->has_result_lines && i < G_N_ELEMENTS(reports); i++) {
        if (g_strcmp0(reports[i], "-") == 0) {
            error_set(error, "standard output has the result lines; write the report to a file");
            return NULL;
        }
    }
    return g_strv_builder_end(paths);
}

static guint add_here(const CandidateRequest *request, void *evaluation)
{
    return evaluation_add(evaluation, request);
}

static guint add_there(const CandidateRequest *request, void *remote)
{
    return remote_add(remote, request);
}

/* Adds the candidates of the command line. Returns NULL unless standard input has more. */
static Questions *add_candidates(QuestionsConfig config, char *const *paths, const Options *options)
{
    for (; *paths; paths++)
        config.first_task +=
            config.add(&(CandidateRequest){.name = *paths, .path = *paths}, config.data);
    return options->has_result_lines ? questions_new(&config) : NULL;
}

static int evaluate_here(Options *options, Workload *workload, char *const *paths, GError **error)
{
    Settings *settings = &options->settings;
    const Project *project = workload->project;
    g_autoptr(Journal) journal = NULL;
    g_autoptr(Evaluation) evaluation =
        evaluation_new(project, settings->paths[0], &options->eval, settings, error);
    if (!evaluation || !(journal = command_create_journal(options, project->root, error)))
        return EXIT_USAGE;
    workload->selected_tasks = g_ptr_array_new();
    workload->feed = evaluation_start(evaluation);
    G_GNUC_UNUSED g_autoptr(Questions) questions =
        add_candidates((QuestionsConfig){journal, workload->feed, 0,
                                         evaluation_file_name(evaluation), add_here, evaluation},
                       paths, options);
    return command_execute(run_tasks, workload, journal, options, error);
}

static bool check_remote_options(const Options *options, GError **error)
{
    static const char *const SERVERS_OWN[] = {
        "device",     "jobs",      "per-device",     "probe-timeout", "sim-fault", "trusted",
        "pin-commit", "pin-first", "clone-protocol", "fetch-timeout", NULL};
    for (const char *const *name = SERVERS_OWN; *name; name++) {
        g_auto(GStrv) rest = options_without(options->arguments, (const char *[]){*name, NULL});
        if (g_strv_length(rest) != g_strv_length(options->arguments))
            return error_set(error, "with --remote the server decides on --%s; leave it out",
                             *name);
    }
    return true;
}

static int evaluate_there(Options *options, Workload *workload, char *const *paths, GError **error)
{
    const Project *project = workload->project;
    if (!check_remote_options(options, error))
        return EXIT_USAGE;
    g_autoptr(Journal) journal = NULL;
    g_autoptr(Remote) remote =
        remote_new(options->remote, project, &options->settings, &options->eval, error);
    if (!remote || !(journal = command_create_journal(options, project->root, error)))
        return EXIT_USAGE;
    workload->feed = remote_start(remote, journal, options->arguments);
    G_GNUC_UNUSED g_autoptr(Questions) questions = add_candidates(
        (QuestionsConfig){journal, workload->feed, 0, NULL, add_there, remote}, paths, options);
    return command_execute(remote_run, workload, journal, options, error);
}

/* A run that `cordon serve` has started prints no progress and no report. */
static int evaluate_for_server(Options *options, Served *served, GError **error)
{
    Settings *settings = &options->settings;
    g_auto(Workload) workload = {0};
    g_autoptr(Journal) journal = NULL;
    g_autoptr(Evaluation) evaluation =
        workload_load_project(&workload, settings, error)
            ? evaluation_new(workload.project, settings->paths[0], &options->eval, settings, error)
            : NULL;
    if (!evaluation)
        served_refuse(served, *error);
    if (!evaluation || !(journal = journal_create(options->out, error)))
        return EXIT_USAGE;
    g_autoptr(GPtrArray) none = g_ptr_array_new();
    RunRequest request = {.settings = settings,
                          .root = workload.project->root,
                          .selected_tasks = none,
                          .dependencies = workload.project->dependencies,
                          .journal = journal,
                          .arguments = options->arguments,
                          .triage = &DEPENDENCY_TRIAGE,
                          .feed = evaluation_start(evaluation)};
    served_start(served, evaluation, request.feed, journal, request.root);
    return run_tasks(&request, error) ? EXIT_NOTHING_FAILED : EXIT_USAGE;
}

static int eval_main(Options *options, GError **error)
{
    /* This process holds the wanted outputs. Now no other of the same user can open them. */
    prctl(PR_SET_DUMPABLE, 0);
    g_autoptr(Served) served = served_new(&options->settings);
    if (served)
        return evaluate_for_server(options, served, error);
    options_discard_reports(options);
    g_auto(GStrv) paths = find_candidates(options, error);
    g_auto(Workload) workload = {0};
    if (!paths || !workload_load_project(&workload, &options->settings, error))
        return EXIT_USAGE;
    return (options->remote ? evaluate_there : evaluate_here)(options, &workload, paths, error);
}

const Command COMMAND_EVAL = {
    .name = "eval",
    .arguments = "TASK [CANDIDATE...]",
    .summary = "Check, time and score candidates for a task's kernels",
    .examples =
        "  cordon eval gemm new.cu                          every case, on the simulator\n"
        "  cordon eval gemm v*.cu -p cuda --mode benchmark  against the task's own kernels\n"
        "  cordon eval gemm - -p cuda --mode leaderboard    JSON lines in and out\n"
        "  cordon eval ref.py new.py -p cuda                against a reference in PyTorch\n"
        "  cordon eval gemm new.cu --remote modal:H100      on a rented GPU\n",
    .groups = OPTIONS_EVAL | OPTIONS_PLATFORM | OPTIONS_DEVICE | OPTIONS_LIMIT | OPTIONS_COMPILE |
              OPTIONS_REPORT | OPTIONS_FORMATS | OPTIONS_PLACES | OPTIONS_STRICT |
              OPTIONS_DEPENDENCY,
    .main = eval_main,
};
