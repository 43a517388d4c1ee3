#include "orchestrator/state/history.h"

#include "base/clock.h"

enum { MAX_BYTES = 64 << 20, HURRIED_TIMEOUT_MS = 500 };

struct History {
    Database database;
    char *project;
    int64_t oldest_s; /* records from before this Unix time are ignored */
    bool is_writing;
    sqlite3_stmt *recall, *store, *remove; /* ?1 to ?4 are the key */
};

History *history_open(const char *state_directory, const char *project, GError **error)
{
    g_autoptr(History) history = g_new(History, 1);
    *history = (History){.project = g_strdup(project),
                         .oldest_s = clock_unix_seconds() - (int64_t)HISTORY_DAYS * HISTORY_DAY_S};
    Database *database = &history->database;
    if (!database_open(database, state_directory, error))
        return NULL;
    history->recall = database_prepare(
        database,
        "SELECT model, ran, marks, microseconds, failing, failed_case, trouble, troubled,"
        " fingerprint FROM tasks WHERE project = ?1 AND name = ?2 AND platform = ?3 AND ran >= ?4"
        " ORDER BY ran DESC",
        history->project);
    history->store = database_prepare(
        database, "REPLACE INTO tasks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, substr(?, 1, 200), ?, ?)",
        history->project);
    history->remove = database_prepare(
        database, "DELETE FROM tasks WHERE project = ? AND name = ? AND platform = ? AND model = ?",
        history->project);
    return (history->recall && history->store && history->remove) || database_fail(database, error)
               ? g_steal_pointer(&history)
               : NULL;
}

void history_close(History *history)
{
    sqlite3_finalize(history->recall);
    sqlite3_finalize(history->store);
    sqlite3_finalize(history->remove);
    database_close(&history->database);
    g_free(history->project);
    g_free(history);
}

sqlite3_stmt *history_prepare(const History *history, const char *sql)
{
    return database_prepare(&history->database, sql, history->project);
}

const Database *history_database(const History *history)
{
    return &history->database;
}

bool history_begin_reading(History *history, GError **error)
{
    history->is_writing = false;
    return database_execute(&history->database, "BEGIN", error);
}

bool history_begin_writing(History *history, bool is_hurried, GError **error)
{
    history->is_writing = true;
    if (is_hurried)
        sqlite3_busy_timeout(history->database.connection, HURRIED_TIMEOUT_MS);
    return database_execute(&history->database, "BEGIN IMMEDIATE", error);
}

static bool is_too_large(const History *history)
{
    g_autoptr(sqlite3_stmt) query = database_prepare(
        &history->database,
        "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count,"
        " pragma_freelist_count, pragma_page_size WHERE EXISTS (SELECT 1 FROM tasks)",
        NULL);
    return sqlite3_step(query) == SQLITE_ROW && sqlite3_column_int64(query, 0) > MAX_BYTES;
}

/* Deletes old records. Finding old tasks needs a scan of the whole table, so that is done only when
 * the database is too large. */
static bool forget(const History *history, GError **error)
{
    const Database *database = &history->database;
    g_autoptr(sqlite3_stmt) days =
        database_prepare(database, "DELETE FROM device_days WHERE day < ?", NULL);
    sqlite3_bind_int64(days, 1, history->oldest_s);
    bool ok = database_complete(database, days, error);
    while (ok && is_too_large(history))
        ok = database_execute(database,
                              "DELETE FROM tasks WHERE (project, name, platform, model) IN"
                              " (SELECT project, name, platform, model FROM tasks ORDER BY ran"
                              " LIMIT (SELECT count(*) / 4 + 1 FROM tasks))",
                              error);
    return ok;
}

bool history_commit(History *history, GError **error)
{
    return (!history->is_writing || forget(history, error)) &&
           database_execute(&history->database, "COMMIT", error);
}

static void past_clear(void *data)
{
    TaskPast *past = data;
    g_free(past->model);
    g_free(past->failed_cases);
    g_free(past->trouble);
    g_free(past->fingerprint);
}

