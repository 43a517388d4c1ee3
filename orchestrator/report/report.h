/* Reports. Each is a function of a concluded Record. */
#pragma once

#include "orchestrator/journal/record.h"
#include "orchestrator/report/terminal.h"

/* The failures' details, then the table, the devices that were blamed, and the totals. */
void report_summary(const Record *record, Terminal *terminal);

GString *report_json(const Record *record);

/* Lines about a run as it goes: a status line on a terminal, a line for each attempt in a log. */
typedef struct Progress Progress;

Progress *progress_new(const Record *record, FILE *stream);

/* A JournalListener whose data is the Progress. */
void progress_on_event(const json_t *event, void *data);
void progress_free(Progress *progress);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Progress, progress_free)
