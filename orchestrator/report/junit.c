/* `--junit`, with Maven Surefire's elements for retries. docs/reports.md says what each verdict
 * becomes. */
#include "orchestrator/report/words.h"

/* GitLab refuses a file of 30 MB. Once the file is this large, later tests get only their
 * messages. */
enum { ROOMY_BYTES = 16 * 1024 * 1024 };

typedef enum { STATE_PASSED, STATE_FAILURE, STATE_ERROR, STATE_SKIPPED, STATE_COUNT } State;

static const char *const ELEMENTS[STATE_COUNT] = {NULL, "failure", "error", "skipped"};

typedef struct {
    const Record *record;
    LogShares shares;
    GString *xml;
} Junit;

static State state_of(const Record *record, const TaskRecord *test)
{
    Verdict verdict = test->verdict;
    return record_fails_on(record, test)                          ? STATE_FAILURE
           : verdict == VERDICT_PASS || verdict == VERDICT_FLAKY  ? STATE_PASSED
           : verdict == VERDICT_SKIP || verdict == VERDICT_PINNED ? STATE_SKIPPED
                                                                  : STATE_ERROR;
}

/* Only these attempts become failure elements, so that a bad device or host does not make a task
 * look flaky. */
static bool is_charged(const AttemptRecord *attempt)
{
    return attempt_is_own(attempt) && attempt_is_charged(attempt);
}

static void add_attribute(GString *xml, const char *name, const char *value)
{
    g_string_append_printf(xml, " %s=\"", name);
    words_add_markup(xml, value);
    g_string_append_c(xml, '"');
}

static void add_element(GString *xml, const char *name, const char *text)
{
    if (!text || !*text)
        return;
    g_string_append_printf(xml, "<%s>", name);
    words_add_markup(xml, text);
    g_string_append_printf(xml, "</%s>\n", name);
}

static void open_result(GString *xml, const char *element, const char *type, const char *message)
{
    g_string_append_printf(xml, "<%s type=\"%s\"", element, type);
    add_attribute(xml, "message", message);
    g_string_append_c(xml, '>');
}

static void add_retry(const Junit *junit, const char *element, const AttemptRecord *attempt)
{
    const Result *result = &attempt->result;
    bool is_roomy = junit->xml->len < ROOMY_BYTES;
    open_result(junit->xml, element, outcome_name(result->outcome), result->message);
    add_element(junit->xml, "stackTrace",
                is_roomy && result->detail ? result->detail : outcome_name(result->outcome));
    g_autofree char *log = is_roomy ? words_log(junit->record, attempt, junit->shares) : NULL;
    add_element(junit->xml, "system-out", log);
    g_string_append_printf(junit->xml, "</%s>\n", element);
}

static void describe_attempt(const Junit *junit, const AttemptRecord *attempt, bool with_log,
                             GString *story)
{
    g_autofree char *purpose = words_purpose(attempt);
    g_autofree char *path = record_log_path(junit->record, attempt);
    g_string_append_printf(story, "%s%s%s: %s", purpose, attempt->device ? " on device " : "",
                           attempt->device ? attempt->device : "",
                           outcome_name(attempt->result.outcome));
    if (attempt->evidence)
        g_string_append_printf(story, "; %s", attempt->evidence);
    if (attempt->excuse)
        g_string_append_printf(story, ", not charged: %s", attempt->excuse);
    if (path)
        g_string_append_printf(story, ", log %s", path);
    g_autofree char *log = with_log ? words_log(junit->record, attempt, junit->shares) : NULL;
    g_string_append_printf(story, "\n%s%s", log ? log : "", log ? "\n" : "");
}

/* A `failure` stands for the first failed attempt, and later ones get Surefire's elements. */
static void add_attempts(const Junit *junit, const TaskRecord *task, State state)
{
    const char *element = state == STATE_FAILURE           ? "rerunFailure"
                          : task->verdict == VERDICT_FLAKY ? "flakyFailure"
                                                           : NULL;
    bool awaits_first = state == STATE_FAILURE;
    bool is_told =
        junit->xml->len < ROOMY_BYTES && (task->verdict != VERDICT_PASS || task->attempts->len > 1);
    g_autoptr(GString) story = g_string_new(NULL);
    for (guint i = 0; i < task->attempts->len; i++) {
        const AttemptRecord *attempt = task->attempts->pdata[i];
        bool is_retry = element && is_charged(attempt) && !awaits_first;
        awaits_first &= !is_charged(attempt);
        if (is_retry)
            add_retry(junit, element, attempt);
        if (is_told)
            describe_attempt(
                junit, attempt,
                !is_retry && !attempt->rerun && attempt->result.outcome != OUTCOME_PASS, story);
    }
    add_element(junit->xml, "system-out", story->str);
}

