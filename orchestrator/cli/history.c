/* `cordon history`. docs/history.md describes the table and the JSON. */
#include "base/text.h"
#include "orchestrator/cli/commands.h"
#include "orchestrator/device/quarantine.h"
#include "orchestrator/history/failed.h"
#include "orchestrator/report/terminal.h"

#include <string.h>

enum { SHOWN_RUNS = 20, SHOWN_DAYS = 14 };

static const char *mark_name(HistoryMark mark)
{
    switch (mark) {
    case HISTORY_PASS:
        return "pass";
    case HISTORY_SKIP:
        return "skip";
    case HISTORY_FLAKY:
        return "flaky";
    case HISTORY_PINNED:
        return "pinned";
    case HISTORY_RACE:
        return "race";
    case HISTORY_FAIL:
        break;
    }
    return "fail";
}

/* One line of the table: a task, or one of its cases, on one platform and model. Its pointers are
 * borrowed. */
typedef struct {
    const SelectedTask *selected;
    const char *case_name; /* or NULL */
    const TaskPast *past;
    int flaky, failed; /* runs */
} Line;

/* Adds the lines of the task, or of one case. Returns their TaskPasts, which `kept` owns. */
static const GArray *add_lines(History *history, GArray *lines, GPtrArray *kept,
                               const SelectedTask *selected, const char *case_name, GError **error)
{
    g_autofree char *name = case_name ? g_strdup_printf("%s[%s]", selected->task->name, case_name)
                                      : g_strdup(selected->task->name);
    GArray *pasts = history_recall(history, name, selected->platform->name, error);
    if (!pasts)
        return NULL;
    g_ptr_array_add(kept, pasts);
    for (guint i = 0; i < pasts->len; i++) {
        Line line = {selected, case_name, &g_array_index(pasts, TaskPast, i)};
        for (const char *mark = line.past->marks; *mark; mark++) {
            line.flaky += *mark == HISTORY_FLAKY || *mark == HISTORY_RACE;
            line.failed += *mark == HISTORY_FAIL || *mark == HISTORY_PINNED;
        }
        g_array_append_val(lines, line);
    }
    return pasts;
}

static int flakiest_first(const void *a, const void *b)
{
    const Line *x = a, *y = b;
    return x->flaky != y->flaky ? y->flaky - x->flaky : y->failed - x->failed;
}

static bool is_case_of(const Line *line, const Line *task)
{
    return line->selected == task->selected && g_str_equal(line->past->model, task->past->model);
}

static json_t *line_to_json(const Line *line)
{
    const TaskPast *past = line->past;
    json_t *runs = json_array();
    for (const char *mark = past->marks; *mark; mark++)
        json_array_append_new(runs, json_string(mark_name((HistoryMark)*mark)));
    return json_pack("{so ss so so si si sb sI sf so}", "name",
                     json_text(line->case_name ? line->case_name : line->selected->task->name),
                     "platform", line->selected->platform->name, "model",
                     json_text(*past->model ? past->model : NULL), "runs", runs, "flaky",
                     line->flaky, "failed", line->failed, "failing", past->is_failing, "last_run",
                     (json_int_t)past->ran_s, "seconds",
                     (double)past->microseconds / G_USEC_PER_SEC, "last_failure",
                     past->troubled_s ? json_pack("{sI so}", "time", (json_int_t)past->troubled_s,
                                                  "message", json_text(past->trouble))
                                      : json_null());
}

/* The position after the last day of the device whose first day is at `first`. */
static guint end_of_device(const GArray *days, guint first)
{
    guint end = first;
    while (end < days->len && g_str_equal(g_array_index(days, DeviceDay, end).uuid,
                                          g_array_index(days, DeviceDay, first).uuid))
        end++;
    return end;
}

static json_t *device_to_json(const DeviceDay *days, guint count)
{
    json_t *list = json_array();
    for (const DeviceDay *day = days; day < days + count; day++)
        json_array_append_new(
            list, json_pack("{sI sI sI sI so}", "day", (json_int_t)day->day_s, "attempts",
                            (json_int_t)day->attempts, "failed", (json_int_t)day->failed, "excused",
                            (json_int_t)day->excused, "quarantine", json_text(day->quarantine)));
    return json_pack("{so so so so}", "platform", json_text(days->platform), "uuid",
                     json_text(days->uuid), "model", json_text(days->model), "days", list);
}

