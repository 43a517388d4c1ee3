/* The wording, escaping and log excerpts that the JUnit, HTML, trace and GitHub reports share. */
#pragma once

#include "orchestrator/report/report.h"

/* Appends text, which may be NULL, for an element or a quoted attribute of XML or HTML. */
void words_add_markup(GString *markup, const char *text);

/* Appends a value to the JSON array that is open at the end of `text`, and takes ownership of it.
 * Strings are escaped so that none can end a <script> element or be a command to a CI system. */
void words_add_item(GString *text, json_t *value);

/* What `print` would show on a terminal, without its last newline. */
char *words_printed(const Record *record, void (*print)(const Record *, Terminal *));

/* The verdict's message, which for a `pinned` task is preceded by both commits. Never NULL. */
char *words_headline(const TaskRecord *task);

/* The full text of a failure: the headline, the detail and the command that reproduces it. */
char *words_account(const TaskRecord *task);

/* Why an attempt was made: "attempt", "cross-check", or the description of its rerun. */
char *words_purpose(const AttemptRecord *attempt);

/* Why the run is incomplete, if its tasks' verdicts do not show it; or NULL. */
const char *words_shortfall(const Record *record);

/* How many bytes of each log a report may hold: passes and failures each share a budget, so that
 * neither crowds out the other. */
typedef struct {
    size_t of_pass, of_failure;
} LogShares;

LogShares words_share_logs(const Record *record);

/* The printable start and end of the attempt's log. NULL if it has no log, or its share is 0. */
char *words_log(const Record *record, const AttemptRecord *attempt, LogShares shares);
