#include "orchestrator/kinds/gtest/events.h"

#include "base/secrets.h"

#include <string.h>

enum { MOST_MESSAGE_CHARACTERS = 300 };

/* The stream does not say whether a message is a failure's or a skip's. These are the openings that
 * GoogleTest's and gMock's own assertions write. A failure that has none of them is known by the
 * printer's line, or else it is taken for a skip until the program's exit status shows otherwise.
 */
static const char FAILURE_OPENINGS[] =
    "\\A(Failed(\n|\\z)|Expected equality of these values:|Value of: | *Expected: |"
    "The difference between |Death test: |(Unknown )?C\\+\\+ exception |.* evaluates to false|"
    "Actual function .*call count |\\s*(Unexpected|Uninteresting) mock function call|"
    "\\s*Mock function called more times)";

/* What follows `start`, if the line begins so; or NULL. */
static const char *after(const char *line, const char *start)
{
    return strncmp(line, start, strlen(start)) == 0 ? line + strlen(start) : NULL;
}

/* The decoded value of `key`, which includes its equals sign. */
static char *find_value(const char *fields, const char *key)
{
    const char *start = strstr(fields, key);
    start = start ? start + strlen(key) : "";
    char *value = g_uri_unescape_segment(start, strchrnul(start, '&'), NULL);
    return value ? value : g_strdup("");
}

/* "FILE:LINE: TEXT" on one line, or NULL if there is no text. */
static char *describe_part(const char *fields, const char *text)
{
    g_autofree char *file = find_value(fields, "file="), *number = find_value(fields, "line=");
    g_autofree char *hidden = secrets_hide(text), *valid = g_utf8_make_valid(hidden, -1);
    g_autoptr(GString) words = g_string_new(NULL);
    int count = 0;
    for (const char *next = g_strstrip(valid); *next; next = g_utf8_next_char(next)) {
        if (g_ascii_isspace(*next) && g_ascii_isspace(next[1]))
            continue;
        if (++count > MOST_MESSAGE_CHARACTERS) {
            g_string_append(words, "...");
            break;
        }
        g_string_append_unichar(words, g_ascii_isspace(*next) ? ' ' : g_utf8_get_char(next));
    }
    if (!words->len)
        return NULL;
    return *file ? g_strdup_printf("%s:%s: %s", file, number, words->str) : g_strdup(words->str);
}

static void keep_first(char **kept, const char *text)
{
    if (!*kept)
        *kept = g_strdup(text);
}

static void add_part(GtestEvents *events, const char *fields)
{
    g_autofree char *text = find_value(fields, "message=");
    if (g_str_has_prefix(text, "Succeeded") ||
        (events->stage == TEST_RUNNING && events->has_failed))
        return;
    bool is_failure = g_regex_match_simple(FAILURE_OPENINGS, text, G_REGEX_RAW, 0);
    g_autofree char *message = describe_part(fields, text);
    if (events->stage == TEST_RUNNING) {
        keep_first(&events->message, message);
        events->has_failed = is_failure;
    } else if (events->is_in_test) {
        events->has_failed_others |= is_failure;
    } else if (!events->is_after_test) {
        keep_first(is_failure ? &events->setup_failure : &events->setup_skip, message);
    } else if (is_failure && !events->teardown.outcome) {
        result_set(&events->teardown, OUTCOME_CRASH, "%s, in %s", message,
                   events->suite ? "TearDownTestSuite" : "an environment's TearDown");
    }
}

static void add_fault(GtestEvents *events, const char *message)
{
    if (events->stage == TEST_RUNNING)
        keep_first(&events->fault, message);
    else if (events->is_in_test)
        events->has_failed_others = true;
    else if (!events->teardown.outcome)
        result_set(&events->teardown, OUTCOME_FAULT, "%s, after a teardown", message);
}

