/* The log of a child's output, which its supervisor writes. However long the output is, the log
 * takes bounded memory and disk, because it keeps only the head and the tail. Secrets are
 * hidden. */
#pragma once

#include "runner/format/spawn.h"

typedef struct Log Log;

Log *log_new(void);

/* Names the log's file, unless it has one, and writes the output that has come so far. */
void log_set_path(Log *log, const char *path);
void log_append(Log *log, const char *bytes, size_t count);

/* log_size is how much output there has been. log_since returns what has come since it was `size`,
 * and is valid until the next append. */
size_t log_size(const Log *log);
const char *log_since(const Log *log, size_t size);

/* The last lines so far. */
char *log_excerpt(const Log *log);

/* Completes the file, gives the ending a `tail` unless it has one, and frees the log. */
void log_finish(Log *log, Ending *ending);
