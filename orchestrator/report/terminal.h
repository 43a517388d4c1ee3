/* Formats what cordon prints for people: colours, tables, and text from tasks, which is escaped so
 * that it cannot control the terminal or a CI system. The summary and the commands in cli/ use
 * it. */
#pragma once

#include "orchestrator/policy/verdict.h"

#include <stdio.h>

typedef enum { STYLE_PLAIN, STYLE_BOLD, STYLE_DIM, STYLE_GOOD, STYLE_DOUBTFUL, STYLE_BAD } Style;

/* An output stream, and the text that has been added for it but not yet flushed. */
typedef struct {
    FILE *stream;
    bool is_live; /* a terminal that can redraw a line */
    bool has_colour;
    GString *text;
} Terminal;

void terminal_init(Terminal *terminal, FILE *stream);

/* Writes the pending text. Returns false if not all of it could be written. */
bool terminal_flush(Terminal *terminal);
void terminal_clear(Terminal *terminal);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Terminal, terminal_clear)

/* Adds text to the current line. Control characters are escaped, including newlines, and so is
 * anything that a CI system would take for a command. */
void terminal_add(Terminal *terminal, Style style, const char *format, ...) G_GNUC_PRINTF(3, 4);
void terminal_end_line(Terminal *terminal);

/* Adds text and ends the line. It evaluates `terminal` twice. */
#define terminal_add_line(terminal, ...)                                                           \
    (terminal_add(terminal, __VA_ARGS__), terminal_end_line(terminal))

/* Adds an absolute path, made relative to the working directory if it is inside that. */
void terminal_add_path(Terminal *terminal, const char *path);

/* Returns the text, which may be NULL, with colours removed and control characters escaped. The
 * result is UTF-8 that XML allows. */
char *terminal_printable(const char *text);

/* Adds each line of `text`, which may be NULL, behind a margin. */
void terminal_quote(Terminal *terminal, const char *text);

Style terminal_verdict_style(Verdict verdict);

/* "0.07 s", or "-" for no time. */
char *terminal_seconds(double seconds);

typedef struct Table Table;

/* The headings end with NULL. A `>` before one aligns its column to the right. */
Table *table_new(const char *const *headings);

/* Fills the next cell, row by row. */
void table_add(Table *table, Style style, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Frees the table. */
void table_print(Table *table, Terminal *terminal);