static bool write_json(const char *path, const GArray *lines, const GArray *case_lines,
                       const GArray *days, GError **error)
{
    json_t *tasks = json_array(), *devices = json_array();
    for (guint i = 0; i < lines->len; i++) {
        const Line *line = &g_array_index(lines, Line, i);
        json_t *task = line_to_json(line), *cases = json_array();
        for (guint k = 0; k < case_lines->len; k++)
            if (is_case_of(&g_array_index(case_lines, Line, k), line))
                json_array_append_new(cases, line_to_json(&g_array_index(case_lines, Line, k)));
        json_object_set_new(task, "cases", cases);
        json_array_append_new(tasks, task);
    }
    for (guint first = 0, end; (end = end_of_device(days, first)) > first; first = end)
        json_array_append_new(devices,
                              device_to_json(&g_array_index(days, DeviceDay, first), end - first));
    g_autoptr(json_t) all =
        json_pack("{si so so}", "schema", 1, "tasks", tasks, "devices", devices);
    g_autoptr(GString) text = json_line(all);
    return command_write(path, text, error);
}

static void add_task_row(Table *table, const Line *line)
{
    const TaskPast *past = line->past;
    int runs = (int)strlen(past->marks);
    g_autofree char *time = quarantine_format_time(past->troubled_s);
    if (line->case_name)
        table_add(table, STYLE_PLAIN, "  [%s]", line->case_name);
    else
        table_add(table, STYLE_PLAIN, "%s", line->selected->task->name);
    table_add(table, STYLE_PLAIN, "%s", line->selected->platform->name);
    table_add(table, STYLE_PLAIN, "%s", *past->model ? past->model : "-");
    table_add(table, STYLE_PLAIN, "%d", runs);
    table_add(table, line->flaky ? STYLE_DOUBTFUL : STYLE_PLAIN, "%d", line->flaky);
    table_add(table, past->is_failing ? STYLE_BAD : STYLE_PLAIN, "%d", line->failed);
    table_add(table, STYLE_PLAIN, "%s", past->marks + MAX(0, runs - SHOWN_RUNS));
    table_add(table, STYLE_PLAIN, "%s: %s", time, past->trouble ? past->trouble : "");
}

static void say(Terminal *terminal, const char *text)
{
    terminal_add(terminal, STYLE_PLAIN, "%s", text);
    terminal_end_line(terminal);
}

/* The lines are sorted, so those with any trouble come first. */
static void print_tasks(const GArray *lines, const GArray *case_lines, Terminal *terminal)
{
    guint troubled = 0;
    while (troubled < lines->len &&
           flakiest_first(&g_array_index(lines, Line, troubled), &(Line){0}))
        troubled++;
    if (troubled) {
        Table *table = table_new((const char *[]){"TASK", "PLATFORM", "MODEL", ">RUNS", ">FLAKY",
                                                  ">FAILED", "RECENT", "LAST FAILURE", NULL});
        for (guint i = 0; i < troubled; i++) {
            add_task_row(table, &g_array_index(lines, Line, i));
            for (guint k = 0; k < case_lines->len; k++)
                if (is_case_of(&g_array_index(case_lines, Line, k), &g_array_index(lines, Line, i)))
                    add_task_row(table, &g_array_index(case_lines, Line, k));
        }
        table_print(table, terminal);
        say(terminal, "Oldest first: . pass, f flaky, R race, F fail, P pinned, s skip");
    }
    g_autofree char *total =
        g_strdup_printf("%u of %u tasks have not failed in their last %d runs.",
                        lines->len - troubled, lines->len, HISTORY_RUNS);
    say(terminal, lines->len ? total : "None of these tasks has run here.");
}