GArray *history_recall(History *history, const char *name, const char *platform, GError **error)
{
    g_autoptr(GArray) pasts = g_array_new(FALSE, FALSE, sizeof(TaskPast));
    g_array_set_clear_func(pasts, past_clear);
    sqlite3_stmt *query = history->recall;
    database_bind(query, 2, name);
    database_bind(query, 3, platform);
    sqlite3_bind_int64(query, 4, history->oldest_s);
    int status;
    while ((status = sqlite3_step(query)) == SQLITE_ROW) {
        TaskPast past = {.model = database_text(query, 0),
                         .ran_s = sqlite3_column_int64(query, 1),
                         .microseconds = sqlite3_column_int64(query, 3),
                         .is_failing = sqlite3_column_int(query, 4),
                         .failed_cases = database_text(query, 5),
                         .trouble = database_text(query, 6),
                         .troubled_s = sqlite3_column_int64(query, 7),
                         .fingerprint = database_text(query, 8)};
        g_strlcpy(past.marks, (const char *)sqlite3_column_text(query, 2), sizeof past.marks);
        g_array_append_val(pasts, past);
    }
    bool ok = status == SQLITE_DONE || database_fail(&history->database, error);
    sqlite3_reset(query);
    return ok ? g_steal_pointer(&pasts) : NULL;
}

bool history_has_trouble(const GArray *pasts)
{
    for (guint i = 0; i < pasts->len; i++)
        if (g_array_index(pasts, TaskPast, i).troubled_s)
            return true;
    return false;
}

TaskPast *history_find(const GArray *pasts, const char *model)
{
    for (guint i = 0; pasts && i < pasts->len; i++)
        if (g_str_equal(g_array_index(pasts, TaskPast, i).model, model))
            return &g_array_index(pasts, TaskPast, i);
    return NULL;
}

bool history_store(History *history, const char *name, const char *platform, const TaskPast *past,
                   GError **error)
{
    sqlite3_stmt *statement = *past->marks ? history->store : history->remove;
    database_bind(statement, 2, name);
    database_bind(statement, 3, platform);
    database_bind(statement, 4, past->model);
    if (*past->marks) {
        sqlite3_bind_int64(statement, 5, past->ran_s);
        database_bind(statement, 6, past->marks);
        sqlite3_bind_int64(statement, 7, past->microseconds);
        sqlite3_bind_int(statement, 8, past->is_failing);
        database_bind(statement, 9, past->failed_cases);
        database_bind(statement, 10, past->trouble);
        sqlite3_bind_int64(statement, 11, past->troubled_s);
        database_bind(statement, 12, past->fingerprint);
    }
    return database_complete(&history->database, statement, error);
}

bool history_add_device(History *history, const DeviceDay *day, GError **error)
{
    g_autoptr(sqlite3_stmt) statement = database_prepare(
        &history->database,
        "INSERT INTO device_days VALUES (?2, ?1, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT (day, uuid)"
        " DO UPDATE SET attempts = attempts + ?5, failed = failed + ?6, excused = excused + ?7,"
        " quarantine = coalesce(?8, quarantine)",
        day->uuid);
    sqlite3_bind_int64(statement, 2, day->day_s);
    database_bind(statement, 3, day->platform);
    database_bind(statement, 4, day->model);
    sqlite3_bind_int64(statement, 5, day->attempts);
    sqlite3_bind_int64(statement, 6, day->failed);
    sqlite3_bind_int64(statement, 7, day->excused);
    database_bind(statement, 8, day->quarantine);
    return database_complete(&history->database, statement, error);
}

static void day_clear(void *data)
{
    DeviceDay *day = data;
    g_free(day->uuid);
    g_free(day->platform);
    g_free(day->model);
    g_free(day->quarantine);
}

GArray *history_devices(History *history, GError **error)
{
    g_autoptr(GArray) days = g_array_new(FALSE, FALSE, sizeof(DeviceDay));
    g_array_set_clear_func(days, day_clear);
    g_autoptr(sqlite3_stmt) query =
        database_prepare(&history->database,
                         "SELECT day, uuid, platform, model, attempts, failed, excused, quarantine"
                         " FROM device_days WHERE day >= ? ORDER BY uuid, day",
                         NULL);
    sqlite3_bind_int64(query, 1, history->oldest_s);
    int status;
    while ((status = sqlite3_step(query)) == SQLITE_ROW) {
        DeviceDay day = {sqlite3_column_int64(query, 0), database_text(query, 1),
                         database_text(query, 2),        database_text(query, 3),
                         sqlite3_column_int64(query, 4), sqlite3_column_int64(query, 5),
                         sqlite3_column_int64(query, 6), database_text(query, 7)};
        g_array_append_val(days, day);
    }
    return status == SQLITE_DONE || database_fail(&history->database, error)
               ? g_steal_pointer(&days)
               : NULL;
}
