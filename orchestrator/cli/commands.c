/* The steps that the subcommands share: parsing the arguments, loading the tasks, and reporting. */
#include "orchestrator/cli/commands.h"

#include "base/files.h"
#include "base/secrets.h"
#include "orchestrator/cli/suites.h"
#include "orchestrator/history/failed.h"
#include "orchestrator/history/origin.h"
#include "orchestrator/journal/merge.h"
#include "orchestrator/kinds/kind.h"
#include "orchestrator/project/markers.h"
#include "orchestrator/project/shard.h"
#include "orchestrator/report/report.h"
#include "orchestrator/triage/triage.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>

bool command_parse(const Command *command, char *const *arguments, Options *options, GError **error)
{
    g_autofree char *name = g_strconcat("cordon ", command->name, NULL);
    g_autofree char *examples = g_strconcat("Examples:\n", command->examples, NULL);
    g_autoptr(GOptionContext) context = g_option_context_new(command->arguments);
    g_option_context_set_summary(context, command->summary);
    g_option_context_set_description(context, examples);
    g_option_context_set_strict_posix(context, command == &COMMAND_EXEC);
    options_attach(context, command->groups, options);
    g_set_prgname(name);

    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, name);
    options_spell_out(arguments, command == &COMMAND_EXEC, builder);
    g_auto(GStrv) rest = g_strv_builder_end(builder);
    if (!g_option_context_parse_strv(context, &rest, error)) {
        if (error && (*error)->domain == G_OPTION_ERROR) {
            g_autoptr(GError) cause = g_steal_pointer(error);
            error_set(error, "%s; `%s --help` lists the options", cause->message, name);
        }
        return false;
    }
    char **paths = rest + 1 + (g_strcmp0(rest[1], "--") == 0);
    if (*paths || !options->settings.paths) {
        g_strfreev(options->settings.paths);
        options->settings.paths = g_strdupv(paths);
    }
    g_strfreev(options->arguments);
    options->arguments = g_strdupv((GStrv)arguments);
    return options_finish(options, error);
}

bool workload_load_project(Workload *workload, const Settings *settings, GError **error)
{
    workload->warnings = g_ptr_array_new_with_free_func(g_free);
    bool ok = (workload->project = project_load(kinds_load_task, error));
    for (char **pin = settings->pins; ok && pin && *pin; pin++)
        ok = dependency_set_pin(workload->project->dependencies, *pin, error);
    return ok;
}

bool workload_load(Workload *workload, const Settings *settings, GError **error)
{
    /* The baseline is read first, because this run's journal may be written over it. */
    if (settings->baseline_directory &&
        !(workload->earlier_times = baseline_read(settings->baseline_directory, error)))
        return false;
    if (!workload_load_project(workload, settings, error) ||
        !(workload->tasks = settings->suite_kind
                                ? suites_import(workload, settings, error)
                                : project_discover(workload->project, settings->paths,
                                                   workload->warnings, error)))
        return false;
    for (guint i = 0; i < workload->tasks->len; i++) {
        Task *task = workload->tasks->pdata[i];
        dependency_check_uses(workload->project->dependencies, task);
        secrets_learn(task->environment);
    }
    if (!workload->keeps_suites && !suites_expand(workload, settings, error))
        return false;
    for (guint i = 0; i < workload->tasks->len; i++) {
        Task *task = workload->tasks->pdata[i];
        if (task->has_markers && !task->is_suite)
            markers_apply(workload->project->markers, task);
    }
    workload->selected_tasks = selection_apply(&settings->selection, workload->tasks);
    if (!workload->tasks->len && !settings->suite_kind)
        g_ptr_array_add(workload->warnings,
                        g_strdup("No task.yaml was found; `cordon init DIR` writes a task"));
    else if (workload->tasks->len && !workload->selected_tasks->len)
        g_ptr_array_add(
            workload->warnings,
            g_strdup_printf("None of the %u tasks is selected; `cordon list` shows them",
                            workload->tasks->len));
    /* Sharding comes before --failed, because the split must not depend on this host's history. */
    if (!shard_apply(&settings->selection, settings->seed, workload->selected_tasks,
                     &workload->split, error))
        return false;
    if (!settings->only_failed || !workload->selected_tasks->len)
        return true;
    if (!failed_select(settings, workload->project->root, workload->selected_tasks, error))
        return false;
    if (!workload->selected_tasks->len)
        g_ptr_array_add(workload->warnings, g_strdup("No task failed when it last ran here"));
    return true;
}

void workload_clear(Workload *workload)
{
    g_clear_pointer(&workload->selected_tasks, g_ptr_array_unref);
    g_clear_pointer(&workload->tasks, g_ptr_array_unref);
    g_clear_pointer(&workload->warnings, g_ptr_array_unref);
    g_clear_pointer(&workload->earlier_times, json_decref);
    g_clear_pointer(&workload->split, json_decref);
    g_clear_pointer(&workload->project, project_free);
}

