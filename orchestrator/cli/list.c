/* `cordon list` shows the tasks that the options select. */
#include "base/secrets.h"
#include "orchestrator/cli/commands.h"
#include "orchestrator/kinds/kind.h"
#include "orchestrator/report/terminal.h"

/* Why the task is broken, or why its suite could not be listed; or NULL. */
static const char *find_error(const Task *task)
{
    const Result *failure = task->listing_failure;
    return failure && failure->outcome != OUTCOME_SKIP ? failure->message : task->error;
}

static GString *list_as_json(const GPtrArray *selected_tasks)
{
    g_autoptr(json_t) list = json_pack("{si s[]}", "schema", 1, "tasks");
    for (guint i = 0; i < selected_tasks->len; i++) {
        const SelectedTask *selected = selected_tasks->pdata[i];
        const Task *task = selected->task;
        json_array_append_new(
            json_object_get(list, "tasks"),
            json_pack("{so ss ss so so so so}", "name", json_text(task->name), "platform",
                      selected->platform->name, "runtime", RUNTIME_NAMES[task->runtime], "cases",
                      selection_list_cases(selected), "tags", json_from_strv(task->tags), "skip",
                      json_text(selected->skip_reason), "error", json_text(find_error(task))));
    }
    return json_line(list);
}

static void print_table(const GPtrArray *selected_tasks)
{
    Table *table = table_new((const char *[]){"TASK", "PLATFORM", "TAGS", "RUNS", NULL});
    for (guint i = 0; i < selected_tasks->len; i++) {
        const SelectedTask *selected = selected_tasks->pdata[i];
        const Task *task = selected->task;
        g_autofree char **names = g_new0(char *, selected->cases->len + 1);
        for (guint k = 0; k < selected->cases->len; k++)
            names[k] = selected->cases->pdata[k];
        g_autofree char *cases = g_strjoinv(", ", names), *tags = g_strjoinv(",", task->tags);
        table_add(table, STYLE_PLAIN, "%s", task->name);
        table_add(table, STYLE_PLAIN, "%s", selected->platform->name);
        table_add(table, STYLE_PLAIN, "%s", *tags ? tags : "-");
        if (find_error(task))
            table_add(table, STYLE_BAD, "broken: %s", find_error(task));
        else if (selected->skip_reason)
            table_add(table, STYLE_DIM, "skipped: %s", selected->skip_reason);
        else
            table_add(table, STYLE_PLAIN, "%s", task->cases ? cases : "its command");
    }
    g_auto(Terminal) terminal = {0};
    terminal_init(&terminal, stdout);
    table_print(table, &terminal);
}

/* A run's messages are masked on their way to its journal, but a list has no journal. */
static void hide_secrets(char **message)
{
    g_autofree char *raw = *message;
    *message = raw ? secrets_hide(raw) : NULL;
}

static int show(const Workload *workload, const Options *options, GError **error)
{
    for (guint i = 0; i < workload->warnings->len; i++)
        command_say("%s", (const char *)workload->warnings->pdata[i]);
    for (guint i = 0; i < workload->tasks->len; i++)
        hide_secrets(&((Task *)workload->tasks->pdata[i])->error);
    for (guint i = 0; i < workload->selected_tasks->len; i++)
        hide_secrets(&((SelectedTask *)workload->selected_tasks->pdata[i])->skip_reason);
    if (options->json) {
        g_autoptr(GString) text = list_as_json(workload->selected_tasks);
        command_write(options->json, text, error);
    }
    if (workload->selected_tasks->len && g_strcmp0(options->json, "-") != 0)
        print_table(workload->selected_tasks);
    int code = json_get_bool(workload->split, "has_work") ? EXIT_NOTHING_FAILED : EXIT_NO_TASKS;
    for (guint i = 0; i < workload->selected_tasks->len && code != EXIT_TASK_FAILED; i++) {
        const SelectedTask *selected = workload->selected_tasks->pdata[i];
        code = find_error(selected->task) ? EXIT_TASK_FAILED
               : selected->skip_reason    ? code
                                          : EXIT_NOTHING_FAILED;
    }
    return code;
}

static int list_main(Options *options, GError **error)
{
    static Workload workload;
    int code = workload_load(&workload, &options->settings, error) ? show(&workload, options, error)
                                                                   : EXIT_USAGE;
    /* Freeing would add a tenth to the time, and only a suite has servers and files to clean up. */
    bool has_suite = false;
    for (guint i = 0; workload.tasks && i < workload.tasks->len; i++)
        has_suite |= ((const Task *)workload.tasks->pdata[i])->kind->has_workers;
    if (has_suite)
        workload_clear(&workload);
    return code;
}

const Command COMMAND_LIST = {
    .name = "list",
    .arguments = "[PATH...]",
    .summary = "Show what would run, and check the manifests",
    .examples = "  cordon list -p cuda --all\n"
                "  cordon list --tag nightly --json -\n",
    .groups = OPTIONS_PLATFORM | OPTIONS_SELECT | OPTIONS_DEVICE | OPTIONS_REPORT | OPTIONS_PLACES,
    .main = list_main,
};