static void begin_test(GtestEvents *events, const char *name)
{
    g_autofree char *whole = g_strconcat(events->suite ? events->suite : "", ".", name, NULL);
    /* Versions 1.10 and 1.11 stream no suites if they are built without the legacy API. */
    bool is_wanted = events->wanted && (events->suite ? g_str_equal(events->wanted, whole)
                                                      : g_str_has_suffix(events->wanted, whole));
    events->has_run_others |= !is_wanted || events->stage != TEST_AWAITED;
    events->stage = is_wanted ? TEST_RUNNING : events->stage;
    events->is_in_test = true;
    events->is_after_test = false;
}

static void end_test(GtestEvents *events, bool has_passed)
{
    if (events->stage == TEST_RUNNING) {
        events->has_not_passed |= !has_passed;
        events->stage = TEST_ENDED;
    }
    events->is_in_test = false;
    events->is_after_test = true;
}

void gtest_events_add(GtestEvents *events, const char *line)
{
    events->has_begun |= g_str_equal(line, "event=TestProgramStart");
    events->has_finished |= g_str_has_prefix(line, "event=TestProgramEnd&");
    events->is_paused = g_str_equal(line, "event=Pause");
    const char *rest;
    if ((rest = after(line, "event=TestStart&name="))) {
        begin_test(events, rest);
    } else if ((rest = after(line, "event=TestEnd&passed="))) {
        end_test(events, *rest == '1');
    } else if ((rest = after(line, "event=TestPartResult&"))) {
        add_part(events, rest);
    } else if ((rest = after(line, "event=Fault&message="))) {
        add_fault(events, rest);
    } else if ((rest = after(line, "event=TestCaseStart&name="))) {
        g_free(events->suite);
        events->suite = g_strdup(rest);
        events->is_after_test = false;
    } else if (after(line, "event=TestCaseEnd&")) {
        g_clear_pointer(&events->suite, g_free);
    }
}

void gtest_events_await(GtestEvents *events, const char *wanted)
{
    events->wanted = wanted;
    events->stage = TEST_AWAITED;
    events->has_not_passed = events->has_failed = false;
    g_clear_pointer(&events->message, g_free);
    g_clear_pointer(&events->fault, g_free);
    g_clear_pointer(&events->setup_failure, g_free);
    g_clear_pointer(&events->setup_skip, g_free);
}

void gtest_events_clear(GtestEvents *events)
{
    gtest_events_await(events, NULL);
    g_free(events->suite);
    result_clear(&events->teardown);
}

/* Whether the default printer has written this word and the wanted test's name. */
static bool has_printed(const GtestEvents *events, const char *output, const char *word)
{
    g_autofree char *start = g_strconcat(word, events->wanted, NULL);
    for (const char *at = output; at && (at = strstr(at, start)); at++)
        if (strchr(" ,\n", at[strlen(start)]))
            return true;
    return false;
}

void gtest_events_judge(const GtestEvents *events, const char *output, Result *result)
{
    const char *message = events->message;
    bool has_failed = events->has_not_passed &&
                      (has_printed(events, output, "[  FAILED  ] ") ||
                       (events->has_failed && !has_printed(events, output, "[  SKIPPED ] ")));
    if (events->fault)
        result_set(result, OUTCOME_FAULT, "%s%s%s", events->fault,
                   has_failed && message ? "; " : "", has_failed && message ? message : "");
    else if (events->setup_failure)
        result_set(result, OUTCOME_CRASH, "%s, in its set-up", events->setup_failure);
    else if (has_failed)
        result_set(result,
                   message && strstr(message, "C++ exception ") ? OUTCOME_CRASH : OUTCOME_MISMATCH,
                   "%s", message ? message : "it failed");
    else if (events->has_not_passed)
        result_set(result, OUTCOME_SKIP, "%s",
                   message              ? message
                   : events->setup_skip ? events->setup_skip
                                        : "GTEST_SKIP");
    else
        result->outcome = OUTCOME_PASS;
}
