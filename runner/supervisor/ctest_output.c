#include "runner/supervisor/ctest_output.h"

#include <string.h>

static void move_line(GString *text, GString *line)
{
    if (!strstr(line->str, "<CTest") ||
        !g_regex_match_simple("<CTest(Details|Label)>.*</CTest\\1>", line->str,
                              G_REGEX_RAW | G_REGEX_DOTALL, 0))
        g_string_append_c(g_string_append(text, line->str), '\n');
    g_string_truncate(line, 0);
}

void ctest_output_append(GString *text, GString *partial_line, const char *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (bytes[i] != '\n' && bytes[i] != '\0') {
            g_string_append_c(partial_line, bytes[i]);
            continue;
        }
        while (partial_line->len && partial_line->str[partial_line->len - 1] == '\r')
            g_string_truncate(partial_line, partial_line->len - 1);
        move_line(text, partial_line);
    }
}

void ctest_output_finish(GString *text, GString *partial_line)
{
    if (partial_line->len)
        move_line(text, partial_line);
}
