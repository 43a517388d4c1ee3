/* Runs a supervisor's child under compute-sanitizer.
 *
 * The tool's exit status cannot be believed: it can be 0 although the program never started. So the
 * tool runs `cordon-runner relay`, which runs the program and writes down how that ended. The
 * tool's own words go to a file, apart from the program's output, which patterns may be matched
 * against. */
#pragma once

#include "base/files.h"
#include "runner/format/spawn.h"

typedef struct {
    Fd report, status; /* files in memory */
    off_t taken;       /* how much of the report has been read */
} Sanitizer;

/* Sets `argv` to the command line that runs the spawn's under its `sanitizer`. Returns NULL, and
 * sets the ending's error, if there is no compute-sanitizer. */
Sanitizer *sanitizer_new(const Spawn *spawn, GStrv *argv, Ending *ending);

/* The whole lines that the tool has written since the last call, or NULL. */
char *sanitizer_take_report(Sanitizer *sanitizer);

/* Replaces the tool's wait status with the program's, or sets an error if the program did not run
 * to an end. That is expected if it `was_stopped`. Frees the sanitizer. */
void sanitizer_finish(Sanitizer *sanitizer, bool was_stopped, Ending *ending);

/* `cordon-runner relay STATUS_FILE PROGRAM...` */
int sanitizer_relay(char **arguments);
