#include "orchestrator/state/database.h"

#include <errno.h>
#include <unistd.h>

enum { FORMAT = 3, BUSY_TIMEOUT_MS = 10000 };

/* Entry N takes the database from format N to N + 1. Times are Unix seconds. */
static const char *const MIGRATIONS[FORMAT] = {
    "CREATE TABLE quarantine (uuid TEXT PRIMARY KEY, platform TEXT NOT NULL, model TEXT NOT NULL,"
    " reason TEXT NOT NULL, since INTEGER NOT NULL, until INTEGER, strikes INTEGER NOT NULL,"
    " lifted INTEGER);"
    "CREATE TABLE tasks (project TEXT, name TEXT, platform TEXT, model TEXT, ran INTEGER NOT NULL,"
    " marks TEXT NOT NULL, microseconds INTEGER NOT NULL, failing INTEGER NOT NULL,"
    " failed_case TEXT, trouble TEXT, troubled INTEGER, fingerprint TEXT,"
    " PRIMARY KEY (project, name, platform, model)) WITHOUT ROWID;"
    "CREATE TABLE device_days (day INTEGER, uuid TEXT, platform TEXT NOT NULL, model TEXT NOT NULL,"
    " attempts INTEGER NOT NULL, failed INTEGER NOT NULL, excused INTEGER NOT NULL,"
    " quarantine TEXT, PRIMARY KEY (day, uuid)) WITHOUT ROWID",

    "ALTER TABLE quarantine ADD COLUMN level TEXT;"
    "CREATE TABLE rates (setting TEXT NOT NULL, uuid TEXT NOT NULL, measured INTEGER NOT NULL,"
    " rate REAL NOT NULL);"
    "CREATE INDEX rates_by_setting ON rates (setting, uuid)",

    "CREATE TABLE hazards (project TEXT, name TEXT, platform TEXT, kind TEXT NOT NULL,"
    " since INTEGER NOT NULL, locks TEXT NOT NULL, note TEXT,"
    " PRIMARY KEY (project, name, platform)) WITHOUT ROWID",
};

bool database_fail(const Database *database, GError **error)
{
    int code = sqlite3_errcode(database->connection);
    return error_set(error, "%s: %s; %s", database->path, sqlite3_errmsg(database->connection),
                     code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR
                         ? "restore it, or move it away to start with no quarantine list or history"
                     : code == SQLITE_BUSY ? "end the program that holds it"
                                           : "name a writable directory with --state");
}

sqlite3_stmt *database_prepare(const Database *database, const char *sql, const char *first)
{
    sqlite3_stmt *statement = NULL;
    sqlite3_prepare_v2(database->connection, sql, -1, &statement, NULL);
    if (first)
        database_bind(statement, 1, first);
    return statement;
}

bool database_execute(const Database *database, const char *sql, GError **error)
{
    return sqlite3_exec(database->connection, sql, NULL, NULL, NULL) == SQLITE_OK ||
           database_fail(database, error);
}

bool database_complete(const Database *database, sqlite3_stmt *statement, GError **error)
{
    bool ok = sqlite3_step(statement) == SQLITE_DONE || database_fail(database, error);
    sqlite3_reset(statement);
    return ok;
}

static bool read_format(const Database *database, int *format, GError **error)
{
    g_autoptr(sqlite3_stmt) query = database_prepare(database, "PRAGMA user_version", NULL);
    if (sqlite3_step(query) != SQLITE_ROW)
        return database_fail(database, error);
    *format = sqlite3_column_int(query, 0);
    return (*format >= 0 && *format <= FORMAT) ||
           error_set(error,
                     "%s has format %d, from a later cordon than this one; upgrade, or name "
                     "another directory with --state",
                     database->path, *format);
}

/* Cordon sets the format number when it creates its first tables. So a database that has tables but
 * no format number belongs to another program. */
static bool check_unused(const Database *database, GError **error)
{
    g_autoptr(sqlite3_stmt) query = database_prepare(database, "SELECT 1 FROM sqlite_master", NULL);
    return sqlite3_step(query) != SQLITE_ROW ||
           error_set(error, "%s is another program's database; name another directory with --state",
                     database->path);
}

static bool migrate(const Database *database, GError **error)
{
    int format = 0;
    if (!read_format(database, &format, error))
        return false;
    if (format == FORMAT)
        return true;
    /* Read again under the lock: another run may have got there first. */
    bool ok = database_execute(database, "BEGIN IMMEDIATE", error) &&
              read_format(database, &format, error) && (format || check_unused(database, error));
    for (; ok && format < FORMAT; format++)
        ok = database_execute(database, MIGRATIONS[format], error);
    g_autofree char *commit = g_strdup_printf("PRAGMA user_version = %d; COMMIT", FORMAT);
    return ok && database_execute(database, commit, error);
}

static bool refuse_directory(const char *state_directory, GError **error)
{
    return error_set(error, "cannot write to %s: %s; name a writable directory with --state",
                     state_directory, g_strerror(errno));
}

bool database_check_directory(const char *state_directory, GError **error)
{
    return (g_mkdir_with_parents(state_directory, 0777) == 0 &&
            access(state_directory, W_OK) == 0) ||
           refuse_directory(state_directory, error);
}

/* This keeps SQLite's default rollback journal, because a write-ahead log is not safe in a home
 * directory that the nodes of a cluster share. */
bool database_open(Database *database, const char *state_directory, GError **error)
{
    *database = (Database){.path = g_build_filename(state_directory, "state.db", NULL)};
    if (g_mkdir_with_parents(state_directory, 0777) != 0)
        return refuse_directory(state_directory, error);
    if (sqlite3_open(database->path, &database->connection) != SQLITE_OK)
        return database_fail(database, error);
    sqlite3_busy_timeout(database->connection, BUSY_TIMEOUT_MS);
    return migrate(database, error);
}

void database_close(Database *database)
{
    sqlite3_close(database->connection);
    g_free(database->path);
}
