/* `--html` writes page.html with the run embedded as JSON, from which page.js draws only what is in
 * view. So text from tasks is never parsed as markup, and a large run needs few elements. */
#include "orchestrator/report/timeline.h"
#include "orchestrator/report/words.h"

/* The assembler finds the file on the include path. */
#define EMBED(name, file)                                                                          \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"orchestrator/report/" file "\"\n"         \
            ".byte 0\n.popsection");                                                               \
    extern const char name[] __attribute__((visibility("hidden")))

EMBED(PAGE_HTML, "page.html");
EMBED(PAGE_CSS, "page.css");
EMBED(PAGE_JS, "page.js");

/* Once the page is this large, later tasks get only their messages, so that a browser can open
 * it. */
enum { ROOMY_BYTES = 48 * 1024 * 1024 };

typedef struct {
    const Record *record;
    LogShares shares;
    GString *text;
} Page;

static void set_text(json_t *object, const char *key, const char *text)
{
    g_autofree char *printable = terminal_printable(text);
    if (printable && *printable)
        json_object_set_new_nocheck(object, key, json_string_nocheck(printable));
}

static json_t *describe_attempt(const Page *page, const TaskRecord *task,
                                const AttemptRecord *attempt)
{
    const Result *result = &attempt->result;
    bool is_roomy = page->text->len < ROOMY_BYTES;
    json_t *described =
        json_pack("{ss sI sO* sO*}", "outcome", outcome_name(result->outcome), "us",
                  (json_int_t)timeline_microseconds(attempt->seconds), "map",
                  is_roomy ? result->map : NULL, "race", is_roomy ? result->race : NULL);
    g_autofree char *purpose = attempt_is_own(attempt) ? NULL : words_purpose(attempt);
    g_autofree char *log = is_roomy ? words_log(page->record, attempt, page->shares) : NULL;
    set_text(described, "purpose", purpose);
    set_text(described, "device", attempt->device);
    set_text(described, "case", attempt->case_name);
    set_text(described, "message", result->message);
    set_text(described, "detail",
             is_roomy && g_strcmp0(result->detail, task->detail) != 0 ? result->detail : NULL);
    set_text(described, "evidence", attempt->evidence);
    set_text(described, "excuse", attempt->excuse);
    set_text(described, "path", attempt->log);
    set_text(described, "log", log);
    return described;
}

static json_t *describe_cases(const Page *page, const TaskRecord *task)
{
    g_autoptr(GPtrArray) tests = tests_of_task(task);
    json_t *cases = tests->len > 1 ? json_array() : NULL;
    for (guint i = 0; cases && i < tests->len; i++) {
        const TaskRecord *test = tests->pdata[i];
        json_t *described = json_pack("{ss}", "verdict", verdict_name(test->verdict));
        set_text(described, "name", test->case_name);
        set_text(described, "message", test->message);
        set_text(described, "detail", page->text->len < ROOMY_BYTES ? test->detail : NULL);
        set_text(described, "reproduce", test->reproduce);
        json_array_append_new(cases, described);
    }
    return cases;
}

static json_t *describe_task(const Page *page, const TaskRecord *task)
{
    json_t *attempts = json_array();
    for (guint i = 0; i < task->attempts->len; i++)
        json_array_append_new(attempts, describe_attempt(page, task, task->attempts->pdata[i]));
    json_t *described = json_pack("{ss so so*}", "verdict", verdict_name(task->verdict), "attempts",
                                  attempts, "cases", describe_cases(page, task));
    g_autofree char *headline = words_headline(task);
    set_text(described, "name", task->name);
    set_text(described, "platform", task->platform);
    set_text(described, "message", headline);
    set_text(described, "detail", page->text->len < ROOMY_BYTES ? task->detail : NULL);
    set_text(described, "reproduce", task->reproduce);
    return described;
}

/* The bar of an attempt leaves out its message, because the task's entry already has it. */
static json_t *describe_bar(const Bar *bar)
{
    const char *excuse = bar->attempt && bar->attempt->excuse ? "not charged" : NULL;
    return json_pack("[II i ss i s*]", (json_int_t)bar->start_us, (json_int_t)bar->length_us,
                     bar->row, timeline_kind_name(bar->kind), bar->outcome, bar->task,
                     bar->attempt ? excuse : bar->message);
}

static void add_tracks(const Page *page)
{
    g_autoptr(GPtrArray) tracks = timeline_new(page->record);
    for (guint i = 0; i < tracks->len; i++) {
        const Track *track = tracks->pdata[i];
        g_string_append(page->text, i ? ",[" : "[");
        words_add_item(page->text,
                       json_pack("{so si}", "name", json_text(track->name), "rows", track->rows));
        for (guint k = 0; k < track->bars->len; k++)
            words_add_item(page->text, describe_bar(&g_array_index(track->bars, Bar, k)));
        g_string_append_c(page->text, ']');
    }
}

static json_t *describe_run(const Record *record)
{
    json_t *run =
        json_pack("{si sb sI}", "exit_code", record_exit_code(record), "strict", record->is_strict,
                  "us", (json_int_t)timeline_microseconds(record->seconds));
    g_autofree char *totals = words_printed(record, report_totals);
    g_autofree char *remarks = words_printed(record, report_remarks);
    const char *shortfall = words_shortfall(record);
    set_text(run, "totals", totals);
    set_text(run, "remarks", remarks);
    set_text(run, "shortfall", shortfall);
    return run;
}

GString *report_html(const Record *record)
{
    Page page = {record, words_share_logs(record), g_string_new(PAGE_HTML)};
    g_string_replace(page.text, "/* page.css */", PAGE_CSS, 1);
    g_string_append(page.text, "<script id=\"data\" type=\"application/json\">[");
    words_add_item(page.text, describe_run(record));
    g_string_append(page.text, ",[");
    for (guint i = 0; i < record->tasks->len; i++)
        words_add_item(page.text, describe_task(&page, record->tasks->pdata[i]));
    g_string_append(page.text, "],[");
    add_tracks(&page);
    g_string_append_printf(page.text, "]]</script>\n<script>\n%s</script>\n", PAGE_JS);
    return page.text;
}
