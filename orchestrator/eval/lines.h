/* Lines in from one descriptor and out to another, on the main loop. Neither ever blocks
 * it, so the other side may write all its lines before it reads any. */
#pragma once

#include "base/files.h"
#include "base/json.h"

enum { LINES_MAX_MIB = 16 }; /* on standard input */

typedef struct {
    void (*on_line)(const char *line /* NULL if it is too long */, void *data);
    void (*on_end)(void *data);
    void (*on_reader_gone)(void *data); /* may be NULL */
    void *data;
} LineEvents;

typedef struct Lines Lines;

Lines *lines_new(Fd input, Fd output, int most_mib, const LineEvents *events);
void lines_write(Lines *lines, const json_t *value);

/* Waits until the rest is written. */
void lines_free(Lines *lines);

/* In place of that: drops the rest, and closes the descriptors. */
void lines_close(Lines *lines);
