/* The journal, RUN_DIR/journal.jsonl, is the log of everything that happens in a run, with one JSON
 * event on each line. The run loop writes it; reports and `--resume` read it. docs/runs.md
 * describes the events. Each event is also applied to a Record in memory, so if the disk fills up,
 * the file is cut short but the run's own report is complete. */
#pragma once

#include "orchestrator/journal/record.h"

typedef struct Journal Journal;

/* Starts a journal, replacing an earlier run's journal and logs. If `directory` is NULL, events are
 * kept only in memory. */
Journal *journal_create(const char *directory, GError **error);

/* Replays an existing journal, and opens it to append after its last complete line. */
Journal *journal_resume(const char *directory, GError **error);

/* Reads a run's journal, whether or not the run finished, and applies record_conclude. */
Record *journal_read(const char *directory, GError **error);

/* Has a new journal's clock begin at this earlier time, so that the run's time includes the listing
 * of its tasks. */
void journal_count_from(Journal *journal, int64_t began_ms);

void journal_free(Journal *journal);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Journal, journal_free)

Record *journal_record(const Journal *journal);

/* Called for each event once it is on disk. */
typedef void (*JournalListener)(const json_t *event, void *data);
void journal_listen(Journal *journal, JournalListener listener, void *data);

/* Appends an event. It takes ownership of `fields`. */
void journal_write(Journal *journal, const char *event, json_t *fields);
void journal_note(Journal *journal, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Records the start of a run, or of a resume. `seed` is NULL if it must stay secret. */
void journal_begin_run(Journal *journal, char *const *arguments, const uint64_t *seed,
                       bool is_strict, int tasks);

/* Records the start of an attempt, and returns its number. `device` and `log` may be NULL. */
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

/* These record a build or a probe that has just ended. `started_us` is on the monotonic clock, and
 * `finding` may be NULL. */
void journal_build(Journal *journal, int task, Outcome outcome, int64_t started_us);
void journal_probe(Journal *journal, const char *platform, int device, Outcome outcome,
                   const char *finding, int64_t started_us);

/* The texts may be NULL. */
void journal_verdict(Journal *journal, int task, Verdict verdict, const char *message,
                     const char *detail, const char *reproduce);

/* Returns a path for a new log, relative to the run's directory, or NULL if there is no
 * directory. */
char *journal_name_log(Journal *journal, int task, const char *stage);
char *journal_log_path(const Journal *journal, const char *log);

/* Creates a run's directory under ROOT/.cordon/runs, and removes the oldest runs there. */
char *journal_new_directory(const char *root, GError **error);
