#include "orchestrator/device/quarantine.h"

#include "base/secrets.h"
#include "orchestrator/state/database.h"

struct QuarantineList {
    Database database;
};

/* The cool-off is an hour, four times as long with each relapse, and at most 30 days. A device that
 * has been well for 30 days starts again. Another run's verdict on a device that is still cooling
 * off is no relapse, and changes nothing. */
static const char ADD[] =
    "INSERT INTO quarantine"
    " VALUES (?1, ?2, ?3, ?4, ?5, CASE WHEN ?6 THEN ?5 + 3600 END, 1, NULL, ?7)"
    " ON CONFLICT (uuid) DO UPDATE SET reason = ?4, since = ?5, lifted = NULL,"
    "  level = coalesce(?7, CASE WHEN ?6 AND lifted IS NULL THEN level END),"
    "  strikes = CASE WHEN ?5 - lifted > 30 * 86400 THEN 1 ELSE strikes + 1 END,"
    "  until = CASE WHEN NOT ?6 THEN NULL WHEN ?5 - lifted > 30 * 86400 THEN ?5 + 3600"
    "          ELSE ?5 + min(3600 << 2 * min(strikes, 8), 30 * 86400) END"
    " WHERE NOT ?6 OR lifted IS NOT NULL OR until <= ?5";

QuarantineList *quarantine_open(const char *state_directory, GError **error)
{
    g_autoptr(QuarantineList) list = g_new(QuarantineList, 1);
    if (!database_open(&list->database, state_directory, error))
        return NULL;
    /* Read the whole list once, so that a damaged one stops the run now. If the damage were found
     * later, the run would use devices that the list is meant to keep out. */
    g_autoptr(GArray) all = quarantine_find(list, NULL, error);
    return all ? g_steal_pointer(&list) : NULL;
}

void quarantine_close(QuarantineList *list)
{
    database_close(&list->database);
    g_free(list);
}

static void entry_clear(void *data)
{
    Quarantine *entry = data;
    g_free(entry->uuid);
    g_free(entry->platform);
    g_free(entry->model);
    g_free(entry->reason);
    g_free(entry->level);
}

GArray *quarantine_find(QuarantineList *list, const char *uuid, GError **error)
{
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(Quarantine));
    g_array_set_clear_func(found, entry_clear);
    g_autoptr(sqlite3_stmt) query = database_prepare(
        &list->database,
        "SELECT uuid, platform, model, reason, since, CASE WHEN level IS NULL THEN until END,"
        " strikes, level, until FROM quarantine"
        " WHERE lifted IS NULL AND (?1 IS NULL OR uuid = ?1) ORDER BY uuid",
        uuid);
    int status = SQLITE_ERROR;
    while (query && (status = sqlite3_step(query)) == SQLITE_ROW) {
        Quarantine entry = {database_text(query, 0),        database_text(query, 1),
                            database_text(query, 2),        database_text(query, 3),
                            sqlite3_column_int64(query, 4), sqlite3_column_int64(query, 5),
                            sqlite3_column_int(query, 6),   database_text(query, 7),
                            sqlite3_column_int64(query, 8)};
        g_array_append_val(found, entry);
    }
    return status == SQLITE_DONE || database_fail(&list->database, error) ? g_steal_pointer(&found)
                                                                          : NULL;
}

bool quarantine_add(QuarantineList *list, const Quarantine *entry, bool has_cool_off,
                    GError **error)
{
    g_autoptr(sqlite3_stmt) statement = database_prepare(&list->database, ADD, entry->uuid);
    database_bind(statement, 2, entry->platform);
    database_bind(statement, 3, entry->model);
    g_autofree char *reason = secrets_hide(entry->reason);
    database_bind(statement, 4, reason);
    sqlite3_bind_int64(statement, 5, entry->since_s);
    sqlite3_bind_int(statement, 6, has_cool_off);
    database_bind(statement, 7, entry->level);
    return database_complete(&list->database, statement, error);
}

bool quarantine_lift(QuarantineList *list, const char *uuid, int64_t now_s, GError **error)
{
    g_autoptr(sqlite3_stmt) statement = database_prepare(
        &list->database, "UPDATE quarantine SET lifted = ?2 WHERE uuid = ?1 AND until <= ?2", uuid);
    sqlite3_bind_int64(statement, 2, now_s);
    return database_complete(&list->database, statement, error);
}

bool quarantine_clear(QuarantineList *list, const char *uuid, GError **error)
{
    g_autoptr(sqlite3_stmt) statement =
        database_prepare(&list->database, "DELETE FROM quarantine WHERE uuid = ?1", uuid);
    return database_complete(&list->database, statement, error);
}

char *quarantine_format_time(int64_t unix_s)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(unix_s);
    return time ? g_date_time_format(time, "%F %R UTC") : g_strdup("an unknown time");
}

char *quarantine_describe_end(const Quarantine *entry)
{
    g_autofree char *time = quarantine_format_time(entry->retest_s);
    return entry->level ? g_strdup_printf("until it passes `cordon health --level %s` after %s",
                                          entry->level, time)
                        : g_strconcat("until ", entry->until_s ? time : "it is cleared", NULL);
}

char *quarantine_describe(const Quarantine *entry)
{
    g_autofree char *since = quarantine_format_time(entry->since_s);
    g_autofree char *until = quarantine_describe_end(entry);
    return g_strdup_printf("%s (since %s, %s)", entry->reason, since, until);
}
