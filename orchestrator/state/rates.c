#include "orchestrator/state/rates.h"

#define KEPT "9"

/* A query for the median rate. Of an even number of rates it gives the lower middle one. */
#define MEDIAN(rows)                                                                               \
    "SELECT rate FROM rates WHERE setting = ?1 AND " rows " ORDER BY rate LIMIT 1"                 \
    " OFFSET (SELECT (count(*) - 1) / 2 FROM rates WHERE setting = ?1 AND " rows ")"

static sqlite3_stmt *prepare(const Database *database, const char *sql, const char *setting,
                             const char *uuid)
{
    sqlite3_stmt *statement = database_prepare(database, sql, setting);
    database_bind(statement, 2, uuid);
    return statement;
}

bool rates_find(const Database *database, const char *setting, const char *uuid, bool of_others,
                double *median, GError **error)
{
    g_autoptr(sqlite3_stmt) query =
        prepare(database, of_others ? MEDIAN("uuid != ?2") : MEDIAN("uuid = ?2"), setting, uuid);
    int status = sqlite3_step(query);
    *median = status == SQLITE_ROW ? sqlite3_column_double(query, 0) : 0;
    return status == SQLITE_ROW || status == SQLITE_DONE || database_fail(database, error);
}

bool rates_add(const Database *database, const char *setting, const char *uuid, double rate,
               int64_t now_s, GError **error)
{
    g_autoptr(sqlite3_stmt) statement =
        prepare(database,
                "INSERT INTO rates SELECT ?1, ?2, ?3, ?4"
                " WHERE (SELECT count(*) FROM rates WHERE setting = ?1 AND uuid = ?2) < " KEPT,
                setting, uuid);
    sqlite3_bind_int64(statement, 3, now_s);
    sqlite3_bind_double(statement, 4, rate);
    return database_complete(database, statement, error);
}

bool rates_forget(const Database *database, const char *setting, const char *uuid, GError **error)
{
    g_autoptr(sqlite3_stmt) statement =
        prepare(database, "DELETE FROM rates WHERE setting = ?1 AND uuid = ?2", setting, uuid);
    return database_complete(database, statement, error);
}
