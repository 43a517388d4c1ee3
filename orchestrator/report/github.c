/* GitHub Actions: annotations, which are commands in the step's output, and the step's summary. */
#include "base/files.h"
#include "orchestrator/report/words.h"

#include <stdlib.h>

enum {
    MOST_ANNOTATIONS = 10, /* GitHub keeps this many errors, and as many warnings, for a step */
    MOST_MESSAGE_LETTERS = 4000,
    /* GitHub drops a summary of over 1 MiB, and a step may run cordon several times. */
    ROOMY_SUMMARY_BYTES = 128 * 1024,
};

static const Verdict WORST_FIRST[] = {VERDICT_FAIL, VERDICT_PINNED, VERDICT_FLAKY, VERDICT_SKIP};

/* Returns the tests to annotate, worst first. Those that were not run are left to the remarks,
 * which give each reason once. */
static GPtrArray *find_troubled(const Record *record, const GPtrArray *tests)
{
    GPtrArray *tasks = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(WORST_FIRST); i++)
        for (guint k = 0; k < tests->len; k++)
            if (((const TaskRecord *)tests->pdata[k])->verdict == WORST_FIRST[i] &&
                (WORST_FIRST[i] != VERDICT_SKIP || record_fails_on(record, tests->pdata[k])))
                g_ptr_array_add(tasks, tests->pdata[k]);
    return tasks;
}

static char *shorten(const char *text)
{
    g_autofree char *printable = terminal_printable(text);
    if (g_utf8_strlen(printable, -1) <= MOST_MESSAGE_LETTERS)
        return g_steal_pointer(&printable);
    /* The cause comes first, and the command that reproduces it last. */
    g_autofree char *head = g_utf8_substring(printable, 0, MOST_MESSAGE_LETTERS / 2);
    const char *tail =
        g_utf8_offset_to_pointer(printable + strlen(printable), -MOST_MESSAGE_LETTERS / 2);
    return g_strconcat(head, "\n...\n", tail, NULL);
}

/* Messages name files from the project's root, which is the run's working directory or lies above
 * it. GitHub wants them from the workspace. */
static char *find_in_workspace(const Record *record, const char *workspace, const char *file)
{
    g_autofree char *top = workspace ? realpath(workspace, NULL) : NULL;
    g_autofree char *start =
        record->working_directory ? realpath(record->working_directory, NULL) : NULL;
    if (!top)
        return NULL;
    for (g_autofree char *directory = g_strdup(start && files_below(top, start) ? start : top);;
         *strrchr(directory, '/') = '\0') {
        g_autofree char *path = g_canonicalize_filename(file, directory);
        if (files_below(top, path) && g_file_test(path, G_FILE_TEST_IS_REGULAR))
            return g_strdup(files_below(top, path));
        if (strrchr(directory, '/') < directory + MAX(strlen(top), 1))
            return NULL;
    }
}

/* The first FILE:LINE of the message that is in the workspace, or else the task's manifest. A name
 * may have spaces, so each word before the colon is tried as its beginning. */
static char *locate(const Record *record, const char *workspace, const TaskRecord *task, int *line)
{
    g_autofree char *message = g_strndup(task->message ? task->message : "", PATH_MAX);
    for (char *start = message, *colon; (colon = strchr(start, ':')); start = colon + 1) {
        *colon = '\0';
        *line = (int)g_ascii_strtoll(colon + 1, NULL, 10);
        for (char *word = start; g_ascii_isdigit(colon[1]) && *word; word += strcspn(word, " (")) {
            word += strspn(word, " (");
            char *file = find_in_workspace(record, workspace, word);
            if (file)
                return file;
        }
    }
    *line = 1;
    /* A case's name ends in [CASE]. */
    size_t length = strlen(task->name) - (task->case_name ? strlen(task->case_name) + 2 : 0);
    g_autofree char *manifest = g_strdup_printf("%.*s/task.yaml", (int)length, task->name);
    return find_in_workspace(record, workspace, manifest);
}

static void add_escaped(Terminal *terminal, const char *text, const char *reserved)
{
    g_autofree char *shortened = shorten(text);
    g_autoptr(GString) escaped = g_string_new(NULL);
    for (const char *at = shortened; *at; at++)
        if (strchr(reserved, *at))
            g_string_append_printf(escaped, "%%%02X", *at);
        else
            g_string_append_c(escaped, *at);
    terminal_add(terminal, STYLE_PLAIN, "%s", escaped->str);
}

