/* `cordon submit` spreads a run over a Slurm cluster. */
#include "base/secrets.h"
#include "orchestrator/cli/commands.h"
#include "orchestrator/history/origin.h"
#include "orchestrator/journal/merge.h"
#include "orchestrator/slurm/submission.h"

enum { DEFAULT_SHARDS = 4 };

/* These options concern the run as a whole, and are not passed on to its jobs. */
static const char *const OWN_OPTIONS[] = {"shards",   "gpus",  "sbatch", "durations",
                                          "deadline", "out",   "json",   "junit",
                                          "html",     "trace", "resume", NULL};

static bool check(const Options *options, GError **error)
{
    const Selection *selection = &options->settings.selection;
    if (selection->shard_count || selection->split)
        return error_set(error, "submit makes the shards itself; give their number with --shards");
    g_auto(GStrv) for_jobs = options_without(options->arguments, OWN_OPTIONS);
    if (options->resume && (for_jobs[0] || options->shards || selection->durations))
        return error_set(error, "a submission is resumed with the shards and options that it had; "
                                "give only --sbatch, --gpus, --deadline and reports");
    for (char **option = options->sbatch_options; option && *option; option++)
        if (!g_regex_match_simple("^--?[A-Za-z]", *option, G_REGEX_RAW, 0))
            return error_set(error,
                             "--sbatch: '%s' is not an option; write each in one word, as in "
                             "--sbatch=--partition=gpu",
                             *option);
    g_autofree char *sbatch = g_find_program_in_path("sbatch");
    return sbatch ||
           error_set(error, "sbatch is not on PATH; submit from a host of a Slurm cluster");
}

/* A job asks for enough GPUs for the task that needs the most, which would otherwise be skipped. */
static int gpus_needed(const GPtrArray *selected_tasks)
{
    int most = 0;
    for (guint i = 0; i < selected_tasks->len; i++) {
        const SelectedTask *selected = selected_tasks->pdata[i];
        if (!selected->platform->is_simulated && !selected->task->error &&
            !task_exclusion(selected->task, selected->platform))
            most = MAX(most, MAX(selected->task->devices, 1));
    }
    return most;
}

/* Slurm 26.05 refuses --gres=gpu beside --gpus-per-node,
 * so a user's own request for GPUs replaces ours. */
static bool requests_gpus(char *const *words)
{
    for (; words && *words; words++)
        if (g_regex_match_simple("^(-G|--gpus|--tres-per-task=.*gres/gpu)", *words, G_REGEX_RAW, 0))
            return true;
    return false;
}

/* The user's options come last, so that their own --gres wins. */
static GStrv sbatch_options(const Options *options, const GPtrArray *selected_tasks)
{
    int gpus = options->gpus >= 0 ? options->gpus : gpus_needed(selected_tasks);
    g_autofree char *resource = g_strdup_printf("--gres=gpu:%d", gpus);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    if (gpus && !requests_gpus(options->sbatch_options))
        g_strv_builder_add(words, resource);
    if (options->sbatch_options)
        g_strv_builder_addv(words, (const char **)options->sbatch_options);
    return g_strv_builder_end(words);
}

/* `resumed` is NULL for a new submission. */
static int submit_with(const Options *options, Journal *resumed, GError **error)
{
    options_discard_reports(options);
    Settings settings = options->settings;
    settings.selection.shard_count = options->shards ? options->shards : DEFAULT_SHARDS;
    /* --failed is left to the jobs, each of which has its own node's history. */
    settings.only_failed = false;
    g_auto(Workload) workload = {0};
    if (!workload_load(&workload, &settings, error))
        return EXIT_USAGE;
    if (!workload.selected_tasks->len && !resumed) {
        g_autoptr(Journal) unwritten = journal_create(NULL, NULL);
        return command_execute(run_tasks, &workload, unwritten, options, error);
    }
    const char *root = workload.project->root;
    const Record *first = resumed ? journal_record(resumed) : NULL;
    if (!origin_stamp(workload.split, first ? first->shard : NULL, root, workload.tasks, error))
        return EXIT_USAGE;
    g_autoptr(Journal) created = resumed ? NULL : command_create_journal(options, root, error);
    Journal *journal = resumed ? resumed : created;
    g_auto(GStrv) arguments =
        options_without(first ? first->arguments : options->arguments, OWN_OPTIONS);
    g_auto(GStrv) for_sbatch = sbatch_options(options, workload.selected_tasks);
    if (!journal || !submission_run(&(SubmitRequest){.journal = journal,
                                                     .split = workload.split,
                                                     .arguments = arguments,
                                                     .options = for_sbatch,
                                                     .typed = options->arguments,
                                                     .warnings = workload.warnings,
                                                     .is_strict = settings.is_strict,
                                                     .deadline_ms = settings.deadline_ms,
                                                     .say = command_say},
                                    error))
        return EXIT_USAGE;
    g_autoptr(Record) record =
        merge_read((char *[]){journal_record(journal)->directory, NULL}, error);
    return record ? command_report(record, options) : EXIT_USAGE;
}

/* sbatch takes variables for the jobs as `--export=NAME=VALUE,NAME=VALUE`. */
static void learn_exported_secrets(char *const *for_sbatch)
{
    for (; for_sbatch && *for_sbatch; for_sbatch++) {
        size_t start = g_str_has_prefix(*for_sbatch, "--export=") ? strlen("--export=") : 0;
        g_auto(GStrv) variables = g_strsplit(*for_sbatch + start, ",", 0);
        secrets_learn(variables);
    }
}

static int submit_main(Options *given, GError **error)
{
    learn_exported_secrets(given->sbatch_options);
    if (!check(given, error))
        return EXIT_USAGE;
    if (!given->resume)
        return submit_with(given, NULL, error);
    g_autoptr(Journal) journal = journal_resume(given->resume, error);
    g_auto(Options) options;
    options_init(&options);
    if (!journal ||
        !command_inherit(&COMMAND_SUBMIT, &options, given, journal_record(journal), error))
        return EXIT_USAGE;
    /* The split has been made already, and the file of durations may have been a report that is
     * gone. */
    g_clear_pointer(&options.settings.selection.durations, g_free);
    return submit_with(&options, journal, error);
}

const Command COMMAND_SUBMIT = {
    .name = "submit",
    .arguments = "[PATH...]",
    .summary = "Spread a run over a Slurm cluster, and report on it as one",
    .examples = "  cordon submit -p cuda --all --shards 16 --junit results.xml\n"
                "  cordon submit -p hip --gpus 2 --sbatch=--partition=mi300 --sbatch=--time=30\n",
    .groups = OPTIONS_OF_RUN | OPTIONS_SUBMIT,
    .main = submit_main,
};
