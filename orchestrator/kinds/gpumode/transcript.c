#include "orchestrator/kinds/gpumode/transcript.h"

#include "base/secrets.h"
#include "base/text.h"
#include "orchestrator/kinds/gpumode/workspace.h"

#include <math.h>
#include <string.h>
#include <sys/wait.h>

enum { SPARE_BYTES = 16 << 20, MAX_CASE_BYTES = 4096, NS_PER_US = 1000 };

/* What the runtimes say of a kernel that the device has stopped. */
static const char FAULT[] = "illegal (memory access|instruction)|misaligned address|"
                            "device-side assert|unspecified launch failure";

/* The last line that names a Python exception. */
static const char EXCEPTION[] = "(?s:.*)^\\K[\\w.]*(Error|Exception)\\b.*";

struct Transcript {
    const Stage *stage;
    GRegex *entry;
    GString *line; /* that has not ended yet */
    int64_t room;
    GHashTable *values; /* GString by key */
    GString *open_text; /* the value that further lines belong to, or NULL */
    guint position;
    char *failed; /* the first case that did, as in "test.3" */
    char *breach; /* the first of the protocol */
    bool is_settled;
};

static void value_free(void *value)
{
    g_string_free(value, TRUE);
}

Transcript *transcript_new(const Stage *stage)
{
    Transcript *transcript = g_new(Transcript, 1);
    *transcript = (Transcript){
        .stage = stage,
        .entry = g_regex_new("^(check|error|(test|benchmark)(-count|\\.\\d+\\.\\w+)):", 0, 0, NULL),
        .line = g_string_new(NULL),
        .room = SPARE_BYTES + (int64_t)MAX_CASE_BYTES * g_strv_length(stage->lines),
        .values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, value_free)};
    return transcript;
}

void transcript_free(Transcript *transcript)
{
    g_regex_unref(transcript->entry);
    g_string_free(transcript->line, TRUE);
    g_hash_table_unref(transcript->values);
    g_free(transcript->failed);
    g_free(transcript->breach);
    g_free(transcript);
}

G_GNUC_PRINTF(2, 3) static const char *get(const Transcript *transcript, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *key = g_strdup_vprintf(format, args);
    va_end(args);
    const GString *value = g_hash_table_lookup(transcript->values, key);
    return value ? value->str : NULL;
}

static bool has_passed(const Transcript *transcript, guint index)
{
    if (transcript->stage->mode != PROBLEM_TEST)
        return get(transcript, "benchmark.%u.mean", index);
    return g_strcmp0(get(transcript, "test.%u.status", index), "pass") == 0;
}

static void take_entry(Transcript *transcript, const char *key, const char *text)
{
    bool is_repeated = g_hash_table_contains(transcript->values, key);
    if (!transcript->breach && (is_repeated || get(transcript, "check"))) {
        g_autofree char *shown = secrets_head(key, 100);
        transcript->breach =
            g_strdup_printf("'%s' came %s", shown, is_repeated ? "twice" : "after 'check'");
    }
    transcript->is_settled |= transcript->failed && !g_str_has_prefix(key, transcript->failed);
    if (!transcript->failed && g_str_has_suffix(key, ".status") && !g_str_equal(text, "pass"))
        transcript->failed = g_strndup(key, strlen(key) - strlen(".status"));
    transcript->open_text = NULL;
    if (is_repeated)
        return;
    GString *value = g_string_new(text);
    g_hash_table_insert(transcript->values, g_strdup(key), value);
    if (g_str_has_suffix(key, "error"))
        transcript->open_text = value;
    while (transcript->stage->lines[transcript->position + 1] &&
           has_passed(transcript, transcript->position))
        transcript->position++;
}

/* Evaluators print an error's text as it is, newlines and all. */
static void take_line(GString *bytes, void *data)
{
    Transcript *transcript = data;
    g_autofree char *line = g_utf8_make_valid(bytes->str, (gssize)bytes->len);
    if (g_regex_match(transcript->entry, line, 0, NULL)) {
        g_auto(GStrv) parts = g_strsplit(line, ":", 2);
        take_entry(transcript, parts[0], g_strstrip(parts[1]));
    } else if (transcript->open_text) {
        g_string_append_printf(transcript->open_text, "\n%s", line);
    }
}

void transcript_add(Transcript *transcript, const char *bytes, size_t size)
{
    if ((transcript->room -= (int64_t)size) < 0) {
        transcript->breach =
            transcript->breach ? transcript->breach : g_strdup("it is over 16 MiB");
        transcript->is_settled = true;
        return;
    }
    text_split_lines(transcript->line, bytes, size, take_line, transcript);
}

guint transcript_position(const Transcript *transcript)
{
    return transcript->position;
}

bool transcript_is_settled(const Transcript *transcript)
{
    return transcript->is_settled;
}

static bool reject(Result *result, const char *breach)
{
    return result_set(result, OUTCOME_MISMATCH, "the evaluator's answer cannot be trusted: %s",
                      breach);
}

