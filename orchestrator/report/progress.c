/* Shows a run's progress on standard error, from the journal's events as they are written. */
#include "base/clock.h"
#include "orchestrator/report/words.h"

enum { REDRAW_MS = 100 };

struct Progress {
    const Record *record;
    Terminal terminal;
    int64_t started_ms;
    guint timer;
    GPtrArray *running; /* AttemptRecord */
    bool shows_status, has_printed;
};

static void erase_status(Progress *progress)
{
    if (progress->shows_status)
        g_string_append(progress->terminal.text, "\r\033[K");
    progress->shows_status = false;
}

static gboolean draw_status(void *data)
{
    Progress *progress = data;
    const Record *record = progress->record;
    g_autoptr(GString) status = g_string_new(NULL);
    g_string_printf(status, "[%u/%u] %.1f s", record->tasks->len - record->counts[VERDICT_NONE],
                    record->tasks->len, (double)(clock_now_ms() - progress->started_ms) / 1000);
    if (record->counts[VERDICT_FAIL])
        g_string_append_printf(status, ", %u failed", record->counts[VERDICT_FAIL]);
    for (guint i = 0; i < progress->running->len; i++) {
        const AttemptRecord *attempt = progress->running->pdata[i];
        const TaskRecord *task = record->tasks->pdata[attempt->task];
        g_string_append_printf(status, "%s%s", i ? ", " : ": ", task->name);
    }
    erase_status(progress);
    /* With wrapping off, a long line is cut at the terminal's edge and can be erased again. */
    g_string_append(progress->terminal.text, "\033[?7l");
    terminal_add(&progress->terminal, STYLE_DIM, "%.500s", status->str);
    g_string_append(progress->terminal.text, "\033[?7h");
    progress->shows_status = true;
    terminal_flush(&progress->terminal);
    return G_SOURCE_CONTINUE;
}

Progress *progress_new(const Record *record, FILE *stream)
{
    Progress *progress = g_new(Progress, 1);
    *progress =
        (Progress){.record = record, .started_ms = clock_now_ms(), .running = g_ptr_array_new()};
    terminal_init(&progress->terminal, stream);
    if (progress->terminal.is_live)
        progress->timer = g_timeout_add(REDRAW_MS, draw_status, progress);
    return progress;
}

static void print_line(Progress *progress, Style style, const char *word, const char *rest)
{
    erase_status(progress);
    terminal_add(&progress->terminal, style, "%-12s", word);
    terminal_add_line(&progress->terminal, STYLE_PLAIN, " %s", rest);
    terminal_flush(&progress->terminal);
    progress->has_printed = true;
}

static void on_attempt_end(Progress *progress, AttemptRecord *attempt)
{
    g_ptr_array_remove(progress->running, attempt);
    Outcome outcome = attempt->result.outcome;
    bool is_routine = outcome == OUTCOME_PASS || outcome == OUTCOME_SKIP;
    const TaskRecord *task = progress->record->tasks->pdata[attempt->task];
    /* A suite may have many thousands of quick tests. The slow ones show that the run is alive. */
    bool is_quick = task->batch && attempt->seconds < 1;
    if (is_routine && (progress->terminal.is_live || attempt->is_cross_check || is_quick))
        return;
    g_autofree char *time = terminal_seconds(attempt->seconds);
    g_autofree char *why = attempt_is_own(attempt) ? NULL : words_purpose(attempt);
    g_autofree char *rest = g_strdup_printf(
        "%s on %s%s%s%s%s%s%s%s", task->name, task->platform, attempt->device ? " device " : "",
        attempt->device ? attempt->device : "", attempt->seconds > 0 ? ", " : "",
        attempt->seconds > 0 ? time : "", why ? " (" : "", why ? why : "", why ? ")" : "");
    print_line(progress, is_routine ? STYLE_GOOD : STYLE_BAD, outcome_name(outcome), rest);
}

void progress_on_event(const json_t *event, void *data)
{
    Progress *progress = data;
    const GPtrArray *attempts = progress->record->attempts;
    const char *kind = json_get_text(event, "event");
    if (g_str_equal(kind, "start")) {
        g_ptr_array_add(progress->running, attempts->pdata[attempts->len - 1]);
    } else if (g_str_equal(kind, "end")) {
        on_attempt_end(progress, attempts->pdata[json_get_int(event, "attempt")]);
    } else if (g_str_equal(kind, "device") && json_get_bool(event, "quarantined")) {
        g_autofree char *rest = g_strdup_printf("%s device %s", json_get_text(event, "platform"),
                                                json_get_text(event, "id"));
        print_line(progress, STYLE_BAD, "quarantined", rest);
    } else if (g_str_equal(kind, "note")) {
        print_line(progress, STYLE_DOUBTFUL, "note", json_get_text(event, "text"));
    }
}

void progress_free(Progress *progress)
{
    g_clear_handle_id(&progress->timer, g_source_remove);
    erase_status(progress);
    if (progress->has_printed)
        terminal_end_line(&progress->terminal);
    terminal_clear(&progress->terminal);
    g_ptr_array_unref(progress->running);
    g_free(progress);
}
