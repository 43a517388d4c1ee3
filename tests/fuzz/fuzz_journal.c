/* One journal or, parted by NULs, several: merged, and then made into every report. */
#include "base/files.h"
#include "orchestrator/journal/merge.h"
#include "orchestrator/report/report.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

enum { MOST_RUNS = 3 };

static bool is_ours(const Record *record, const char *path)
{
    g_autofree char *whole = g_canonicalize_filename(path ? path : ".", record->directory);
    return files_below(record->directory, whole);
}

/* A journal names files to read, and the host's are none of the fuzzer's business. */
static bool stays_in(const char *directory)
{
    g_autoptr(Record) record = journal_read(directory, NULL);
    bool stays = !record || is_ours(record, json_get_text(record->shard, "jobs"));
    for (guint i = 0; record && i < record->attempts->len; i++)
        stays &= is_ours(record, ((const AttemptRecord *)record->attempts->pdata[i])->log);
    return stays;
}

static void check_json(const GString *text)
{
    g_autoptr(json_t) parsed = json_loadb(text->str, text->len, 0, NULL);
    g_assert(parsed);
}

static void check_xml(const GString *text)
{
    static const GMarkupParser IGNORE = {0};
    g_autoptr(GMarkupParseContext) context = g_markup_parse_context_new(&IGNORE, 0, NULL, NULL);
    g_assert(g_markup_parse_context_parse(context, text->str, (gssize)text->len, NULL) &&
             g_markup_parse_context_end_parse(context, NULL));
}

static void check_text(const GString *text)
{
    g_assert(g_utf8_validate_len(text->str, text->len, NULL) && !strchr(text->str, '\033'));
}

static void check_reports(const Record *record)
{
    static const struct {
        GString *(*make)(const Record *);
        void (*check)(const GString *);
    } REPORTS[] = {{report_json, check_json},
                   {report_trace, check_json},
                   {report_junit, check_xml},
                   {report_html, check_text},
                   {report_step_summary, check_text}};
    for (size_t i = 0; i < G_N_ELEMENTS(REPORTS); i++) {
        g_autoptr(GString) text = REPORTS[i].make(record);
        REPORTS[i].check(text);
    }
    g_autoptr(GString) printed = g_string_new(NULL);
    Terminal terminal = {.text = printed};
    report_annotations(record, NULL, &terminal);
    report_summary(record, &terminal);
    check_text(printed);
    /* An exit status has eight bits, and a failure must not come out as 0. */
    ExitCode code = record_exit_code(record);
    g_assert(code % 256 != 0 || !record->counts[VERDICT_FAIL]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_auto(GStrv) directories = g_new0(char *, MOST_RUNS + 1);
    for (size_t run = 0, at = 0; run < MOST_RUNS && at < size; run++) {
        g_autofree char *text = fuzz_text(data + at, size - at);
        g_autofree char *path = g_strdup_printf("%zu/journal.jsonl", run);
        fuzz_write(path, text, strlen(text));
        at += strlen(text) + 1;
        directories[run] = g_strdup_printf("%s/%zu", fuzz_scratch(), run);
        if (!stays_in(directories[run]))
            return 0;
    }
    g_autoptr(Record) record = size ? merge_read(directories, NULL) : NULL;
    if (record)
        check_reports(record);
    return 0;
}