static double seconds_of(const TaskRecord *task)
{
    const AttemptRecord *last;
    double seconds;
    record_count_attempts(task, &last, &seconds);
    return seconds;
}

static void add_case(const Junit *junit, const TaskRecord *task)
{
    GString *xml = junit->xml;
    State state = state_of(junit->record, task);
    g_string_append(xml, "<testcase");
    add_attribute(xml, "classname", task->platform);
    add_attribute(xml, "name", task->name);
    g_string_append_printf(xml, " time=\"%.3f\">", seconds_of(task));
    if (state != STATE_PASSED) {
        g_autofree char *headline = words_headline(task);
        g_autofree char *account = xml->len < ROOMY_BYTES ? words_account(task) : NULL;
        open_result(xml, ELEMENTS[state], verdict_name(task->verdict), headline);
        /* GitLab shows this text, and not the attribute. */
        words_add_markup(xml, account ? account : headline);
        g_string_append_printf(xml, "</%s>\n", ELEMENTS[state]);
    }
    add_attempts(junit, task, state);
    g_string_append(xml, "</testcase>\n");
}

static void add_suite(const Junit *junit, const GPtrArray *tasks)
{
    guint counts[STATE_COUNT] = {0};
    double seconds = 0;
    for (guint i = 0; i < tasks->len; i++) {
        counts[state_of(junit->record, tasks->pdata[i])]++;
        seconds += seconds_of(tasks->pdata[i]);
    }
    g_string_append(junit->xml, "<testsuite");
    add_attribute(junit->xml, "name", ((const TaskRecord *)tasks->pdata[0])->platform);
    g_string_append_printf(
        junit->xml, " tests=\"%u\" failures=\"%u\" errors=\"%u\" skipped=\"%u\" time=\"%.3f\">\n",
        tasks->len, counts[STATE_FAILURE], counts[STATE_ERROR], counts[STATE_SKIPPED], seconds);
    for (guint i = 0; i < tasks->len; i++)
        add_case(junit, tasks->pdata[i]);
    g_string_append(junit->xml, "</testsuite>\n");
}

static void add_to_suite(GPtrArray *suites, TaskRecord *task)
{
    guint i = 0;
    while (i < suites->len &&
           !g_str_equal(((TaskRecord *)((GPtrArray *)suites->pdata[i])->pdata[0])->platform,
                        task->platform))
        i++;
    if (i == suites->len)
        g_ptr_array_add(suites, g_ptr_array_new());
    g_ptr_array_add(suites->pdata[i], task);
}

GString *report_junit(const Record *record)
{
    g_autoptr(GPtrArray) suites = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GPtrArray) tests = tests_of_record(record);
    for (guint i = 0; i < tests->len; i++)
        add_to_suite(suites, tests->pdata[i]);

    /* Without this case, what there is of an incomplete run could read as all green. */
    const char *shortfall = words_shortfall(record);
    g_autofree char *remarks = shortfall ? words_printed(record, report_remarks) : NULL;
    TaskRecord run = {.name = "the whole run",
                      .platform = "cordon",
                      .verdict = VERDICT_NOT_RUN,
                      .message = (char *)shortfall,
                      .detail = remarks,
                      .attempts = &(GPtrArray){0}};
    if (shortfall)
        add_to_suite(suites, &run);

    Junit junit = {record, words_share_logs(record), g_string_new(NULL)};
    g_string_printf(junit.xml,
                    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                    "<testsuites name=\"cordon\" time=\"%.3f\">\n",
                    record->seconds);
    for (guint i = 0; i < suites->len; i++)
        add_suite(&junit, suites->pdata[i]);
    return g_string_append(junit.xml, "</testsuites>\n");
}
