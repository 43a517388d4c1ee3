/* The journal: RUN_DIR/journal.jsonl, one event to a line, each written as it happens. docs/runs.md
 * describes the events. The journal also keeps their Record, so a disk that fills up costs the file
 * its end but the run nothing. */
#pragma once

#include "orchestrator/journal/record.h"

typedef struct Journal Journal;

/* Replaces an earlier run's journal and logs. With no directory nothing is written. */
Journal *journal_create(const char *directory, GError **error);

/* Goes on from the last whole line. */
Journal *journal_resume(const char *directory, GError **error);

/* A concluded record of the run, finished or not. */
Record *journal_read(const char *directory, GError **error);

void journal_free(Journal *journal);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Journal, journal_free)

Record *journal_record(const Journal *journal);

/* Called for each event once it is on disk. */
typedef void (*JournalListener)(const json_t *event, void *data);
void journal_listen(Journal *journal, JournalListener listener, void *data);

/* Takes the event's fields. */
void journal_write(Journal *journal, const char *event, json_t *fields);
void journal_note(Journal *journal, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Returns the attempt's number. `device` and `log` may be NULL. */
int journal_start(Journal *journal, int task, const char *device, bool is_cross_check,
                  const char *log);

typedef struct {
    const Result *result;
    const char *case_name;
    int64_t microseconds;
    bool logged;
    int status;
} AttemptEnd;

void journal_end(Journal *journal, int attempt, const AttemptEnd *end);

/* A build or a probe that ends now. `started_us` is on the monotonic clock; `finding` may be NULL.
 */
void journal_build(Journal *journal, int task, Outcome outcome, int64_t started_us);
void journal_probe(Journal *journal, const char *platform, int device, Outcome outcome,
                   const char *finding, int64_t started_us);

/* The texts may be NULL. */
void journal_verdict(Journal *journal, int task, Verdict verdict, const char *message,
                     const char *detail, const char *reproduce);

/* A new log's path from the run's directory, or NULL when there is no directory. */
char *journal_name_log(Journal *journal, int task, const char *stage);
char *journal_log_path(const Journal *journal, const char *log);

/* A new directory under ROOT/.cordon/runs, where only the latest runs are kept. */
char *journal_new_directory(const char *root, GError **error);
