#include "orchestrator/state/hazards.h"

#include "base/clock.h"

/* After this many days a task that collided runs beside others again, in case it has been fixed. */
enum { COLLISION_DAYS = 30 };

static void hazard_free(void *data)
{
    KnownHazard *hazard = data;
    g_free(hazard->locks);
    g_free(hazard->note);
    g_free(hazard);
}

GHashTable *hazards_recall(History *history, GError **error)
{
    g_autoptr(GHashTable) all = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, hazard_free);
    g_autoptr(sqlite3_stmt) query = history_prepare(
        history,
        "SELECT platform || ' ' || name, kind, since, locks, note FROM hazards WHERE project = ?");
    int64_t oldest_s = clock_unix_seconds() - (int64_t)COLLISION_DAYS * HISTORY_DAY_S;
    int status;
    while ((status = sqlite3_step(query)) == SQLITE_ROW) {
        Hazard kind = hazard_from_name((const char *)sqlite3_column_text(query, 1));
        int64_t since_s = sqlite3_column_int64(query, 2);
        if (kind == HAZARD_COLLIDES && since_s < oldest_s)
            continue;
        KnownHazard hazard = {kind, since_s, database_text(query, 3), database_text(query, 4)};
        g_hash_table_insert(all, database_text(query, 0), g_memdup2(&hazard, sizeof hazard));
    }
    return status == SQLITE_DONE || database_fail(history_database(history), error)
               ? g_steal_pointer(&all)
               : NULL;
}

bool hazards_store(History *history, const char *name, const char *platform,
                   const KnownHazard *hazard, GError **error)
{
    g_autoptr(sqlite3_stmt) statement = history_prepare(
        history, hazard->kind == HAZARD_NONE
                     ? "DELETE FROM hazards WHERE project = ? AND name = ? AND platform = ?"
                     : "REPLACE INTO hazards VALUES (?, ?, ?, ?, ?, ?, ?)");
    database_bind(statement, 2, name);
    database_bind(statement, 3, platform);
    if (hazard->kind != HAZARD_NONE) {
        database_bind(statement, 4, hazard_name(hazard->kind));
        sqlite3_bind_int64(statement, 5, hazard->since_s);
        database_bind(statement, 6, hazard->locks);
        database_bind(statement, 7, hazard->note);
    }
    return database_complete(history_database(history), statement, error);
}
