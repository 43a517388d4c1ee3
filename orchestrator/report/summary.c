#include "base/files.h"
#include "orchestrator/report/report.h"

#include <stdlib.h>

static void print_path(Terminal *terminal, const char *path)
{
    g_autofree char *here = realpath(".", NULL);
    const char *relative = here ? files_below(here, path) : NULL;
    terminal_add(terminal, STYLE_PLAIN, "%s", relative ? relative : path);
}

static void print_attempt(const Record *record, const AttemptRecord *attempt, guint number,
                          Terminal *terminal)
{
    terminal_add(terminal, STYLE_PLAIN, "  attempt %u%s%s: %s", number,
                 attempt->device ? " on device " : "", attempt->device ? attempt->device : "",
                 outcome_name(attempt->result.outcome));
    if (attempt->excuse)
        terminal_add(terminal, STYLE_PLAIN, ", not charged: %s", attempt->excuse);
    g_autofree char *log = record_log_path(record, attempt);
    if (log) {
        terminal_add(terminal, STYLE_PLAIN, ", log ");
        print_path(terminal, log);
    }
    terminal_end_line(terminal);
}

/* `--repeat` makes thousands, so the passes and the others each have a limit. */
static void print_attempts(const Record *record, const TaskRecord *task, Terminal *terminal)
{
    enum { MOST_PASSES = 4, MOST_OTHERS = 16 };
    guint passes = 0, others = 0, left_out = 0;
    for (guint i = 0; i < task->attempts->len; i++) {
        const AttemptRecord *attempt = task->attempts->pdata[i];
        if (!attempt_is_own(attempt) || !(attempt->device || attempt->log))
            continue;
        if (attempt->result.outcome == OUTCOME_PASS ? ++passes <= MOST_PASSES
                                                    : ++others <= MOST_OTHERS)
            print_attempt(record, attempt, passes + others, terminal);
        else
            left_out++;
    }
    if (left_out) {
        terminal_add(terminal, STYLE_PLAIN, "  and %u more, which --json lists", left_out);
        terminal_end_line(terminal);
    }
}

static void print_failure(const Record *record, const TaskRecord *task, Terminal *terminal)
{
    g_autofree char *verdict = g_ascii_strup(verdict_name(task->verdict), -1);
    terminal_add(terminal, terminal_verdict_style(task->verdict), "%s", verdict);
    terminal_add(terminal, STYLE_BOLD, " %s on %s", task->name, task->platform);
    terminal_end_line(terminal);
    terminal_add(terminal, STYLE_PLAIN, "  %s", task->message ? task->message : "");
    terminal_end_line(terminal);
    terminal_quote(terminal, task->detail);
    print_attempts(record, task, terminal);
    if (task->verdict == VERDICT_FLAKY && task->flaky_fails) {
        terminal_add(
            terminal, STYLE_PLAIN,
            "  This fails the run. To accept it, give the task `retries`, or use --retries.");
        terminal_end_line(terminal);
    }
    if (task->reproduce) {
        terminal_add(terminal, STYLE_PLAIN, "  reproduce: %s", task->reproduce);
        terminal_end_line(terminal);
    }
    terminal_end_line(terminal);
}

/* The cases of one task often fail alike, so only the first few are shown in full. */
static void print_failures(const Record *record, const TaskRecord *task, Terminal *terminal)
{
    enum { MOST_CASES = 3 };
    g_autoptr(GPtrArray) tests = tests_of_task(task);
    guint failures = 0;
    for (Verdict verdict = task->verdict; verdict >= VERDICT_FLAKY; verdict--)
        for (guint i = 0; verdict_has_failure(verdict) && i < tests->len; i++)
            if (((const TaskRecord *)tests->pdata[i])->verdict == verdict &&
                failures++ < MOST_CASES)
                print_failure(record, tests->pdata[i], terminal);
    if (failures <= MOST_CASES)
        return;
    terminal_add(terminal, STYLE_PLAIN,
                 "%u more of the cases of %s failed on %s; --json has them all.",
                 failures - MOST_CASES, task->name, task->platform);
    terminal_end_line(terminal);
    terminal_end_line(terminal);
}

/* The reason for a skip, or the outcome of the first failure; or NULL. */
static const char *find_why(const TaskRecord *task)
{
    for (guint i = 0; verdict_has_failure(task->verdict) && i < task->attempts->len; i++) {
        const AttemptRecord *attempt = task->attempts->pdata[i];
        Outcome outcome = attempt->result.outcome;
        if (!attempt->trial && !attempt->excuse && outcome != OUTCOME_PASS &&
            outcome != OUTCOME_INTERRUPTED)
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

/* Cases that pass, or that all share one verdict other than a failure, are folded into their task.
 */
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

/* Each reason once, however many tasks it stopped. */
static void print_reasons_not_run(const Record *record, Terminal *terminal)
{
    g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) reasons = g_ptr_array_new();
    for (guint i = 0; i < record->tasks->len; i++) {
        const TaskRecord *task = record->tasks->pdata[i];
        if (task->verdict != VERDICT_NOT_RUN || !task->message)
            continue;
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, task->message)) + 1;
        if (g_hash_table_insert(counts, task->message, GUINT_TO_POINTER(count)))
            g_ptr_array_add(reasons, task->message);
    }
    for (guint i = 0; i < reasons->len; i++) {
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, reasons->pdata[i]));
        terminal_add(terminal, STYLE_DOUBTFUL, "%u task%s not run: ", count, count == 1 ? "" : "s");
        terminal_add(terminal, STYLE_PLAIN, "%s", (const char *)reasons->pdata[i]);
        terminal_end_line(terminal);
    }
}

