#include "orchestrator/report/terminal.h"

#include "base/files.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *const STYLE_CODES[] = {
    [STYLE_BOLD] = "\033[1m",      [STYLE_DIM] = "\033[2m",    [STYLE_GOOD] = "\033[32m",
    [STYLE_DOUBTFUL] = "\033[33m", [STYLE_BAD] = "\033[1;31m",
};

void terminal_init(Terminal *terminal, FILE *stream)
{
    const char *no_colour = g_getenv("NO_COLOR");
    bool is_live = isatty(fileno(stream)) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
    *terminal = (Terminal){.stream = stream,
                           .is_live = is_live,
                           .has_colour = is_live && !(no_colour && *no_colour),
                           .text = g_string_new(NULL)};
}

bool terminal_flush(Terminal *terminal)
{
    size_t length = terminal->text->len;
    bool ok = fwrite(terminal->text->str, 1, length, terminal->stream) == length;
    g_string_truncate(terminal->text, 0);
    return fflush(terminal->stream) == 0 && ok;
}

void terminal_clear(Terminal *terminal)
{
    if (!terminal->text)
        return;
    terminal_flush(terminal);
    g_string_free(g_steal_pointer(&terminal->text), TRUE);
}

static bool is_at_line_start(const GString *text)
{
    /* GitHub ignores leading white space of every kind when it looks for a command. */
    const char *at = text->str + text->len;
    while ((at = g_utf8_find_prev_char(text->str, at)) && *at != '\n')
        if (!g_unichar_isspace(g_utf8_get_char(at)))
            return false;
    return true;
}

/* GitHub obeys a line that starts with "::", and it and Azure obey "##[" or "##vso[" anywhere. */
static void append_harmless(GString *text, const char *raw)
{
    g_autofree char *valid = g_utf8_make_valid(raw, -1);
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        if (g_ascii_isprint(*at) && *at != ':' && *at != '#') {
            g_string_append_c(text, *at);
            continue;
        }
        gunichar letter = g_utf8_get_char(at);
        bool is_command =
            (letter == ':' && at[1] == ':' && is_at_line_start(text)) ||
            (letter == '#' && (g_str_has_prefix(at, "##[") || g_str_has_prefix(at, "##vso[")));
        if (is_command || (g_unichar_iscntrl(letter) && letter != '\t'))
            g_string_append_printf(text, "\\x%02x", letter);
        else
            g_string_append_unichar(text, letter);
    }
}

void terminal_add(Terminal *terminal, Style style, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *raw = g_strdup_vprintf(format, args);
    va_end(args);
    bool is_styled = terminal->has_colour && style != STYLE_PLAIN;
    g_string_append(terminal->text, is_styled ? STYLE_CODES[style] : "");
    append_harmless(terminal->text, raw);
    g_string_append(terminal->text, is_styled ? "\033[0m" : "");
}

void terminal_add_path(Terminal *terminal, const char *path)
{
    g_autofree char *here = realpath(".", NULL);
    const char *relative = here ? files_below(here, path) : NULL;
    terminal_add(terminal, STYLE_PLAIN, "%s", relative ? relative : path);
}

void terminal_end_line(Terminal *terminal)
{
    g_string_append_c(terminal->text, '\n');
}

char *terminal_printable(const char *text)
{
    static GRegex *colours;
    if (!text)
        return NULL;
    if (!colours)
        colours = g_regex_new("\\x1b\\[[0-9;]*[mK]|\\r(?=\\n)", G_REGEX_RAW, 0, NULL);
    g_autofree char *plain =
        strpbrk(text, "\033\r") ? g_regex_replace_literal(colours, text, -1, 0, "", 0, NULL) : NULL;
    g_autofree char *valid = g_utf8_make_valid(plain ? plain : text, -1);
    GString *printable = g_string_sized_new(strlen(valid));
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar letter = g_utf8_get_char(at);
        if (g_ascii_isprint(*at))
            g_string_append_c(printable, *at);
        else if (g_unichar_iscntrl(letter) && letter != '\t' && letter != '\n')
            g_string_append_printf(printable, "\\x%02x", letter);
        else
            g_string_append_unichar(printable,
                                    letter == 0xFFFE || letter == 0xFFFF ? 0xFFFD : letter);
    }
    return g_string_free(printable, FALSE);
}

void terminal_quote(Terminal *terminal, const char *text)
{
    g_autofree char *plain = terminal_printable(text);
    if (!plain)
        return;
    g_auto(GStrv) lines = g_strsplit(plain, "\n", 0);
    for (char **line = lines; *line; line++) {
        terminal_add(terminal, STYLE_DIM, "  | ");
        terminal_add_line(terminal, STYLE_PLAIN, "%s", *line);
    }
}

Style terminal_verdict_style(Verdict verdict)
{
    static const Style STYLES[VERDICT_COUNT] = {
        [VERDICT_SKIP] = STYLE_DIM,         [VERDICT_PASS] = STYLE_GOOD,
        [VERDICT_FLAKY] = STYLE_DOUBTFUL,   [VERDICT_PINNED] = STYLE_DOUBTFUL,
        [VERDICT_NOT_RUN] = STYLE_DOUBTFUL, [VERDICT_FAIL] = STYLE_BAD,
    };
    return STYLES[verdict];
}

char *terminal_seconds(double seconds)
{
    return seconds > 0 ? g_strdup_printf("%.*f s", seconds < 10 ? 3 : 1, seconds) : g_strdup("-");
}

typedef struct {
    char *text;
    Style style;
    int width;
} Cell;

struct Table {
    guint columns;
    bool *to_right;
    int *widths;
    GArray *cells;
};

Table *table_new(const char *const *headings)
{
    guint columns = g_strv_length((GStrv)headings);
    Table *table = g_new(Table, 1);
    *table = (Table){columns, g_new0(bool, columns), g_new0(int, columns),
                     g_array_new(FALSE, FALSE, sizeof(Cell))};
    for (guint i = 0; i < columns; i++) {
        table->to_right[i] = headings[i][0] == '>';
        table_add(table, STYLE_BOLD, "%s", headings[i] + table->to_right[i]);
    }
    return table;
}

void table_add(Table *table, Style style, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *raw = g_strdup_vprintf(format, args);
    va_end(args);
    GString *text = g_string_new(NULL);
    append_harmless(text, raw);
    Cell cell = {.text = g_string_free(text, FALSE), .style = style};
    for (const char *at = cell.text; *at; at = g_utf8_next_char(at)) {
        gunichar letter = g_utf8_get_char(at);
        cell.width += letter < 0x80 ? 1 : !g_unichar_iszerowidth(letter) + g_unichar_iswide(letter);
    }
    int *width = &table->widths[table->cells->len % table->columns];
    *width = MAX(*width, cell.width);
    g_array_append_val(table->cells, cell);
}

void table_print(Table *table, Terminal *terminal)
{
    for (guint i = 0; i < table->cells->len; i++) {
        Cell *cell = &g_array_index(table->cells, Cell, i);
        guint column = i % table->columns;
        bool is_last = column + 1 == table->columns;
        int padding = table->widths[column] - cell->width;
        int before = table->to_right[column] ? padding : 0;
        g_string_append_printf(terminal->text, "%*s", before, "");
        terminal_add(terminal, cell->style, "%s", cell->text);
        g_string_append_printf(terminal->text, "%*s", is_last ? 0 : padding - before + 2, "");
        if (is_last)
            terminal_end_line(terminal);
        g_free(cell->text);
    }
    g_array_unref(table->cells);
    g_free(table->to_right);
    g_free(table->widths);
    g_free(table);
}
