#include "orchestrator/journal/journal.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/secrets.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <sys/file.h>

#define JOURNAL_FILE "journal.jsonl"

enum { KEPT_RUNS = 20, MAX_LOG_STEM = 120, MAX_UNWRITTEN = 256 };

struct Journal {
    Record *record;
    Fd file;          /* -1 if the run has no directory */
    bool is_broken;   /* a write has failed */
    GQueue unwritten; /* json_t */
    guint flusher;    /* the main loop's source that will write them, or 0 */
    int64_t started_ms;
    JournalListener listener;
    void *data;
};

static void flush(Journal *journal);

void journal_count_from(Journal *journal, int64_t began_ms)
{
    journal->started_ms = began_ms;
}

void journal_free(Journal *journal)
{
    while (journal->unwritten.length)
        flush(journal);
    record_free(journal->record);
    files_close(&journal->file);
    g_free(journal);
}

/* Opens and locks a journal. A run holds the lock until it ends, so other runs can tell whether its
 * directory is in use. */
static Journal *open_locked(const char *directory, int flags, GError **error)
{
    g_autoptr(Journal) journal = g_new(Journal, 1);
    *journal = (Journal){.record = record_new(directory), .file = -1, .started_ms = clock_now_ms()};
    if (!directory)
        return g_steal_pointer(&journal);
    g_autofree char *path = g_build_filename(directory, JOURNAL_FILE, NULL);
    if ((flags & O_CREAT && g_mkdir_with_parents(directory, 0777) != 0) ||
        (journal->file = open(path, flags | O_WRONLY | O_APPEND | O_CLOEXEC, 0666)) < 0) {
        error_set(error, "cannot write %s: %s; name %s", path, g_strerror(errno),
                  flags & O_CREAT ? "a writable directory with --out" : "the directory of a run");
        return NULL;
    }
    if (flock(journal->file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        error_set(error, "another run is using %s; wait for it, or name another directory",
                  directory);
        return NULL;
    }
    return g_steal_pointer(&journal);
}

/* Removes only files that are named as cordon's logs are, since the directory may hold the user's
 * files too. */
static void remove_logs(const char *logs)
{
    g_autoptr(GDir) directory = g_dir_open(logs, 0, NULL);
    g_autoptr(GRegex) ours = g_regex_new("^\\d+-[\\w-]+\\.(cuda|hip)(sim)?\\.[a-z-]+\\d+\\.log"
                                         "(\\.rank\\d+)?(\\.process\\d+)?(\\.tensors|\\.profile)?$",
                                         G_REGEX_RAW, 0, NULL);
    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        g_autofree char *path = g_build_filename(logs, name, NULL);
        if (g_regex_match(ours, name, 0, NULL) || g_str_equal(name, "tensors.count"))
            files_remove_tree(path);
    }
}

/* Whether the directory has no journal, or one that begins as cordon's do, however short it is. */
static bool may_replace_journal(const char *directory, GError **error)
{
    static const char *const BEGINNINGS[] = {"{\"event\":\"run\",\"ms\":",
                                             "{\"event\":\"shard\",\"ms\":"};
    g_autofree char *path = g_build_filename(directory, JOURNAL_FILE, NULL);
    g_autoptr(GMappedFile) file =
        g_file_test(path, G_FILE_TEST_IS_REGULAR) ? g_mapped_file_new(path, FALSE, NULL) : NULL;
    size_t size = file ? g_mapped_file_get_length(file) : 0;
    for (size_t i = 0; i < G_N_ELEMENTS(BEGINNINGS); i++)
        if (!size || memcmp(g_mapped_file_get_contents(file), BEGINNINGS[i],
                            MIN(size, strlen(BEGINNINGS[i]))) == 0)
            return true;
    return error_set(error,
                     "%s:1: this is not a journal of cordon's; move it, or name another "
                     "directory with --out",
                     path);
}