static void print_devices(const Record *record, Terminal *terminal)
{
    bool any_real = false;
    for (guint i = 0; i < record->devices->len; i++) {
        const DeviceRecord *device = record->devices->pdata[i];
        any_real |= !device->is_simulated;
        /* When the host is at fault, the reason is already among those of the tasks. */
        if (!device->reason || (!device->is_quarantined && record->counts[VERDICT_NOT_RUN]))
            continue;
        terminal_add(terminal, STYLE_BAD, "%s",
                     device->is_quarantined ? "QUARANTINED" : "UNUSABLE");
        terminal_add(terminal, STYLE_PLAIN, " %s device %s (%s): %s", device->platform, device->id,
                     device->uuid, device->reason);
        terminal_end_line(terminal);
    }
    if (record->devices->len && !any_real) {
        terminal_add(terminal, STYLE_PLAIN, "No GPU was used: these results are from simulators.");
        terminal_end_line(terminal);
    }
}

static void print_counts(const guint *counts, Terminal *terminal)
{
    static const struct {
        Verdict verdict;
        const char *word;
    } TOTALS[] = {{VERDICT_PASS, "passed"},  {VERDICT_FAIL, "failed"},
                  {VERDICT_FLAKY, "flaky"},  {VERDICT_PINNED, "pinned"},
                  {VERDICT_SKIP, "skipped"}, {VERDICT_NOT_RUN, "not run"}};
    for (size_t i = 0; i < G_N_ELEMENTS(TOTALS); i++) {
        guint count = counts[TOTALS[i].verdict];
        if (!count && i > 1)
            continue;
        terminal_add(terminal, STYLE_PLAIN, "%s", i ? ", " : "");
        terminal_add(terminal, count ? terminal_verdict_style(TOTALS[i].verdict) : STYLE_PLAIN,
                     "%u %s", count, TOTALS[i].word);
    }
}

/* The totals count tasks, so this says what became of their cases, and which were left out. */
static void print_cases(const Record *record, Terminal *terminal)
{
    guint counts[VERDICT_COUNT] = {0}, unselected = 0, unsimulated = 0;
    bool has_several = false;
    for (guint i = 0; i < record->tasks->len; i++) {
        const TaskRecord *task = record->tasks->pdata[i];
        g_autoptr(GPtrArray) tests = task->cases ? tests_of_task(task) : NULL;
        for (guint k = 0; tests && k < tests->len; k++) {
            counts[((const TaskRecord *)tests->pdata[k])->verdict]++;
            unsimulated += ((const TaskRecord *)tests->pdata[k])->is_unsimulated;
        }
        has_several |= tests && tests->len > 1;
        unselected += task->unselected_cases;
    }
    if (has_several) {
        terminal_add(terminal, STYLE_PLAIN, "Cases of kernel tasks: ");
        print_counts(counts, terminal);
        terminal_add(terminal, STYLE_PLAIN, ".");
        terminal_end_line(terminal);
    }
    if (unselected) {
        terminal_add(terminal, STYLE_PLAIN, "%u %s not selected; --all runs every case.",
                     unselected, unselected == 1 ? "case was" : "cases were");
        terminal_end_line(terminal);
    }
    if (unsimulated) {
        terminal_add(terminal, record->is_strict ? STYLE_BAD : STYLE_DOUBTFUL,
                     "%u case%s could not be run by a simulator%s.", unsimulated,
                     unsimulated == 1 ? "" : "s",
                     record->is_strict ? ", which fails the run under --strict" : "");
        terminal_end_line(terminal);
    }
}

void report_remarks(const Record *record, Terminal *terminal)
{
    print_reasons_not_run(record, terminal);
    print_devices(record, terminal);
    report_hazards(record, terminal);
    print_cases(record, terminal);
    report_dependencies(record, terminal);
    for (guint i = 0; i < record->notes->len; i++) {
        terminal_add(terminal, STYLE_PLAIN, "%s", (const char *)record->notes->pdata[i]);
        terminal_end_line(terminal);
    }
}

void report_totals(const Record *record, Terminal *terminal)
{
    print_counts(record->counts, terminal);
    terminal_add(terminal, STYLE_PLAIN, " in %.2f s", record->seconds);
    terminal_end_line(terminal);
}

void report_summary(const Record *record, Terminal *terminal)
{
    static const char *const HEADINGS[] = {"TASK",  "PLATFORM", "DEVICE", ">ATTEMPT",
                                           ">TIME", "RESULT",   NULL};
    for (guint i = 0; i < record->tasks->len; i++) {
        const TaskRecord *task = record->tasks->pdata[i];
        if (task->verdict >= VERDICT_FLAKY)
            print_failures(record, task, terminal);
    }
    if (record->tasks->len) {
        Table *table = table_new(HEADINGS);
        for (guint i = 0; i < record->tasks->len; i++)
            add_row(table, record->tasks->pdata[i]);
        table_print(table, terminal);
        terminal_end_line(terminal);
    }
    report_scores(record, terminal);
    report_remarks(record, terminal);
    if (record->directory && record_exit_code(record) != EXIT_NOTHING_FAILED &&
        record->tasks->len) {
        terminal_add(terminal, STYLE_PLAIN, "Journal and logs: ");
        print_path(terminal, record->directory);
        terminal_end_line(terminal);
    }
    report_totals(record, terminal);
}
