#include "orchestrator/process/findings.h"

#include "base/files.h"
#include "base/text.h"

#include <string.h>

/* Every line begins so. A record's first line follows it after one space, and the rest after more.
 */
#define PREFIX "========="

enum { MOST_DETAIL_LINES = 12 };

/* A record that matches neither pattern is an error in the program, so no new kind is missed. */
static const char HARMLESS[] =
    "^(COMPUTE-SANITIZER|[A-Z]+ SUMMARY|(?i:warning|info)\\b|Internal Sanitizer Warning|Program "
    "hit |"
    "(Error: )?(Target application|process didn't terminate|couldn't find exit code))|"
    "clearing it before target process launch";
static const char REFUSAL[] =
    "not supported|debugger interface|debugging features are disabled|didn't track the launch|"
    "(unable|failed) to initialize|No attachable process|Could not connect to target";

/* The headers of a toolkit or a framework, whose caller says more. */
static const char LIBRARY_FILE[] = "^/usr/|/(site|dist)-packages/|/targets/[^/]+/include/";

/* One report of the tool: its first line, and those that are indented under it. */
typedef GPtrArray Finding;

/* "FILE:LINE" if the line has one. CUDA 11 writes `at 0x1a0 in FILE:LINE:KERNEL`, and later
 * versions `at KERNEL+0x1a0 in FILE:LINE`. */
static char *find_place(const char *line)
{
    return g_str_has_prefix(line, "Host Frame") ? NULL : text_find("0x\\w+ in \\K[^:]+:\\d+", line);
}

static char *shorten(const char *place)
{
    g_autofree char *here = g_get_current_dir();
    const char *relative = files_below(here, place);
    return g_strdup(relative ? relative : place);
}

static char *choose_place(const Finding *record)
{
    g_autofree char *first = NULL;
    for (guint i = 0; i < record->len; i++) {
        g_autofree char *place = find_place(record->pdata[i]);
        g_autofree char *shown = place ? shorten(place) : NULL;
        if (shown && !g_regex_match_simple(LIBRARY_FILE, shown, G_REGEX_RAW, 0))
            return g_steal_pointer(&shown);
        if (!first)
            first = g_steal_pointer(&shown);
    }
    return g_steal_pointer(&first);
}

/* Says what happened, without the names of kernels, which can be very long. */
static char *describe(const Finding *record)
{
    const char *head = record->pdata[0], *second = record->len > 1 ? record->pdata[1] : "";
    g_autofree char *one = text_find("Race reported between \\K\\w+", head);
    g_autofree char *other = text_find("^and \\K\\w+(?= access)", second);
    if (one && other) {
        g_autofree char *place = find_place(second), *shown = place ? shorten(place) : NULL;
        return g_strdup_printf("race in shared memory between a %s and a %s%s%s", one, other,
                               shown ? " at " : "", shown ? shown : "");
    }
    g_autofree char *what = text_find("^((?i)error: )?+\\K.{0,200}?(?=\\.?$|(?<=.{200}))", head);
    GString *words = g_string_new(what);
    for (guint i = 1; i < record->len; i++) {
        const char *line = record->pdata[i];
        if (g_regex_match_simple("^(by thread |(Address|Access (at|to)) \\w+ is |and is )", line,
                                 G_REGEX_RAW, 0))
            g_string_append_printf(words, "%s%s", g_ascii_isupper(*line) ? "; " : " ", line);
    }
    return g_string_free(words, FALSE);
}

static void report_error(const Finding *record, Result *result)
{
    g_autofree char *place = choose_place(record), *words = describe(record);
    g_autofree char *valid = g_utf8_make_valid(words, -1);
    if (place)
        result_set(result, OUTCOME_FAULT, "%s: %s", place, valid);
    else
        result_set(result, OUTCOME_FAULT, "%s" FINDINGS_NO_LINE, valid);
    g_clear_pointer(&result->detail, g_free);
    for (guint i = 0; i < MIN(record->len, MOST_DETAIL_LINES); i++)
        result_add_detail(result, "%s%s", i ? "  " : "", (const char *)record->pdata[i]);
}

static GPtrArray *split_records(char **lines)
{
    GPtrArray *records = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    for (; *lines; lines++) {
        if (!g_str_has_prefix(*lines, PREFIX " "))
            continue;
        char *text = *lines + strlen(PREFIX " ");
        bool is_indented = *text == ' ';
        if (!*g_strstrip(text) || (is_indented && !records->len))
            continue;
        if (!is_indented)
            g_ptr_array_add(records, g_ptr_array_new());
        g_ptr_array_add(records->pdata[records->len - 1], text);
    }
    return records;
}

bool findings_apply(const char *report, Result *result)
{
    if (!report || result->outcome == OUTCOME_INTERRUPTED)
        return false;
    g_auto(GStrv) lines = g_strsplit(report, "\n", 0);
    g_autoptr(GPtrArray) records = split_records(lines);
    const char *refusal = NULL;
    for (guint i = 0; i < records->len; i++) {
        const Finding *record = records->pdata[i];
        const char *head = record->pdata[0];
        if (g_regex_match_simple(HARMLESS, head, G_REGEX_RAW, 0))
            continue;
        if (!g_regex_match_simple(REFUSAL, head, G_REGEX_RAW | G_REGEX_CASELESS, 0)) {
            report_error(record, result);
            return true;
        }
        refusal = refusal ? refusal : head;
    }
    if (refusal)
        result_set(result, OUTCOME_ENVIRONMENT_ERROR, "compute-sanitizer cannot check it here: %s",
                   refusal);
    return refusal;
}
