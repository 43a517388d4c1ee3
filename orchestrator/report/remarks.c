/* The last part of the summary, about the run as a whole: tasks that were not run, devices, cases,
 * notes and the totals. The JUnit, HTML and GitHub reports quote it too. */
#include "orchestrator/report/report.h"

/* Prints each reason for `not_run` once, with the number of tasks that it stopped. */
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
        terminal_add_line(terminal, STYLE_PLAIN, "%s", (const char *)reasons->pdata[i]);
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
        terminal_add_line(terminal, STYLE_PLAIN, " %s device %s (%s): %s", device->platform,
                          device->id, device->uuid, device->reason);
    }
    if (record->devices->len && !any_real) {
        terminal_add_line(terminal, STYLE_PLAIN,
                          "No GPU was used: these results are from simulators.");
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
        terminal_add_line(terminal, STYLE_PLAIN, ".");
    }
    if (unselected) {
        terminal_add_line(terminal, STYLE_PLAIN, "%u %s not selected; --all runs every case.",
                          unselected, unselected == 1 ? "case was" : "cases were");
    }
    if (unsimulated) {
        terminal_add_line(terminal, record->is_strict ? STYLE_BAD : STYLE_DOUBTFUL,
                          "%u case%s could not be run by a simulator%s.", unsimulated,
                          unsimulated == 1 ? "" : "s",
                          record->is_strict ? ", which fails the run under --strict" : "");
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
        terminal_add_line(terminal, STYLE_PLAIN, "%s", (const char *)record->notes->pdata[i]);
    }
}

void report_totals(const Record *record, Terminal *terminal)
{
    print_counts(record->counts, terminal);
    terminal_add_line(terminal, STYLE_PLAIN, " in %.2f s", record->seconds);
}