static void annotate(Terminal *terminal, bool is_error, const char *file, int line,
                     const char *title, const char *message)
{
    static const char IN_MESSAGE[] = "%\n", IN_PROPERTY[] = "%\n:,";
    g_string_append(terminal->text, is_error ? "::error " : "::warning ");
    if (file) {
        g_string_append(terminal->text, "file=");
        add_escaped(terminal, file, IN_PROPERTY);
        g_string_append_printf(terminal->text, ",line=%d,", line);
    }
    g_string_append(terminal->text, "title=");
    add_escaped(terminal, title, IN_PROPERTY);
    g_string_append(terminal->text, "::");
    add_escaped(terminal, message, IN_MESSAGE);
    terminal_end_line(terminal);
}

static bool has_lost_a_device(const Record *record)
{
    for (guint i = 0; i < record->devices->len; i++)
        if (((const DeviceRecord *)record->devices->pdata[i])->reason)
            return true;
    return false;
}

/* Adds one annotation, with no file, for problems that are not any task's fault. */
static void annotate_run(const Record *record, Terminal *terminal, guint counts[2])
{
    const char *shortfall = words_shortfall(record);
    g_autofree char *remarks = words_printed(record, report_remarks);
    bool is_error = shortfall || record->counts[VERDICT_NOT_RUN];
    if (!is_error && !has_lost_a_device(record))
        return;
    g_autofree char *message = shortfall ? g_strconcat(shortfall, "\n", remarks, NULL) : NULL;
    annotate(terminal, is_error, NULL, 0, is_error ? "Not every task was run" : "A device was lost",
             message ? message : remarks);
    counts[is_error]++;
}

void report_annotations(const Record *record, const char *workspace, Terminal *terminal)
{
    guint counts[2] = {0}, left_out = 0; /* warnings, errors */
    annotate_run(record, terminal, counts);
    g_autoptr(GPtrArray) tests = tests_of_record(record);
    g_autoptr(GPtrArray) tasks = find_troubled(record, tests);
    for (guint i = 0; i < tasks->len; i++) {
        const TaskRecord *task = tasks->pdata[i];
        bool is_error = record_fails_on(record, task);
        if (counts[is_error]++ >= MOST_ANNOTATIONS) {
            left_out++;
            continue;
        }
        int line;
        g_autofree char *file = locate(record, workspace, task, &line);
        g_autofree char *title = g_strdup_printf("%s on %s: %s", task->name, task->platform,
                                                 verdict_name(task->verdict));
        g_autofree char *account = words_account(task);
        annotate(terminal, is_error, file, line, title, account);
    }
    if (left_out)
        g_string_append_printf(
            terminal->text, "::notice title=cordon::%u more did not pass; the log has them all\n",
            left_out);
}

/* Markdown is not read inside a block of HTML, which only a blank line can end. */
static void add_text(GString *summary, const char *element, const char *text)
{
    g_autofree char *shortened = shorten(text);
    g_autoptr(GString) markup = g_string_new(NULL);
    words_add_markup(markup, shortened);
    g_string_replace(markup, "\n", "&#10;", 0);
    g_string_append_printf(summary, "<%s>%s</%s>", element, markup->str, element);
}

GString *report_step_summary(const Record *record)
{
    g_autofree char *totals = words_printed(record, report_totals);
    const char *shortfall = words_shortfall(record);
    g_autofree char *remarks = words_printed(record, report_remarks);
    GString *summary = g_string_new(NULL);
    g_string_printf(summary, "\n### cordon: %s%s%s\n\n", totals, shortfall ? "; " : "",
                    shortfall ? shortfall : "");
    if (*remarks) {
        add_text(summary, "pre", remarks);
        g_string_append(summary, "\n\n");
    }
    g_autoptr(GPtrArray) tests = tests_of_record(record);
    g_autoptr(GPtrArray) tasks = find_troubled(record, tests);
    guint shown = 0;
    for (; shown < tasks->len && summary->len < ROOMY_SUMMARY_BYTES; shown++) {
        const TaskRecord *task = tasks->pdata[shown];
        g_autofree char *account = words_account(task);
        g_string_append_printf(summary, "<details%s><summary><b>%s</b> ",
                               shown < MOST_ANNOTATIONS ? " open" : "",
                               verdict_name(task->verdict));
        add_text(summary, "code", task->name);
        g_string_append(summary, " on ");
        add_text(summary, "code", task->platform);
        g_string_append(summary, "</summary>");
        add_text(summary, "pre", account);
        g_string_append(summary, "</details>\n");
    }
    if (shown < tasks->len)
        g_string_append_printf(summary, "\n%u more did not pass; the log has them all.\n",
                               tasks->len - shown);
    return g_string_append_c(summary, '\n');
}
