/* `cordon run`, and its --resume. */
#include "orchestrator/cli/commands.h"

#include "base/secrets.h"

#include <errno.h>
#include <glib/gstdio.h>

/* If the project's directory cannot be written, the journal goes into the cache. */
Journal *command_create_journal(const Options *options, const char *root, GError **error)
{
    if (options->out)
        return journal_create(options->out, error);
    g_autofree char *directory = journal_new_directory(root, NULL);
    if (!directory)
        directory = journal_new_directory(options->settings.cache_directory, error);
    return directory ? journal_create(directory, error) : NULL;
}

int command_run(const Options *options, Journal *resumed, const Kept *kept, GError **error)
{
    options_discard_reports(options);
    g_auto(HeadStart) head_start = {0};
    head_start_begin(&head_start, &options->settings);
    g_auto(Workload) workload = {.head_start = &head_start, .servers = kept->servers};
    if (!workload_load(&workload, &options->settings, error))
        return EXIT_USAGE;
    if (kept->watcher)
        watcher_add_inputs(kept->watcher, workload.tasks);
    g_autoptr(Journal) created =
        resumed ? NULL : command_create_journal(options, workload.project->root, error);
    if (!resumed && !created)
        return EXIT_USAGE;
    if (created)
        journal_count_from(created, head_start.began_ms);
    return command_execute(run_tasks, &workload, resumed ? resumed : created, options, error);
}

/* The journal has the first command line with its secrets hidden. Each such word is put back from
 * the new command line, which must repeat it. */
static bool restore_secrets(GStrv stored, char *const *given, GError **error)
{
    for (; *stored; stored++) {
        if (!strstr(*stored, SECRETS_MASK))
            continue;
        char *const *word = given;
        for (; *word; word++) {
            g_autofree char *hidden = secrets_hide(*word);
            if (g_str_equal(hidden, *stored))
                break;
        }
        if (!*word)
            return error_set(error,
                             "the run's argument '%s' held a secret, which its journal does not "
                             "keep; give that option again beside --resume",
                             *stored);
        g_free(*stored);
        *stored = g_strdup(*word);
    }
    return true;
}

/* Drills, --watch and the deadline belong to the first run alone, and a new list of devices
 * replaces the old. */
bool command_inherit(const Command *command, Options *options, const Options *given,
                     const Record *first, GError **error)
{
    if (first->evaluation)
        return error_set(error,
                         "%s is of `cordon eval`, which cannot be resumed; give that the "
                         "candidates that are left",
                         first->directory);
    if (given->out && !g_str_equal(given->out, given->resume))
        return error_set(error, "--resume goes on in the run's own directory; remove --out");
    bool is_submission = json_get_text(first->shard, "jobs");
    if (first->arguments && is_submission != (command == &COMMAND_SUBMIT))
        return error_set(error, "%s is for `cordon %s --resume`", first->directory,
                         is_submission ? "submit" : "run");
    if (!first->arguments)
        return error_set(error, "the run in %s never began; start it again without --resume",
                         first->directory);
    g_autofree char *here = g_get_current_dir();
    if (g_chdir(first->working_directory) != 0)
        return error_set(error, "the run was started in %s: %s; restore it, or run afresh",
                         first->working_directory, g_strerror(errno));
    if (!restore_secrets(first->arguments, given->arguments, error) ||
        !command_parse(command, first->arguments, options, error))
        return false;
    Settings *settings = &options->settings;
    settings->deadline_ms = 0;
    settings->is_watching = false;
    g_clear_pointer(&settings->drills, g_array_unref);
    if (given->settings.devices)
        g_clear_pointer(&settings->devices, g_free);
    return g_chdir(here) == 0 && command_parse(command, given->arguments, options, error) &&
           g_chdir(first->working_directory) == 0;
}

static int run_main(Options *given, GError **error)
{
    if (given->settings.is_watching)
        return command_watch(given, error);
    if (!given->resume)
        return command_run(given, NULL, &(Kept){0}, error);
    g_autoptr(Journal) journal = journal_resume(given->resume, error);
    g_auto(Options) options;
    options_init(&options);
    return journal && command_inherit(&COMMAND_RUN, &options, given, journal_record(journal), error)
               ? command_run(&options, journal, &(Kept){0}, error)
               : EXIT_USAGE;
}

const Command COMMAND_RUN = {
    .name = "run",
    .arguments = "[PATH...]",
    .summary = "Build tasks, run them, and say who is to blame for each failure",
    .examples =
        "  cordon run                           every task's first case, on the simulators\n"
        "  cordon run -p cuda --all             every case, on every NVIDIA GPU\n"
        "  cordon run -d 0-3 --sim-fault 1:ecc  a drill with a bad device\n",
    .groups = OPTIONS_OF_RUN | OPTIONS_WATCH,
    .main = run_main,
};