bool command_write(const char *path, const GString *text, GError **error)
{
    if (g_str_equal(path, "-"))
        return (fwrite(text->str, 1, text->len, stdout) == text->len && fflush(stdout) == 0) ||
               error_set(error, "cannot write standard output: %s", g_strerror(errno));
    g_autofree char *directory = g_path_get_dirname(path);
    g_mkdir_with_parents(directory, 0777);
    /* A rename would replace a device, a pipe or a link with a file. */
    GStatBuf info;
    if (g_lstat(path, &info) != 0 || S_ISREG(info.st_mode))
        return g_file_set_contents_full(
            path, text->str, (gssize)text->len,
            G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING, 0666, error);
    FILE *stream = fopen(path, "we");
    bool ok = stream && fwrite(text->str, 1, text->len, stream) == text->len;
    return (stream && fclose(stream) == 0 && ok) ||
           error_set(error, "cannot write %s: %s", path, g_strerror(errno));
}

/* The user did not ask for GitHub's step summary, so a failure to write it does not fail the run.
 */
static void add_step_summary(const Record *record, const char *path)
{
    g_autoptr(GString) text = report_step_summary(record);
    g_auto(Fd) file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0 || !files_write_all(file, text->str, text->len))
        command_say("cannot add to the step summary %s: %s", path, g_strerror(errno));
}

int command_report(const Record *record, const Options *options)
{
    const struct {
        const char *path;
        GString *(*make)(const Record *);
    } files[] = {{options->json, report_json},
                 {options->junit, report_junit},
                 {options->html, report_html},
                 {options->trace, report_trace}};
    g_autoptr(GPtrArray) errors = g_ptr_array_new_with_free_func((GDestroyNotify)g_error_free);
    FILE *stream = options->has_result_lines ? stderr : stdout;
    /* The files are written before the summary, because they matter most if cordon is killed now.
     */
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        GError *error = NULL;
        g_autoptr(GString) text = files[i].path ? files[i].make(record) : NULL;
        if (text && !command_write(files[i].path, text, &error))
            g_ptr_array_add(errors, error);
        stream = g_strcmp0(files[i].path, "-") == 0 ? stderr : stream;
    }
    g_auto(Terminal) terminal = {0};
    terminal_init(&terminal, stream);
    if (g_strcmp0(g_getenv("GITHUB_ACTIONS"), "true") == 0) {
        report_annotations(record, g_getenv("GITHUB_WORKSPACE"), &terminal);
        if (g_getenv("GITHUB_STEP_SUMMARY"))
            add_step_summary(record, g_getenv("GITHUB_STEP_SUMMARY"));
    }
    report_summary(record, &terminal);
    if (!terminal_flush(&terminal) && errno != EPIPE)
        g_ptr_array_add(errors, g_error_new(CORDON_ERROR, 0, "cannot write the summary: %s",
                                            g_strerror(errno)));
    for (guint i = 0; i < errors->len; i++)
        command_say("%s", ((const GError *)errors->pdata[i])->message);
    int code = record_exit_code(record);
    return errors->len && code == EXIT_NOTHING_FAILED ? EXIT_USAGE : code;
}

int command_exit_code(int code, const GError *error)
{
    return !error ? code : error->domain == CORDON_ERROR && error->code ? error->code : EXIT_USAGE;
}

void command_say(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    g_auto(Terminal) terminal = {0};
    terminal_init(&terminal, stderr);
    g_autofree char *hidden = secrets_hide(text);
    /* Further lines are indented, so that none can pass for a CI system's command. */
    g_auto(GStrv) lines = g_strsplit(g_strchomp(hidden), "\n", 0);
    for (char **line = lines; *line; line++)
        terminal_add_line(&terminal, STYLE_PLAIN, "%s%s", line == lines ? "cordon: " : "  | ",
                          *line);
}

int command_execute(bool (*execute)(const RunRequest *, GError **), const Workload *workload,
                    Journal *journal, const Options *options, GError **error)
{
    if (workload->split && !origin_stamp(workload->split, journal_record(journal)->shard,
                                         workload->project->root, workload->tasks, error))
        return EXIT_USAGE;
    Progress *progress = progress_new(journal_record(journal), stderr);
    journal_listen(journal, progress_on_event, progress);
    if (workload->split)
        merge_mark_shard(journal, workload->split, options->settings.selection.shard,
                         options->settings.only_failed, NULL);
    bool ran = execute(&(RunRequest){.settings = &options->settings,
                                     .root = workload->project->root,
                                     .selected_tasks = workload->selected_tasks,
                                     .dependencies = workload->project->dependencies,
                                     .journal = journal,
                                     .arguments = options->arguments,
                                     .warnings = workload->warnings,
                                     .head_start = workload->head_start,
                                     .triage = &DEPENDENCY_TRIAGE,
                                     .feed = workload->feed,
                                     .servers = workload->servers,
                                     .earlier_times = workload->earlier_times},
                       error);
    journal_listen(journal, NULL, NULL);
    progress_free(progress);
    return ran ? command_report(journal_record(journal), options) : EXIT_USAGE;
}
