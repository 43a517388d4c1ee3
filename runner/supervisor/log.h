/* A child's output, of any length, in bounded memory and disk: its head and its tail, with
 * secrets hidden. */
#pragma once

#include "runner/format/spawn.h"

typedef struct Log Log;

Log *log_new(void);

/* Output that came before the log had a path is written now. */
void log_set_path(Log *log, const char *path);
void log_append(Log *log, const char *bytes, size_t count);

/* How much output there has been; and what has come since there was `size`, until the next append.
 */
size_t log_size(const Log *log);
const char *log_since(const Log *log, size_t size);

/* The last lines so far. */
char *log_excerpt(const Log *log);

/* Completes the file, gives the ending a `tail` unless it has one, and frees the log. */
void log_finish(Log *log, Ending *ending);
