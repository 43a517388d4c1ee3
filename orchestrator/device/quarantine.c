#include "orchestrator/device/quarantine.h"

#include <errno.h>
#include <sqlite3.h>

enum { FORMAT = 1, BUSY_TIMEOUT_MS = 10000 };

struct QuarantineList {
    sqlite3 *database;
    char *path;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

/* Entry N takes the database from format N to N + 1. */
static const char *const MIGRATIONS[FORMAT] = {
    "CREATE TABLE quarantine (uuid TEXT PRIMARY KEY, platform TEXT NOT NULL, model TEXT NOT NULL,"
    " reason TEXT NOT NULL, since INTEGER NOT NULL, until INTEGER, strikes INTEGER NOT NULL,"
    " lifted INTEGER)",
};

/* The cool-off is an hour, four times as long with each relapse, and at most 30 days. A device that
 * has been well for 30 days starts again. Another run's verdict on a device that is still cooling
 * off is no relapse, and changes nothing. */
static const char ADD[] =
    "INSERT INTO quarantine VALUES (?1, ?2, ?3, ?4, ?5, CASE WHEN ?6 THEN ?5 + 3600 END, 1, NULL)"
    " ON CONFLICT (uuid) DO UPDATE SET reason = ?4, since = ?5, lifted = NULL,"
    "  strikes = CASE WHEN ?5 - lifted > 30 * 86400 THEN 1 ELSE strikes + 1 END,"
    "  until = CASE WHEN NOT ?6 THEN NULL WHEN ?5 - lifted > 30 * 86400 THEN ?5 + 3600"
    "          ELSE ?5 + min(3600 << 2 * min(strikes, 8), 30 * 86400) END"
    " WHERE NOT ?6 OR lifted IS NOT NULL OR until <= ?5";

static bool fail(const QuarantineList *list, GError **error)
{
    int code = sqlite3_errcode(list->database);
    return error_set(error, "%s: %s; %s", list->path, sqlite3_errmsg(list->database),
                     code == SQLITE_CORRUPT || code == SQLITE_NOTADB
                         ? "restore it, or move it away to start with an empty quarantine list"
                         : "name a writable directory with --state");
}

static sqlite3_stmt *prepare(const QuarantineList *list, const char *sql, const char *uuid)
{
    sqlite3_stmt *statement = NULL;
    sqlite3_prepare_v2(list->database, sql, -1, &statement, NULL);
    if (statement && uuid)
        sqlite3_bind_text(statement, 1, uuid, -1, SQLITE_STATIC);
    return statement;
}

static bool execute(const QuarantineList *list, const char *sql, GError **error)
{
    return sqlite3_exec(list->database, sql, NULL, NULL, NULL) == SQLITE_OK || fail(list, error);
}

static bool read_format(const QuarantineList *list, int *format, GError **error)
{
    g_autoptr(sqlite3_stmt) query = prepare(list, "PRAGMA user_version", NULL);
    if (!query || sqlite3_step(query) != SQLITE_ROW)
        return fail(list, error);
    *format = sqlite3_column_int(query, 0);
    return (*format >= 0 && *format <= FORMAT) ||
           error_set(error,
                     "%s has format %d, from a later cordon than this one; upgrade, or name "
                     "another directory with --state",
                     list->path, *format);
}

static bool migrate(const QuarantineList *list, GError **error)
{
    int format = 0;
    if (!read_format(list, &format, error))
        return false;
    if (format == FORMAT)
        return true;
    /* Read again under the lock: another run may have got there first. */
    bool ok = execute(list, "BEGIN IMMEDIATE", error) && read_format(list, &format, error);
    for (; ok && format < FORMAT; format++)
        ok = execute(list, MIGRATIONS[format], error);
    g_autofree char *commit = g_strdup_printf("PRAGMA user_version = %d; COMMIT", FORMAT);
    return ok && execute(list, commit, error);
}

QuarantineList *quarantine_open(const char *state_directory, GError **error)
{
    if (g_mkdir_with_parents(state_directory, 0777) != 0) {
        error_set(error, "cannot create %s: %s; name a writable directory with --state",
                  state_directory, g_strerror(errno));
        return NULL;
    }
    g_autoptr(QuarantineList) list = g_new0(QuarantineList, 1);
    list->path = g_build_filename(state_directory, "state.db", NULL);
    if (sqlite3_open(list->path, &list->database) != SQLITE_OK) {
        fail(list, error);
        return NULL;
    }
    sqlite3_busy_timeout(list->database, BUSY_TIMEOUT_MS);
    return migrate(list, error) ? g_steal_pointer(&list) : NULL;
}

void quarantine_close(QuarantineList *list)
{
    sqlite3_close(list->database);
    g_free(list->path);
    g_free(list);
}

static void entry_clear(void *data)
{
    Quarantine *entry = data;
    g_free(entry->uuid);
    g_free(entry->platform);
    g_free(entry->model);
    g_free(entry->reason);
}

static char *column_text(sqlite3_stmt *query, int column)
{
    return g_strdup((const char *)sqlite3_column_text(query, column));
}

GArray *quarantine_find(QuarantineList *list, const char *uuid, GError **error)
{
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(Quarantine));
    g_array_set_clear_func(found, entry_clear);
    g_autoptr(sqlite3_stmt) query =
        prepare(list,
                "SELECT uuid, platform, model, reason, since, until, strikes FROM quarantine"
                " WHERE lifted IS NULL AND (?1 IS NULL OR uuid = ?1) ORDER BY uuid",
                uuid);
    int status = SQLITE_ERROR;
    while (query && (status = sqlite3_step(query)) == SQLITE_ROW) {
        Quarantine entry = {column_text(query, 0),          column_text(query, 1),
                            column_text(query, 2),          column_text(query, 3),
                            sqlite3_column_int64(query, 4), sqlite3_column_int64(query, 5),
                            sqlite3_column_int(query, 6)};
        g_array_append_val(found, entry);
    }
    return status == SQLITE_DONE || fail(list, error) ? g_steal_pointer(&found) : NULL;
}

