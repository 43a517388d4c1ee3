/* Opens state.db, the SQLite database in the state directory, which holds the quarantine list, the
 * history and the devices' measured rates. The modules for those tables share these helpers. Any
 * number of runs may have the database open at once. */
#pragma once

#include "base/outcome.h"

#include <sqlite3.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

typedef struct {
    sqlite3 *connection;
    char *path;
} Database;

/* Opens the database, creating it or migrating it to the current format. Call database_close even
 * if this fails. */
bool database_open(Database *database, const char *state_directory, GError **error);
void database_close(Database *database);

/* Checks that the state directory can be used, and creates it if it is missing. */
bool database_check_directory(const char *state_directory, GError **error);

/* Sets `error` from the last call into SQLite, with a remedy. Returns false. */
bool database_fail(const Database *database, GError **error);

bool database_execute(const Database *database, const char *sql, GError **error);

/* Prepares a statement, and binds `first` to ?1. A failure returns NULL, which the other calls
 * accept and report. */
sqlite3_stmt *database_prepare(const Database *database, const char *sql, const char *first);

/* Runs a statement that gives no rows, and leaves it ready to run again. */
bool database_complete(const Database *database, sqlite3_stmt *statement, GError **error);

/* The text may be NULL, and must last until the statement has run. */
static inline void database_bind(sqlite3_stmt *statement, int parameter, const char *text)
{
    sqlite3_bind_text(statement, parameter, text, -1, SQLITE_STATIC);
}

static inline char *database_text(sqlite3_stmt *query, int column)
{
    return g_strdup((const char *)sqlite3_column_text(query, column));
}
