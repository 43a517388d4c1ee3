#include "runner/supervisor/ctest_output.h"

#include "base/text.h"

#include <string.h>

static void keep_line(GString *text, GString *line)
{
    if (!strstr(line->str, "<CTest") ||
        !g_regex_match_simple("<CTest(Details|Label)>.*</CTest\\1>", line->str,
                              G_REGEX_RAW | G_REGEX_DOTALL, 0))
        g_string_append_c(g_string_append(text, line->str), '\n');
}

static void on_line(GString *line, void *text)
{
    while (line->len && line->str[line->len - 1] == '\r')
        g_string_truncate(line, line->len - 1);
    keep_line(text, line);
}

void ctest_output_append(GString *text, GString *partial_line, const char *bytes, size_t count)
{
    g_autofree char *copy = g_malloc(count);
    for (size_t i = 0; i < count; i++)
        copy[i] = (char)(bytes[i] ? bytes[i] : '\n');
    text_split_lines(partial_line, copy, count, on_line, text);
}

void ctest_output_finish(GString *text, GString *partial_line)
{
    if (partial_line->len)
        keep_line(text, partial_line);
}
