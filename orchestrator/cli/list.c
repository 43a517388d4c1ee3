#include "orchestrator/cli/commands.h"
#include "orchestrator/report/terminal.h"

static GStrv case_names(const Entry *entry)
{
    GStrv names = g_new0(char *, (entry->plans ? entry->plans->len : 0) + 1);
    for (guint i = 0; entry->plans && i < entry->plans->len; i++)
        names[i] = g_strdup(((const Plan *)entry->plans->pdata[i])->data.name);
    return names;
}

static GString *list_as_json(const GPtrArray *entries)
{
    g_autoptr(json_t) list = json_pack("{si s[]}", "schema", 1, "tasks");
    for (guint i = 0; i < entries->len; i++) {
        const Entry *entry = entries->pdata[i];
        const Task *task = entry->task;
        g_auto(GStrv) cases = case_names(entry);
        json_array_append_new(
            json_object_get(list, "tasks"),
            json_pack("{so ss ss so so so so}", "name", json_text(task->name), "platform",
                      entry->platform->name, "runtime", RUNTIME_NAMES[task->runtime], "cases",
                      json_from_strv(cases), "tags", json_from_strv(task->tags), "skip",
                      json_text(entry->skip_reason), "error", json_text(task->error)));
    }
    return json_line(list);
}

static void print_table(const GPtrArray *entries)
{
    Table *table = table_new((const char *[]){"TASK", "PLATFORM", "TAGS", "RUNS", NULL});
    for (guint i = 0; i < entries->len; i++) {
        const Entry *entry = entries->pdata[i];
        const Task *task = entry->task;
        g_auto(GStrv) names = case_names(entry);
        g_autofree char *cases = g_strjoinv(", ", names), *tags = g_strjoinv(",", task->tags);
        table_add(table, STYLE_PLAIN, "%s", task->name);
        table_add(table, STYLE_PLAIN, "%s", entry->platform->name);
        table_add(table, STYLE_PLAIN, "%s", *tags ? tags : "-");
        if (task->error)
            table_add(table, STYLE_BAD, "broken: %s", task->error);
        else if (entry->skip_reason)
            table_add(table, STYLE_DIM, "skipped: %s", entry->skip_reason);
        else
            table_add(table, STYLE_PLAIN, "%s", task->command ? "its command" : cases);
    }
    g_auto(Terminal) terminal = {0};
    terminal_init(&terminal, stdout);
    table_print(table, &terminal);
}

static int list_main(Options *options, GError **error)
{
    /* It lasts until the process ends: freeing it would take a tenth of the time. */
    static Workload workload;
    if (!workload_load(&workload, &options->settings, error))
        return EXIT_USAGE;
    for (guint i = 0; i < workload.warnings->len; i++)
        command_say("%s", (const char *)workload.warnings->pdata[i]);
    if (options->json) {
        g_autoptr(GString) text = list_as_json(workload.entries);
        command_write(options->json, text, error);
    }
    if (workload.entries->len && g_strcmp0(options->json, "-") != 0)
        print_table(workload.entries);
    int code = json_get_bool(workload.split, "has_work") ? EXIT_NOTHING_FAILED : EXIT_NO_TASKS;
    for (guint i = 0; i < workload.entries->len && code != EXIT_TASK_FAILED; i++) {
        const Entry *entry = workload.entries->pdata[i];
        code = entry->task->error   ? EXIT_TASK_FAILED
               : entry->skip_reason ? code
                                    : EXIT_NOTHING_FAILED;
    }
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