Journal *journal_create(const char *directory, GError **error)
{
    g_autoptr(Journal) journal = open_locked(directory, O_CREAT, error);
    if (journal && directory) {
        if (!may_replace_journal(directory, error))
            return NULL;
        g_autofree char *logs = g_build_filename(directory, "logs", NULL);
        if (g_mkdir(logs, 0777) != 0)
            remove_logs(logs);
        /* This fails only if the journal is not a regular file, and then there is nothing to
         * remove. */
        G_GNUC_UNUSED int status = ftruncate(journal->file, 0);
    }
    return g_steal_pointer(&journal);
}

static bool check_header(const json_t *event, const char *path, GError **error)
{
    int64_t format = json_get_int(event, "format");
    if (format > JOURNAL_FORMAT)
        return error_set(error, "%s:1: format %" G_GINT64_FORMAT " is from a later cordon; upgrade",
                         path, format);
    return format > 0 ||
           error_set(error, "%s:1: no run is recorded here; start it again without --resume", path);
}

/* Applies the journal's events, and returns the length of its complete lines, or -1. Only the last
 * line may be incomplete. */
static off_t replay(Record *record, GError **error)
{
    g_autofree char *path = g_build_filename(record->directory, JOURNAL_FILE, NULL);
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
    if (!file) {
        error_set(error, "cannot read %s; name the directory of a run", path);
        return -1;
    }
    const char *text = g_mapped_file_get_contents(file), *end;
    size_t size = g_mapped_file_get_length(file), at = 0;
    for (int line = 1; at < size && (end = memchr(text + at, '\n', size - at)); line++) {
        g_autoptr(json_t) event = json_loadb(text + at, (size_t)(end - text) - at, 0, NULL);
        if (line == 1 && !check_header(event, path, error))
            return -1;
        size_t next = (size_t)(end - text) + 1;
        if (!event && next == size)
            break;
        if (!record_apply(record, event)) {
            error_set(error, "%s:%d: the line is damaged; remove it and those after it", path,
                      line);
            return -1;
        }
        at = next;
    }
    return at || check_header(NULL, path, error) ? (off_t)at : -1;
}

Record *journal_read(const char *directory, GError **error)
{
    g_autoptr(Record) record = record_new(directory);
    if (replay(record, error) < 0)
        return NULL;
    record_conclude(record);
    return g_steal_pointer(&record);
}

Journal *journal_resume(const char *directory, GError **error)
{
    g_autoptr(Journal) journal = open_locked(directory, 0, error);
    off_t length = journal ? replay(journal->record, error) : -1;
    if (length < 0)
        return NULL;
    GStatBuf info = {0};
    fstat(journal->file, &info);
    if (length < info.st_size && ftruncate(journal->file, length) != 0) {
        error_set(error, "cannot repair the journal in %s: %s", directory, g_strerror(errno));
        return NULL;
    }
    journal->started_ms -= (int64_t)(journal->record->seconds * 1000);
    return g_steal_pointer(&journal);
}

Record *journal_record(const Journal *journal)
{
    return journal->record;
}

void journal_listen(Journal *journal, JournalListener listener, void *data)
{
    flush(journal);
    journal->listener = listener;
    journal->data = data;
}

/* Writes the queued events. After a failed write nothing more is written, so that the file has no
 * gap. */
static void flush(Journal *journal)
{
    g_clear_handle_id(&journal->flusher, g_source_remove);
    bool is_kept = journal->file >= 0 && !journal->is_broken;
    g_autoptr(GString) text = g_string_new(NULL);
    for (const GList *link = journal->unwritten.head; is_kept && link; link = link->next) {
        json_append(text, link->data, JSON_COMPACT);
        g_string_append_c(text, '\n');
    }
    int error = is_kept && !files_write_all(journal->file, text->str, text->len) ? errno : 0;
    for (json_t *event; (event = g_queue_pop_head(&journal->unwritten)); json_decref(event))
        if (journal->listener)
            journal->listener(event, journal->data);
    journal->is_broken |= error != 0;
    if (error)
        journal_note(journal, "The journal in %s is incomplete: %s. This report is complete.",
                     journal->record->directory, g_strerror(error));
}

