/* Lines in from standard input and out to standard output, on the main loop. Neither ever blocks
 * it, so the other side may write all its lines before it reads any. */
#pragma once

#include "base/json.h"

enum { LINES_MAX_MIB = 16 };

typedef struct {
    void (*on_line)(const char *line /* NULL if it is too long */, void *data);
    void (*on_end)(void *data);
    void (*on_reader_gone)(void *data);
    void *data;
} LineEvents;

typedef struct Lines Lines;

Lines *lines_new(const LineEvents *events);
void lines_write(Lines *lines, const json_t *value);

/* Waits until the rest is written. */
void lines_free(Lines *lines);