/* NaN unless it is there, and a number that is finite and not negative. */
static double get_number(const Transcript *transcript, guint index, const char *name)
{
    const char *text = get(transcript, "benchmark.%u.%s", index, name);
    char *end = NULL;
    double number = text ? g_ascii_strtod(text, &end) : NAN;
    return text && *text && !*end && isfinite(number) && number >= 0 ? number : NAN;
}

static json_t *read_timing(const Transcript *transcript, guint index, const char *name)
{
    double runs = get_number(transcript, index, "runs");
    double mean_us = get_number(transcript, index, "mean") / NS_PER_US;
    if (!(runs >= 1 && runs <= G_MAXINT && mean_us > 0))
        return NULL;
    /* Jansson makes NULL of a NaN, which leaves the key out. */
    return json_pack("{ss si sf so* so*}", "name", name, "runs", (int)runs, "mean_us", mean_us,
                     "stddev_us", json_real(get_number(transcript, index, "std") / NS_PER_US),
                     "best_us", json_real(get_number(transcript, index, "best") / NS_PER_US));
}

static bool check_answer(const Transcript *transcript, Result *result)
{
    const Stage *stage = transcript->stage;
    const char *topic = stage_topic(stage), *said = get(transcript, "%s-count", topic);
    guint count = g_strv_length(stage->lines);
    /* Older evaluators rank by the last case, however many they are given. */
    guint first = stage->mode == PROBLEM_LEADERBOARD && g_strcmp0(said, "1") == 0 ? count - 1 : 0;
    if (!said || !g_ascii_string_to_unsigned(said, 10, count - first, count - first, NULL, NULL))
        return reject(result, "it does not count the cases that it was given");
    g_autoptr(json_t) cases = json_array();
    for (guint i = 0; first + i < count; i++) {
        const char *line = stage->lines[first + i];
        bool is_whole = g_strcmp0(get(transcript, "%s.%u.spec", topic, i), line) == 0 &&
                        has_passed(transcript, i) &&
                        (stage->mode == PROBLEM_TEST ||
                         !json_array_append_new(
                             cases, read_timing(transcript, i, stage->published[first + i])));
        if (!is_whole) {
            g_autofree char *breach = g_strdup_printf("it has no valid result for {%s}", line);
            return reject(result, breach);
        }
    }
    if (stage->mode != PROBLEM_TEST)
        result->metrics = json_pack("{sO}", "cases", cases);
    result->outcome = OUTCOME_PASS;
    return true;
}

static void explain_failure(const Transcript *transcript, Result *result)
{
    const char *error = transcript->failed ? get(transcript, "%s.error", transcript->failed)
                                           : get(transcript, "error");
    g_autofree char *text = g_strchug(
        secrets_head(error && *error ? error : "the evaluator's check failed", MAX_CASE_BYTES));
    g_autofree char *fault = output_find(error, FAULT);
    g_autofree char *exception =
        g_str_has_prefix(text, "Traceback") ? output_find(error, EXCEPTION) : NULL;
    if (exception) {
        g_autofree char *headline = secrets_head(exception, MAX_CASE_BYTES);
        result_set(result, fault ? OUTCOME_FAULT : OUTCOME_CRASH, "%s", headline);
        result_add_detail(result, "%s", text);
        return;
    }
    int length = (int)strcspn(text, "\n");
    result_set(result, fault ? OUTCOME_FAULT : OUTCOME_MISMATCH, "%.*s", length, text);
    result_add_detail(result, "%s", text + length + (text[length] != 0));
}

static const char *meaning_of(int code)
{
    switch (code) {
    case EVALUATOR_CUDA_FAILED:
        return ": a CUDA call failed";
    case EVALUATOR_NO_DESCRIPTOR:
        return ": it cannot open POPCORN_FD or its cases";
    case EVALUATOR_BAD_CASE:
        return ": it cannot understand the case";
    default:
        return "";
    }
}

static void explain_exit(const Ending *ending, Result *result)
{
    int code = WIFEXITED(ending->wait_status) ? WEXITSTATUS(ending->wait_status) : -1;
    g_autofree char *how = text_wait_status(ending->wait_status);
    g_autofree char *exception = code == 1 ? output_find(ending->tail, EXCEPTION) : NULL;
    g_autofree char *fault = output_find(ending->tail, FAULT);
    g_autofree char *unbuilt = output_find(ending->tail, "Error building extension.*");
    Outcome outcome = fault || code == EVALUATOR_CUDA_FAILED ? OUTCOME_FAULT
                      : code == EVALUATOR_CHECK_FAILED       ? OUTCOME_MISMATCH
                      : unbuilt                              ? OUTCOME_BUILD_ERROR
                                                             : OUTCOME_CRASH;
    if (exception)
        result_set(result, outcome, "%s", exception);
    else
        result_set(result, outcome, "the evaluator %s%s", how,
                   code ? meaning_of(code) : " before it had a result");
}

void transcript_judge(const Transcript *transcript, const Ending *ending, Result *result)
{
    const char *check = get(transcript, "check");
    if (transcript->failed || (check && !g_str_equal(check, "pass")))
        explain_failure(transcript, result);
    else if (transcript->breach)
        reject(result, transcript->breach);
    else if (ending && (ending->wait_status || !check))
        explain_exit(ending, result);
    else if (ending)
        check_answer(transcript, result);
}