static gboolean on_next_turn(void *journal)
{
    flush(journal);
    return G_SOURCE_REMOVE;
}

/* Secrets are hidden in every field but those that hold names, which cordon and its users look
 * things up by. So a new field is safe unless it is added here. */
static json_t *hide_secrets(const char *key, json_t *value)
{
    static const char *const NAMES[] = {
        "outcome",  "verdict", "name",      "names",      "kind",
        "platform", "device",  "log",       "case",       "id",
        "uuid",     "model",   "reproduce", "version",    "working_directory",
        "purpose",  "commits", "current",   "pin",        "times",
        "mode",     "score",   "tasks",     "jobs",       "host",
        "digest",   "commit",  "sources",   "conditions", "absent",
        NULL};
    return (json_is_string(value) || json_is_array(value) || json_is_object(value)) &&
                   text_index(NAMES, key) < 0
               ? secrets_hide_json(value)
               : json_incref(value);
}

/* The events of one iteration of the main loop go out in one write, so that a kill cannot separate
 * an attempt's end from the verdict that follows from it. A `start` is written before its process
 * is created. */
void journal_write(Journal *journal, const char *event, json_t *fields)
{
    /* A `run` ties the two clocks together, so nothing that could delay it may come between them.
     */
    json_int_t unix_us = g_str_equal(event, "run") ? g_get_real_time() : 0;
    json_int_t ms = clock_now_ms() - journal->started_ms;
    g_autoptr(json_t) line = json_pack("{ss sI so*}", "event", event, "ms", ms, "unix_us",
                                       unix_us ? json_integer(unix_us) : NULL);
    const char *key;
    json_t *value;
    json_object_foreach (fields, key, value)
        if (!json_is_null(value) && !json_is_false(value))
            json_object_set_new_nocheck(line, key, hide_secrets(key, value));
    json_decref(fields);
    bool fits = record_apply(journal->record, line);
    g_assert(fits);
    g_queue_push_tail(&journal->unwritten, g_steal_pointer(&line));
    if (g_str_equal(event, "start") || g_str_equal(event, "finish") ||
        journal->unwritten.length >= MAX_UNWRITTEN)
        flush(journal);
    else if (!journal->flusher)
        journal->flusher = g_idle_add_full(G_PRIORITY_HIGH, on_next_turn, journal, NULL);
}

void journal_note(Journal *journal, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    if (!g_ptr_array_find_with_equal_func(journal->record->notes, text, g_str_equal, NULL))
        journal_write(journal, "note", json_pack("{so}", "text", json_text(text)));
}

void journal_begin_run(Journal *journal, char *const *arguments, const uint64_t *seed,
                       bool is_strict, int tasks)
{
    g_autofree char *here = g_get_current_dir();
    journal_write(journal, "run",
                  json_pack("{si ss so so so sb si}", "format", JOURNAL_FORMAT, "version",
                            CORDON_VERSION, "arguments", json_from_strv(arguments),
                            "working_directory", json_text(here), "seed",
                            seed ? json_integer((json_int_t)*seed) : json_null(), "strict",
                            is_strict, "tasks", tasks));
}

int journal_start(Journal *journal, int task, const char *device, bool is_cross_check,
                  const char *log)
{
    journal_write(journal, "start",
                  json_pack("{si ss? sb ss?}", "task", task, "device", device, "cross_check",
                            is_cross_check, "log", log));
    return (int)journal->record->attempts->len - 1;
}

