/* Helpers for text: looking up names, splitting a stream into lines, and phrases for messages. */
#pragma once

#include <glib.h>

/* The position of `name` in a NULL-terminated list, or -1. `name` may be NULL. */
int text_index(const char *const *names, const char *name);

/* The remedy for a name that is not in the list: "did you mean 'x'?" or "use one of: ...". */
char *text_suggest(const char *const *names, const char *name);

/* Returns the first match of a regular expression, or NULL. `\K` leaves out what comes before it.
 * Pattern and text are taken as bytes, so they need not be valid UTF-8. */
char *text_find(const char *pattern, const char *text);

/* Splits a stream that arrives in pieces into lines. Calls `on_line` for each line that this piece
 * completes, without its newline. `partial` holds the unfinished line from one call to the next. */
void text_split_lines(GString *partial, const char *bytes, size_t size,
                      void (*on_line)(GString *line, void *data), void *data);

/* "exited with status 3" or "was killed by signal 11 (Segmentation fault)". */
char *text_wait_status(int wait_status);

/* One shell word, quoted only where it must be: for commands that people copy. */
char *text_shell_word(const char *word);
