/* Reports. Each is a function of a concluded Record. */
#pragma once

#include "orchestrator/journal/tests.h"
#include "orchestrator/report/terminal.h"

/* The failures' details, then the table, the devices that were blamed, and the totals. */
void report_summary(const Record *record, Terminal *terminal);

/* Two parts of the summary: what it says of devices, dependencies and the run; and its last line.
 */
void report_remarks(const Record *record, Terminal *terminal);
void report_totals(const Record *record, Terminal *terminal);

/* "tiles 0123456789ab..ba9876543210, since 2027-01-02" for a pinned task, and otherwise NULL. */
char *report_pinned(const TaskRecord *task);

/* "pin: tiles 0123456789ab", for an attempt that has a trial. */
char *report_trial(const AttemptRecord *attempt);

/* Lines about the tasks that collide with others, or that pass on only one device. */
void report_hazards(const Record *record, Terminal *terminal);

/* A line for each dependency: which commit was used. */
void report_dependencies(const Record *record, Terminal *terminal);

/* How the cases' times make one. */
typedef enum { SCORE_GEOMEAN, SCORE_MEAN, SCORE_LAST } Score;
extern const char *const SCORE_NAMES[];

/* A candidate's score, speed-up and reward; and tables of those and of every timed case. */
json_t *report_score(const Record *record, const TaskRecord *task);
void report_scores(const Record *record, Terminal *terminal);

/* One of the `tasks` of the JSON report. */
json_t *report_task(const Record *record, const TaskRecord *task);

GString *report_json(const Record *record);
GString *report_junit(const Record *record);
GString *report_html(const Record *record);
GString *report_trace(const Record *record);

/* For GitHub Actions. Annotations name only files that are in `workspace`, which may be NULL. */
void report_annotations(const Record *record, const char *workspace, Terminal *terminal);
GString *report_step_summary(const Record *record);

/* Lines about a run as it goes: a status line on a terminal, a line for each attempt in a log. */
typedef struct Progress Progress;

Progress *progress_new(const Record *record, FILE *stream);

/* A JournalListener whose data is the Progress. */
void progress_on_event(const json_t *event, void *data);
void progress_free(Progress *progress);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Progress, progress_free)
