#include "orchestrator/kinds/gtest/list.h"

#include "base/json.h"

/* Linux takes 128 KiB in one argument. */
enum { MOST_FILTER_BYTES = 120 * 1024 };

typedef struct {
    GArray *tests;
    ListedTest next;
    size_t bytes; /* of the filter for the segment so far */
} Reader;

static void listed_clear(void *data)
{
    g_free(((ListedTest *)data)->name);
}

static Reader begin(void)
{
    Reader reader = {g_array_new(FALSE, FALSE, sizeof(ListedTest))};
    g_array_set_clear_func(reader.tests, listed_clear);
    return reader;
}

static void add(Reader *reader, char *name, bool begins_segment)
{
    if (begins_segment || reader->bytes + strlen(name) > MOST_FILTER_BYTES) {
        reader->next.segment++;
        reader->bytes = 0;
    }
    reader->bytes += strlen(name) + 1;
    reader->next.name = name;
    g_array_append_val(reader->tests, reader->next);
}

/* Recent versions run a suite's tests by file and line, but like the old ones list them in the
 * order of their registration. */
static bool may_run_before(const json_t *test, const json_t *previous)
{
    int order = g_strcmp0(json_get_text(test, "file"), json_get_text(previous, "file"));
    return order ? order < 0 : json_get_int(test, "line") < json_get_int(previous, "line");
}

GArray *gtest_read_json_list(const char *text)
{
    /* The values of parameters are in it, and may be any bytes. */
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_autoptr(json_t) list = json_loads(valid, JSON_ALLOW_NUL, NULL);
    if (!json_is_array(json_object_get(list, "testsuites")))
        return NULL;
    Reader reader = begin();
    size_t i, k;
    const json_t *suite, *test;
    json_array_foreach (json_object_get(list, "testsuites"), i, suite) {
        const json_t *tests = json_object_get(suite, "testsuite");
        const char *prefix = json_get_text(suite, "name");
        reader.next.suite++;
        json_array_foreach (tests, k, test)
            if (prefix && json_get_text(test, "name"))
                add(&reader, g_strconcat(prefix, ".", json_get_text(test, "name"), NULL),
                    k && may_run_before(test, json_array_get(tests, k - 1)));
    }
    return reader.tests;
}

/* A suite's line ends in a full stop, and its tests' lines are indented by two spaces. Each may
 * have a comment. The program's own lines can lie among them. */
GArray *gtest_read_text_list(const char *text)
{
    Reader reader = begin();
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    const char *suite = NULL;
    for (char **line = lines; *line; line++) {
        char *comment = strstr(*line, "  # ");
        if (comment)
            *comment = '\0';
        if (!g_str_has_prefix(*line, "  ")) {
            suite = g_str_has_suffix(*line, ".") ? *line : NULL;
            reader.next.suite++;
        } else if (suite && (*line)[2] && (*line)[2] != ' ') {
            add(&reader, g_strconcat(suite, *line + 2, NULL), false);
        }
    }
    return reader.tests;
}

/* The prefix counts at the start of the suite's name or the test's, or after a slash in either. */
bool gtest_is_disabled(const char *name)
{
    return g_str_has_prefix(name, "DISABLED_") || strstr(name, ".DISABLED_") ||
           strstr(name, "/DISABLED_");
}