void journal_end(Journal *journal, int attempt, const AttemptEnd *end)
{
    Result result = *end->result;
    if (result.outcome == OUTCOME_BUSY)
        result.outcome = OUTCOME_INTERRUPTED;
    json_t *fields = json_pack("{si sI so sb si}", "attempt", attempt, "microseconds",
                               (json_int_t)end->microseconds, "case", json_text(end->case_name),
                               "logged", end->logged, "status", end->status);
    json_object_update_new(fields, json_from_result(&result));
    journal_write(journal, "end", fields);
}

void journal_build(Journal *journal, int task, Outcome outcome, int64_t started_us)
{
    journal_write(journal, "build",
                  json_pack("{si sI ss}", "task", task, "microseconds",
                            (json_int_t)(g_get_monotonic_time() - started_us), "outcome",
                            outcome_name(outcome)));
}

void journal_probe(Journal *journal, const char *platform, int device, Outcome outcome,
                   const char *finding, int64_t started_us)
{
    journal_write(journal, "probe",
                  json_pack("{ss so sI ss so}", "platform", platform, "device",
                            json_sprintf("%d", device), "microseconds",
                            (json_int_t)(g_get_monotonic_time() - started_us), "outcome",
                            outcome_name(outcome), "message", json_text(finding)));
}

void journal_verdict(Journal *journal, int task, Verdict verdict, const char *message,
                     const char *detail, const char *reproduce)
{
    journal_write(journal, "verdict",
                  json_pack("{si ss so so so}", "task", task, "verdict", verdict_name(verdict),
                            "message", json_text(message), "detail", json_text(detail), "reproduce",
                            json_text(reproduce)));
}

char *journal_name_log(Journal *journal, int task, const char *stage)
{
    if (!journal->record->directory)
        return NULL;
    const TaskRecord *named = journal->record->tasks->pdata[task];
    g_autofree char *stem = g_strdup(named->name + MAX(0, (int)strlen(named->name) - MAX_LOG_STEM));
    g_strcanon(stem, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_", '-');
    return g_strdup_printf("logs/%d-%s.%s.%s%u.log", task, stem, named->platform, stage,
                           named->attempts->len + 1);
}

char *journal_log_path(const Journal *journal, const char *log)
{
    return log ? g_build_filename(journal->record->directory, log, NULL) : NULL;
}

static int newest_first(const void *a, const void *b)
{
    return strcmp(*(char *const *)b, *(char *const *)a);
}

static void remove_old_runs(const char *runs)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) directory = g_dir_open(runs, 0, NULL);
    for (const char *name; directory && (name = g_dir_read_name(directory));)
        if (g_pattern_match_simple("20?\?-?\?-?\?T*Z-*", name))
            g_ptr_array_add(names, g_build_filename(runs, name, NULL));
    g_ptr_array_sort(names, newest_first);
    for (guint i = KEPT_RUNS; i < names->len; i++) {
        g_autoptr(Journal) dead = open_locked(names->pdata[i], 0, NULL);
        if (dead)
            files_remove_tree(names->pdata[i]);
    }
}

char *journal_new_directory(const char *root, GError **error)
{
    g_autofree char *runs = g_build_filename(root, ".cordon", "runs", NULL);
    g_autofree char *ignore = g_build_filename(root, ".cordon", ".gitignore", NULL);
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *name = g_date_time_format(now, "%FT%H%M%S.%fZ-XXXXXX");
    g_autofree char *path = g_build_filename(runs, name, NULL);
    if (g_mkdir_with_parents(runs, 0777) != 0 || !g_mkdtemp_full(path, 0777)) {
        error_set(error, "cannot create a directory in %s: %s; name a writable one with --out",
                  runs, g_strerror(errno));
        return NULL;
    }
    if (!g_file_test(ignore, G_FILE_TEST_EXISTS))
        g_file_set_contents_full(ignore, "*\n", -1, G_FILE_SET_CONTENTS_NONE, 0666, NULL);
    remove_old_runs(runs);
    return g_steal_pointer(&path);
}
