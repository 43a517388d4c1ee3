/* What the reports for CI systems and browsers share; for this directory alone. */
#pragma once

#include "orchestrator/report/report.h"

/* Appends text, which may be NULL, for an element or a quoted attribute of XML or HTML. */
void words_add_markup(GString *markup, const char *text);

/* Takes the value, and appends it to the JSON array that is open at the end of the text. No string
 * in it can end a script element, or be a command to a CI system. */
void words_add_item(GString *text, json_t *value);

/* What `print` would show on a terminal, without its last newline. */
char *words_printed(const Record *record, void (*print)(const Record *, Terminal *));

/* A verdict's message, after both commits if it is `pinned`. Never NULL. */
char *words_headline(const TaskRecord *task);

/* The headline, the detail and the command that reproduces it. */
char *words_account(const TaskRecord *task);

/* "attempt", "cross-check", or its trial. */
char *words_purpose(const AttemptRecord *attempt);

/* Why the run is incomplete, if its tasks' verdicts do not show it; or NULL. */
const char *words_shortfall(const Record *record);

/* How many bytes of each log a report may hold: passes and failures each share a budget, so that
 * neither crowds out the other. */
typedef struct {
    size_t of_pass, of_failure;
} LogShares;

LogShares words_share_logs(const Record *record);

/* The printable head and tail of its log; NULL if it has none, or no share. */
char *words_log(const Record *record, const AttemptRecord *attempt, LogShares shares);
