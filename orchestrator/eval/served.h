/* The feed of a run that `cordon serve` has started for one problem and one set of options. Such a
 * run is a `cordon eval` with SERVED_VARIABLE set, and has these messages on its channel:
 *
 *   from the server
 *     {"number": N, "name": NAME, "folder": DIR}
 *         A candidate. The attached file holds a line as for standard input. `folder` is where the
 *         server has unpacked it, if the line has a `path`. The end of the channel ends the feed.
 *   to the server
 *     {"number": N, "on_device": BOOL}       an attempt at that candidate has begun, or ended
 *     {"number": N, "result": {...}, "journal": EXCERPT, "files": UPLOAD}       its only answer
 *     {"number": N, "refused": MESSAGE}      in place of that, for a mistake of the client's
 *     {"refused": MESSAGE}                   the problem or the options are wrong, and the run ends
 *
 * In an answer, paths are relative to what the client sent, and files are named logs/0-*. */
#pragma once

#include "orchestrator/eval/evaluation.h"

/* Its value is the server's spool, which is hidden from candidates. */
#define SERVED_VARIABLE "CORDON_SERVED"

/* How the names of an answer's files begin. */
#define SERVED_LOGS "logs/0-"

enum { SERVED_MAX_FILES_MIB = 32 };

typedef struct Served Served;

/* Returns NULL unless a server has started this process. Call it before any child is started. */
Served *served_new(Settings *settings);
void served_free(Served *served);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Served, served_free)

/* Tells the server why the run cannot begin, if that is the fault of the request. */
void served_refuse(const Served *served, const GError *error);

/* Opens the feed, and becomes the journal's listener. */
void served_start(Served *served, Evaluation *evaluation, Feed *feed, Journal *journal,
                  const char *root);
