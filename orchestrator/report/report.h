/* The reports of a run: the terminal summary, JSON, JUnit, HTML, the trace and GitHub's
 * annotations. The commands in cli/ call these. Each is computed only from a Record that
 * record_conclude has completed, except for the progress lines at the end of this file. */
#pragma once

#include "orchestrator/journal/tests.h"
#include "orchestrator/report/terminal.h"

/* The failures' details, then the table, the devices that were blamed, and the totals. */
void report_summary(const Record *record, Terminal *terminal);

/* Parts of the summary: the details of each failure; the remarks about devices, dependencies and
 * the run as a whole; and the last line, with the totals. */
void report_failures(const Record *record, Terminal *terminal);
void report_remarks(const Record *record, Terminal *terminal);
void report_totals(const Record *record, Terminal *terminal);

/* Describes a pinned task, as in "tiles 0123456789ab..ba9876543210, since 2027-01-02". Returns NULL
 * for any other. */
char *report_pinned(const TaskRecord *task);

/* Describes an attempt that is a rerun in dependency triage, as in "pin: tiles 0123456789ab". */
char *report_rerun(const AttemptRecord *attempt);

/* Lines about the tasks that collide with others, or that pass on only one device. */
void report_hazards(const Record *record, Terminal *terminal);

/* A line for each dependency: which commit was used. */
void report_dependencies(const Record *record, Terminal *terminal);

/* How the times of a candidate's cases are combined into its score. */
typedef enum { SCORE_GEOMEAN, SCORE_MEAN, SCORE_LAST } Score;
extern const char *const SCORE_NAMES[];

/* The first gives a candidate's score, speed-up and reward. The second prints the summary's tables
 * of those, and of every timed case. */
json_t *report_score(const Record *record, const TaskRecord *task);
/* For a timed evaluation with a baseline: the shares of its `count` candidates that are right and
 * have a speed-up of more than p, by p. Otherwise NULL. */
json_t *report_fast_p(const Record *record, guint *count);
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

/* Shows a run's progress: a status line on a terminal, and otherwise a line for each attempt. */
typedef struct Progress Progress;

Progress *progress_new(const Record *record, FILE *stream);

/* A JournalListener whose data is the Progress. */
void progress_on_event(const json_t *event, void *data);
void progress_free(Progress *progress);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Progress, progress_free)
