/* The first part of the summary: the cause of each failure, its attempts, and how to reproduce it.
 */
#include "orchestrator/report/report.h"

#include <string.h>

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
        terminal_add_path(terminal, log);
    }
    terminal_end_line(terminal);
}

/* `--repeat` can make thousands of attempts, so only some are listed. Passes have a separate limit,
 * so that they do not crowd out the failures. */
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
        terminal_add_line(terminal, STYLE_PLAIN, "  and %u more, which --json lists", left_out);
    }
}

/* `previous` is the case of the same task that has just been printed, or NULL. */
static void print_failure(const Record *record, const TaskRecord *task, const TaskRecord *previous,
                          Terminal *terminal)
{
    g_autofree char *verdict = g_ascii_strup(verdict_name(task->verdict), -1);
    terminal_add(terminal, terminal_verdict_style(task->verdict), "%s", verdict);
    terminal_add_line(terminal, STYLE_BOLD, " %s on %s", task->name, task->platform);
    terminal_add_line(terminal, STYLE_PLAIN, "  %s", task->message ? task->message : "");
    /* Cases that share a build that failed all have the compiler's output. */
    bool is_repeat = previous && task->detail && strchr(task->detail, '\n') &&
                     g_strcmp0(task->detail, previous->detail) == 0;
    terminal_quote(terminal, is_repeat ? "(the same output as above)" : task->detail);
    print_attempts(record, task, terminal);
    if (task->verdict == VERDICT_FLAKY && task->flaky_fails) {
        terminal_add_line(
            terminal, STYLE_PLAIN,
            "  This fails the run. To accept it, give the task `retries`, or use --retries.");
    }
    if (task->reproduce) {
        terminal_add_line(terminal, STYLE_PLAIN, "  reproduce: %s", task->reproduce);
    }
    terminal_end_line(terminal);
}

/* The cases of one task often fail alike, so only the first few are shown in full. */
static void print_failures(const Record *record, const TaskRecord *task, Terminal *terminal)
{
    enum { MOST_CASES = 3 };
    g_autoptr(GPtrArray) tests = tests_of_task(task);
    guint failures = 0;
    const TaskRecord *previous = NULL;
    for (Verdict verdict = task->verdict; verdict >= VERDICT_FLAKY; verdict--) {
        for (guint i = 0; verdict_has_failure(verdict) && i < tests->len; i++) {
            const TaskRecord *test = tests->pdata[i];
            if (test->verdict != verdict || failures++ >= MOST_CASES)
                continue;
            print_failure(record, test, previous, terminal);
            previous = test;
        }
    }
    if (failures <= MOST_CASES)
        return;
    terminal_add_line(terminal, STYLE_PLAIN,
                      "%u more of the cases of %s failed on %s; --json has them all.",
                      failures - MOST_CASES, task->name, task->platform);
    terminal_end_line(terminal);
}

void report_failures(const Record *record, Terminal *terminal)
{
    for (guint i = 0; i < record->tasks->len; i++) {
        const TaskRecord *task = record->tasks->pdata[i];
        if (task->verdict >= VERDICT_FLAKY)
            print_failures(record, task, terminal);
    }
}