static void add_device_row(Table *table, const DeviceDay *days, guint count)
{
    DeviceDay sum = {0};
    g_autoptr(GString) recent = g_string_new(NULL);
    for (const DeviceDay *day = days; day < days + count; day++) {
        sum.attempts += day->attempts;
        sum.failed += day->failed;
        sum.excused += day->excused;
        sum.day_s = day->quarantine ? day->day_s : sum.day_s;
        sum.quarantine = day->quarantine ? day->quarantine : sum.quarantine;
        g_string_append_c(recent, day->quarantine ? 'Q' : day->excused ? 'e' : '.');
    }
    g_autofree char *time = quarantine_format_time(sum.day_s);
    table_add(table, STYLE_PLAIN, "%s", days->uuid);
    table_add(table, STYLE_PLAIN, "%s", days->model);
    table_add(table, STYLE_PLAIN, "%" G_GINT64_FORMAT, sum.attempts);
    table_add(table, STYLE_PLAIN, "%" G_GINT64_FORMAT, sum.failed);
    table_add(table, sum.excused ? STYLE_DOUBTFUL : STYLE_PLAIN, "%" G_GINT64_FORMAT, sum.excused);
    table_add(table, STYLE_PLAIN, "%s", recent->str + MAX(0, (int)count - SHOWN_DAYS));
    if (sum.quarantine)
        table_add(table, STYLE_BAD, "%.10s: %s", time, sum.quarantine);
    else
        table_add(table, STYLE_PLAIN, "-");
}

static void print_devices(const GArray *days, Terminal *terminal)
{
    if (!days->len)
        return;
    Table *table = table_new((const char *[]){"DEVICE", "MODEL", ">ATTEMPTS", ">FAILED", ">EXCUSED",
                                              "DAYS", "LAST QUARANTINED", NULL});
    for (guint first = 0, end; (end = end_of_device(days, first)) > first; first = end)
        add_device_row(table, &g_array_index(days, DeviceDay, first), end - first);
    terminal_end_line(terminal);
    table_print(table, terminal);
    say(terminal, "Days in use, oldest first: . well, e attempts excused, Q quarantined");
}

static GArray *find_days(History *history, unsigned platforms, GError **error)
{
    GArray *days = history_devices(history, error);
    for (guint i = days ? days->len : 0; i-- > 0;) {
        int index = text_index(platform_names(), g_array_index(days, DeviceDay, i).platform);
        if (index < 0 || !(platforms >> index & 1))
            g_array_remove_index(days, i);
    }
    return days;
}

static bool show(const Options *options, const Workload *workload, GError **error)
{
    const Settings *settings = &options->settings;
    g_autoptr(History) history = failed_open_history(settings, workload->project->root, error);
    if (!history || !history_begin_reading(history, error))
        return false;
    g_autoptr(GPtrArray) recalled = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(Line));
    g_autoptr(GArray) case_lines = g_array_new(FALSE, FALSE, sizeof(Line));
    for (guint i = 0; i < workload->selected_tasks->len; i++) {
        const SelectedTask *selected = workload->selected_tasks->pdata[i];
        const GArray *pasts = add_lines(history, lines, recalled, selected, NULL, error);
        for (char **name = pasts && history_has_trouble(pasts) ? selected->task->cases : NULL;
             pasts && name && *name; name++)
            pasts = add_lines(history, case_lines, recalled, selected, *name, error);
        if (!pasts)
            return false;
    }
    g_array_sort(case_lines, flakiest_first);
    g_array_sort(lines, flakiest_first);
    g_autoptr(GArray) days = find_days(history, settings->selection.platforms, error);
    /* The transaction ends before any output, so that a pager cannot keep other runs waiting. */
    if (!days || !history_commit(history, error) ||
        (options->json && !write_json(options->json, lines, case_lines, days, error)))
        return false;
    if (g_strcmp0(options->json, "-") != 0) {
        g_auto(Terminal) terminal = {0};
        terminal_init(&terminal, stdout);
        print_tasks(lines, case_lines, &terminal);
        print_devices(days, &terminal);
    }
    return true;
}

static int history_main(Options *options, GError **error)
{
    Selection *selection = &options->settings.selection;
    if (!selection->platforms)
        selection->platforms = (1U << PLATFORM_COUNT) - 1;
    g_auto(Workload) workload = {0};
    return workload_load(&workload, &options->settings, error) && show(options, &workload, error)
               ? 0
               : EXIT_USAGE;
}

const Command COMMAND_HISTORY = {
    .name = "history",
    .arguments = "[PATH...]",
    .summary = "Show which tasks and devices have been flaky or have failed",
    .examples = "  cordon history                 this project's tasks, and the host's devices\n"
                "  cordon history -p cuda -k 'gemm*' --json -\n",
    .groups = OPTIONS_PLATFORM | OPTIONS_SELECT | OPTIONS_REPORT | OPTIONS_PLACES,
    .main = history_main,
};
