/* A child's output, of any length, in bounded memory and disk: its head and its tail, with
 * secrets hidden. */
#pragma once

#include "runner/format/spawn.h"

typedef struct Log Log;

Log *log_new(char *const *patterns);

/* Output that came before the log had a path is written now. */
void log_set_path(Log *log, const char *path);
void log_append(Log *log, const char *bytes, size_t count);

/* Completes the file, sets the ending's `matched`, `undecided` and `tail`, and frees the log. */
void log_finish(Log *log, Ending *ending);
