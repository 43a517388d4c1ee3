/* What a GoogleTest program writes: the text is read as each form of its list, and as its events.
 */
#include "orchestrator/kinds/gtest/events.h"
#include "orchestrator/kinds/gtest/list.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static void check_list(GArray *tests)
{
    for (guint i = 0; tests && i < tests->len; i++) {
        const ListedTest *test = &g_array_index(tests, ListedTest, i);
        g_assert(strchr(test->name, '.'));
        g_assert(!i || (test[-1].segment <= test->segment && test[-1].suite <= test->suite));
    }
    g_clear_pointer(&tests, g_array_unref);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = fuzz_text(data, size);
    check_list(gtest_read_json_list(text));
    check_list(gtest_read_text_list(text));
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    GtestEvents events = {.wanted = "A.b"};
    for (char **line = lines; *line; line++) {
        gtest_events_add(&events, *line);
        if (events.stage != TEST_ENDED)
            continue;
        g_auto(Result) result = {0};
        gtest_events_judge(&events, text, &result);
        g_assert(result.outcome == OUTCOME_PASS ? !events.has_not_passed && !events.fault
                                                : result.message != NULL);
        gtest_events_await(&events, "A.b");
    }
    gtest_events_clear(&events);
    return 0;
}
