#include "orchestrator/cli/commands.h"
#include "orchestrator/eval/evaluation.h"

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

static int eval_main(Options *options, GError **error)
{
    /* This process holds the wanted outputs. Now no other of the same user can open them. */
    prctl(PR_SET_DUMPABLE, 0);
    Settings *settings = &options->settings;
    options_discard_reports(options);
    g_auto(GStrv) paths = find_candidates(options, error);
    g_auto(Workload) workload = {0};
    if (!paths || !workload_load_project(&workload, settings, error))
        return EXIT_USAGE;
    g_autoptr(Journal) journal = NULL;
    g_autoptr(Evaluation) evaluation =
        evaluation_new(workload.project, settings->paths[0], &options->eval, settings, error);
    if (!evaluation || !(journal = command_create_journal(options, workload.project->root, error)))
        return EXIT_USAGE;
    workload.selected_tasks = g_ptr_array_new();
    workload.feed = evaluation_start(evaluation, journal, paths, options->has_result_lines);
    return command_execute(run_tasks, &workload, journal, options, error);
}

const Command COMMAND_EVAL = {
    .name = "eval",
    .arguments = "TASK [CANDIDATE...]",
    .summary = "Check, time and score candidates for a task's kernels",
    .examples =
        "  cordon eval gemm new.cu                          every case, on the simulator\n"
        "  cordon eval gemm v*.cu -p cuda --mode benchmark  against the task's own kernels\n"
        "  cordon eval gemm - -p cuda --mode leaderboard    JSON lines in and out\n"
        "  cordon eval ref.py new.py -p cuda                against a reference in PyTorch\n",
    .groups = OPTIONS_EVAL | OPTIONS_PLATFORM | OPTIONS_DEVICE | OPTIONS_LIMIT | OPTIONS_COMPILE |
              OPTIONS_REPORT | OPTIONS_FORMATS | OPTIONS_PLACES | OPTIONS_STRICT |
              OPTIONS_DEPENDENCY,
    .main = eval_main,
};
