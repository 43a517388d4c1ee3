/* The summary that a run prints at its end. This file puts its parts in order, and makes its table
 * of tasks. */
#include "orchestrator/report/report.h"

/* The reason for a skip, or the outcome of the first failure; or NULL. */
static const char *find_why(const TaskRecord *task)
{
    for (guint i = 0; verdict_has_failure(task->verdict) && i < task->attempts->len; i++) {
        const AttemptRecord *attempt = task->attempts->pdata[i];
        Outcome outcome = attempt->result.outcome;
        if (!attempt->rerun && !attempt->excuse && outcome != OUTCOME_PASS &&
            outcome != OUTCOME_SKIP && outcome != OUTCOME_INTERRUPTED)
            return outcome_name(outcome);
    }
    return task->verdict == VERDICT_SKIP ? task->message : NULL;
}

static void add_result(Table *table, const TaskRecord *task)
{
    const char *why = find_why(task);
    g_autofree char *verdict = g_ascii_strup(verdict_name(task->verdict), -1);
    g_autofree char *pinned = report_pinned(task);
    table_add(table, terminal_verdict_style(task->verdict), "%s%s%s%s%s%s", verdict,
              why ? " (" : "", why ? why : "", why ? ")" : "", pinned ? " " : "",
              pinned ? pinned : "");
}

/* Adds a row for each case that did not pass. If all the cases share one verdict that is not a
 * failure, the task's own row is enough. */
static void add_case_rows(Table *table, const TaskRecord *task)
{
    enum { MOST_ROWS = 10, EMPTY_COLUMNS = 4 };
    if (!task->cases || task->cases->len < 2 ||
        g_array_index(task->cases, CaseRecord, 0).verdict == VERDICT_NONE)
        return;
    g_autoptr(GPtrArray) tests = tests_of_task(task);
    guint rows = 0, left = 0;
    for (guint i = 0; i < tests->len; i++)
        left += ((const TaskRecord *)tests->pdata[i])->verdict != VERDICT_PASS;
    for (guint i = 0; task->verdict != VERDICT_SKIP && i < tests->len && rows <= MOST_ROWS; i++) {
        const TaskRecord *test = tests->pdata[i];
        if (test->verdict == VERDICT_PASS)
            continue;
        bool is_rest = rows++ == MOST_ROWS && left > 1;
        if (is_rest)
            table_add(table, STYLE_PLAIN, "  and %u more", left);
        else
            table_add(table, STYLE_PLAIN, "  [%s]", test->case_name);
        for (int column = 0; column < EMPTY_COLUMNS + is_rest; column++)
            table_add(table, STYLE_PLAIN, "%s", "");
        if (!is_rest)
            add_result(table, test);
        left--;
    }
}

static void add_row(Table *table, const TaskRecord *task)
{
    const AttemptRecord *last = NULL;
    double seconds = 0;
    guint attempts = record_count_attempts(task, &last, &seconds);
    g_autofree char *time = terminal_seconds(seconds);
    table_add(table, STYLE_PLAIN, "%s", task->name);
    table_add(table, STYLE_PLAIN, "%s", task->platform);
    table_add(table, STYLE_PLAIN, "%s", last && last->device ? last->device : "-");
    table_add(table, STYLE_PLAIN, attempts ? "%u" : "-", attempts);
    table_add(table, STYLE_PLAIN, "%s", time);
    add_result(table, task);
    add_case_rows(table, task);
}

static bool is_routine(const TaskRecord *task)
{
    return task->verdict == VERDICT_PASS || (task->verdict == VERDICT_SKIP && task->attempts->len);
}

/* Adds one row for the tests of a file that passed or skipped, and then a row for each of the
 * others. Returns the position of the first task after the file. */
static guint add_batch_rows(Table *table, const GPtrArray *tasks, guint first)
{
    const TaskRecord *head = tasks->pdata[first];
    guint end = first, passed = 0, skipped = 0;
    double seconds = 0;
    const char *platform = head->platform;
    for (; end < tasks->len && ((const TaskRecord *)tasks->pdata[end])->batch == head->batch;
         end++) {
        if (((const TaskRecord *)tasks->pdata[end])->platform != head->platform)
            platform = "several";
        const TaskRecord *task = tasks->pdata[end];
        double own = 0;
        if (is_routine(task))
            record_count_attempts(task, &(const AttemptRecord *){NULL}, &own);
        seconds += own;
        passed += task->verdict == VERDICT_PASS;
        skipped += is_routine(task) && task->verdict == VERDICT_SKIP;
    }
    if (passed + skipped) {
        g_autofree char *time = terminal_seconds(seconds);
        const char *const cells[] = {head->batch, platform, "-", "-", time};
        for (size_t i = 0; i < G_N_ELEMENTS(cells); i++)
            table_add(table, STYLE_PLAIN, "%s", cells[i]);
        table_add(table, terminal_verdict_style(passed ? VERDICT_PASS : VERDICT_SKIP),
                  "%u passed, %u skipped", passed, skipped);
    }
    for (guint i = first; i < end; i++)
        if (!is_routine(tasks->pdata[i]))
            add_row(table, tasks->pdata[i]);
    return end;
}

void report_summary(const Record *record, Terminal *terminal)
{
    static const char *const HEADINGS[] = {"TASK",  "PLATFORM", "DEVICE", ">ATTEMPT",
                                           ">TIME", "RESULT",   NULL};
    report_failures(record, terminal);
    if (record->tasks->len) {
        Table *table = table_new(HEADINGS);
        for (guint i = 0; i < record->tasks->len;)
            if (((const TaskRecord *)record->tasks->pdata[i])->batch)
                i = add_batch_rows(table, record->tasks, i);
            else
                add_row(table, record->tasks->pdata[i++]);
        table_print(table, terminal);
        terminal_end_line(terminal);
    }
    report_scores(record, terminal);
    report_remarks(record, terminal);
    if (record->directory && record_exit_code(record) != EXIT_NOTHING_FAILED &&
        record->tasks->len) {
        terminal_add(terminal, STYLE_PLAIN, "Journal and logs: ");
        terminal_add_path(terminal, record->directory);
        terminal_end_line(terminal);
    }
    report_totals(record, terminal);
}
