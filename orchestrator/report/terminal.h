/* Text for people: colours, tables, and users' own text made harmless. */
#pragma once

#include "orchestrator/policy/verdict.h"

#include <stdio.h>

typedef enum { STYLE_PLAIN, STYLE_BOLD, STYLE_DIM, STYLE_GOOD, STYLE_DOUBTFUL, STYLE_BAD } Style;

typedef struct {
    FILE *stream;
    bool is_live; /* a terminal that can redraw a line */
    bool has_colour;
    GString *text;
} Terminal;

void terminal_init(Terminal *terminal, FILE *stream);

/* False when the stream did not take it all. */
bool terminal_flush(Terminal *terminal);
void terminal_clear(Terminal *terminal);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Terminal, terminal_clear)

/* Adds text that stays on its line: control characters are shown, not obeyed, and nothing in it is
 * a command to a CI system. */
void terminal_add(Terminal *terminal, Style style, const char *format, ...) G_GNUC_PRINTF(3, 4);
void terminal_end_line(Terminal *terminal);

/* The text, which may be NULL, without its colours and with its control characters spelt out. What
 * is left is UTF-8 that XML allows. */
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