static bool complete(const QuarantineList *list, sqlite3_stmt *statement, GError **error)
{
    return (statement && sqlite3_step(statement) == SQLITE_DONE) || fail(list, error);
}

bool quarantine_add(QuarantineList *list, const Quarantine *entry, bool has_cool_off,
                    GError **error)
{
    g_autoptr(sqlite3_stmt) statement = prepare(list, ADD, entry->uuid);
    sqlite3_bind_text(statement, 2, entry->platform, -1, SQLITE_STATIC);
    sqlite3_bind_text(statement, 3, entry->model, -1, SQLITE_STATIC);
    sqlite3_bind_text(statement, 4, entry->reason, -1, SQLITE_STATIC);
    sqlite3_bind_int64(statement, 5, entry->since_s);
    sqlite3_bind_int(statement, 6, has_cool_off);
    return complete(list, statement, error);
}

bool quarantine_lift(QuarantineList *list, const char *uuid, int64_t now_s, GError **error)
{
    g_autoptr(sqlite3_stmt) statement =
        prepare(list, "UPDATE quarantine SET lifted = ?2 WHERE uuid = ?1 AND until <= ?2", uuid);
    sqlite3_bind_int64(statement, 2, now_s);
    return complete(list, statement, error);
}

bool quarantine_clear(QuarantineList *list, const char *uuid, GError **error)
{
    g_autoptr(sqlite3_stmt) statement =
        prepare(list, "DELETE FROM quarantine WHERE uuid = ?1", uuid);
    return complete(list, statement, error);
}

char *quarantine_format_time(int64_t unix_s)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(unix_s);
    return time ? g_date_time_format(time, "%F %R UTC") : g_strdup("an unknown time");
}

char *quarantine_describe_end(const Quarantine *entry)
{
    g_autofree char *time = quarantine_format_time(entry->until_s);
    return g_strconcat("until ", entry->until_s ? time : "it is cleared", NULL);
}
