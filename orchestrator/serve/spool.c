#include "orchestrator/serve/spool.h"

#include "base/files.h"
#include "orchestrator/eval/upload.h"
#include "orchestrator/state/database.h"

#include <errno.h>

enum { FORMAT = 1, FORGOTTEN_AT_ONCE = 200 };

/* With the exclusive lock, the write-ahead log needs no shared memory, and so works on NFS too. */
static const char OPENING[] = "PRAGMA locking_mode = EXCLUSIVE; PRAGMA auto_vacuum = FULL;"
                              "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                              "PRAGMA journal_size_limit = 8000000; PRAGMA foreign_keys = ON;"
                              "BEGIN EXCLUSIVE";

static const char TABLES[] =
    "CREATE TABLE requests (number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE,"
    " digest TEXT NOT NULL, key TEXT NOT NULL, priority INTEGER NOT NULL,"
    " accepted INTEGER NOT NULL, expires INTEGER NOT NULL, answered INTEGER, status TEXT,"
    " journal TEXT, body BLOB);"
    "CREATE INDEX requests_by_age ON requests (answered);"
    "CREATE TABLE files (request INTEGER NOT NULL REFERENCES requests ON DELETE CASCADE,"
    " name TEXT NOT NULL, content BLOB NOT NULL, PRIMARY KEY (request, name));"
    "PRAGMA user_version = 1";

struct Spool {
    Database database;
    int synced_changes; /* SQLite's count of changed rows, at the last sync */
};

void accepted_free(Accepted *accepted)
{
    g_free(accepted->id);
    g_free(accepted->digest);
    g_free(accepted->key);
    g_free(accepted);
}

static bool fail(const Spool *spool, GError **error)
{
    sqlite3 *connection = spool->database.connection;
    if (sqlite3_errcode(connection) == SQLITE_BUSY)
        return error_set(error, "another server is using %s; name another directory with --spool",
                         spool->database.path);
    return error_set(error, "%s: %s; make room there, or name another directory with --spool",
                     spool->database.path, sqlite3_errmsg(connection));
}

static bool execute(const Spool *spool, const char *sql, GError **error)
{
    return database_execute(&spool->database, sql, NULL) || fail(spool, error);
}

static bool complete(const Spool *spool, sqlite3_stmt *statement, GError **error)
{
    return sqlite3_step(statement) == SQLITE_DONE || fail(spool, error);
}

/* Returns false at the end of the rows too. */
static bool next_row(const Spool *spool, sqlite3_stmt *query, GError **error)
{
    int code = sqlite3_step(query);
    return code == SQLITE_ROW || (code != SQLITE_DONE && fail(spool, error));
}

static void bind_bytes(sqlite3_stmt *statement, int parameter, GBytes *bytes)
{
    size_t size = 0;
    const void *data = g_bytes_get_data(bytes, &size);
    sqlite3_bind_blob64(statement, parameter, size ? data : "", size, SQLITE_STATIC);
}

static GBytes *column_bytes(sqlite3_stmt *query, int column)
{
    const void *data = sqlite3_column_blob(query, column);
    return g_bytes_new(data, (size_t)sqlite3_column_bytes(query, column));
}

static json_t *column_json(sqlite3_stmt *query, int column)
{
    return json_loads((const char *)sqlite3_column_text(query, column), 0, NULL);
}

/* The server removes files from its directory, so it takes none that holds anybody else's. The mark
 * also keeps `cordon run` from taking uploaded problems for the project's tasks. */
static bool claim_directory(const char *directory, GError **error)
{
    g_autofree char *mark = g_build_filename(directory, FILES_CANDIDATES_MARK, NULL);
    g_autofree char *ignore = g_build_filename(directory, ".gitignore", NULL);
    g_autoptr(GDir) entries =
        g_mkdir_with_parents(directory, 0700) == 0 ? g_dir_open(directory, 0, NULL) : NULL;
    if (!entries)
        return error_set(error, "cannot use %s: %s; name a writable directory with --spool",
                         directory, g_strerror(errno));
    if (g_file_test(mark, G_FILE_TEST_EXISTS))
        return true;
    for (const char *name; (name = g_dir_read_name(entries));)
        if (!g_str_equal(name, "lost+found"))
            return error_set(error, "%s holds other files; name a new directory with --spool",
                             directory);
    return files_write(mark, "", 0, 0666, error) && files_write(ignore, "*\n", -1, 0666, error);
}

static bool check_format(const Spool *spool, GError **error)
{
    g_autoptr(sqlite3_stmt) query = database_prepare(&spool->database, "PRAGMA user_version", NULL);
    if (!next_row(spool, query, error))
        return false;
    int format = sqlite3_column_int(query, 0);
    sqlite3_reset(query);
    if (format && format != FORMAT)
        return error_set(error,
                         "%s is from a later cordon; upgrade, or name another directory "
                         "with --spool",
                         spool->database.path);
    return format || execute(spool, TABLES, error);
}

Spool *spool_open(const char *directory, GError **error)
{
    g_autoptr(Spool) spool = g_new0(Spool, 1);
    /* The last server may have been killed before it synced. */
    spool->synced_changes = -1;
    Database *database = &spool->database;
    database->path = g_build_filename(directory, "spool.db", NULL);
    if (!claim_directory(directory, error) ||
        (sqlite3_open(database->path, &database->connection) != SQLITE_OK && !fail(spool, error)))
        return NULL;
    /* A server that has just been killed may not have gone yet. */
    sqlite3_busy_timeout(database->connection, 1000);
    if (!execute(spool, OPENING, error) || !check_format(spool, error) ||
        !execute(spool, "COMMIT", error))
        return NULL;
    g_autofree char *runs = g_build_filename(directory, "runs", NULL);
    files_remove_tree(runs);
    mkdir(runs, 0700);
    return g_steal_pointer(&spool);
}

void spool_close(Spool *spool)
{
    database_close(&spool->database);
    g_free(spool);
}

/* SQLite could sync its write-ahead log at each commit, but then requests could not share a sync.
 */
bool spool_sync(Spool *spool, GError **error)
{
    sqlite3 *connection = spool->database.connection;
    if (spool->synced_changes == sqlite3_total_changes(connection))
        return true;
    sqlite3_file *log = NULL;
    sqlite3_file_control(connection, "main", SQLITE_FCNTL_JOURNAL_POINTER, &log);
    if (log->pMethods->xSync(log, SQLITE_SYNC_NORMAL) != SQLITE_OK)
        return error_set(error, "cannot sync %s: %s", spool->database.path, g_strerror(errno));
    spool->synced_changes = sqlite3_total_changes(connection);
    return true;
}

bool spool_add(Spool *spool, Accepted *accepted, GBytes *body, GError **error)
{
    g_autoptr(sqlite3_stmt) insert =
        database_prepare(&spool->database,
                         "INSERT INTO requests (id, digest, key, priority, accepted, expires, body)"
                         " VALUES (?, ?, ?, ?, ?, ?, ?)",
                         accepted->id);
    database_bind(insert, 2, accepted->digest);
    database_bind(insert, 3, accepted->key);
    sqlite3_bind_int(insert, 4, accepted->priority);
    sqlite3_bind_int64(insert, 5, accepted->accepted_ms);
    sqlite3_bind_int64(insert, 6, accepted->expires_ms);
    bind_bytes(insert, 7, body);
    bool ok = complete(spool, insert, error);
    accepted->number = sqlite3_last_insert_rowid(spool->database.connection);
    return ok;
}

GPtrArray *spool_list_unanswered(Spool *spool, GError **error)
{
    g_autoptr(sqlite3_stmt) query =
        database_prepare(&spool->database,
                         "SELECT number, id, digest, key, priority, accepted, expires, length(body)"
                         " FROM requests WHERE answered IS NULL ORDER BY number",
                         NULL);
    g_autoptr(GPtrArray) list = g_ptr_array_new_with_free_func((GDestroyNotify)accepted_free);
    while (next_row(spool, query, error)) {
        Accepted accepted = {sqlite3_column_int64(query, 0), database_text(query, 1),
                             database_text(query, 2),        database_text(query, 3),
                             sqlite3_column_int(query, 4),   sqlite3_column_int64(query, 5),
                             sqlite3_column_int64(query, 6), sqlite3_column_int64(query, 7)};
        g_ptr_array_add(list, g_memdup2(&accepted, sizeof accepted));
    }
    if (*error)
        return NULL;
    g_ptr_array_set_free_func(list, NULL);
    return g_steal_pointer(&list);
}

GBytes *spool_read_body(Spool *spool, int64_t number, GError **error)
{
    g_autoptr(sqlite3_stmt) query =
        database_prepare(&spool->database, "SELECT body FROM requests WHERE number = ?", NULL);
    sqlite3_bind_int64(query, 1, number);
    if (sqlite3_step(query) == SQLITE_ROW)
        return column_bytes(query, 0);
    fail(spool, error);
    return NULL;
}

static bool add_files(const Spool *spool, int64_t number, const json_t *files, GError **error)
{
    const char *name;
    json_t *file;
    json_object_foreach ((json_t *)files, name, file) {
        g_autoptr(GBytes) content = upload_decode(file);
        g_autoptr(sqlite3_stmt) insert = database_prepare(
            &spool->database, "INSERT INTO files (name, request, content) VALUES (?, ?, ?)", name);
        sqlite3_bind_int64(insert, 2, number);
        bind_bytes(insert, 3, content);
        if (!complete(spool, insert, error))
            return false;
    }
    return true;
}

bool spool_answer(Spool *spool, int64_t number, const json_t *status, const json_t *journal,
                  const json_t *files, GError **error)
{
    g_autoptr(GString) text = json_line(status), events = journal ? json_line(journal) : NULL;
    g_autoptr(sqlite3_stmt) update = database_prepare(
        &spool->database,
        "UPDATE requests SET status = ?, journal = ?, answered = ?, body = NULL WHERE number = ?",
        text->str);
    database_bind(update, 2, events ? events->str : NULL);
    sqlite3_bind_int64(update, 3, g_get_real_time() / 1000);
    sqlite3_bind_int64(update, 4, number);
    bool ok = execute(spool, "BEGIN", error) && complete(spool, update, error) &&
              add_files(spool, number, files, error) && execute(spool, "COMMIT", error);
    if (!ok)
        execute(spool, "ROLLBACK", NULL);
    return ok;
}

char *spool_read_digest(Spool *spool, const char *id, GError **error)
{
    g_autoptr(sqlite3_stmt) query =
        database_prepare(&spool->database, "SELECT digest FROM requests WHERE id = ?", id);
    return next_row(spool, query, error) ? database_text(query, 0) : NULL;
}

json_t *spool_read_status(Spool *spool, const char *id, bool in_full, GError **error)
{
    g_autoptr(sqlite3_stmt) query = database_prepare(
        &spool->database,
        "SELECT status, journal, number FROM requests WHERE id = ? AND answered NOT NULL", id);
    g_autoptr(json_t) status = next_row(spool, query, error) ? column_json(query, 0) : NULL;
    if (!status || !in_full)
        return g_steal_pointer(&status);
    json_t *contents = json_object();
    json_object_set_new(status, "journal", column_json(query, 1));
    json_object_set_new(status, "contents", contents);
    g_autoptr(sqlite3_stmt) files = database_prepare(
        &spool->database, "SELECT name, content FROM files WHERE request = ?", NULL);
    sqlite3_bind_int64(files, 1, sqlite3_column_int64(query, 2));
    while (next_row(spool, files, error)) {
        g_autoptr(GBytes) content = column_bytes(files, 1);
        g_autoptr(json_t) file = upload_encode(content);
        json_object_set(contents, (const char *)sqlite3_column_text(files, 0),
                        json_object_get(file, "base64"));
    }
    return *error ? NULL : g_steal_pointer(&status);
}

GBytes *spool_read_file(Spool *spool, const char *id, const char *name, GError **error)
{
    g_autoptr(sqlite3_stmt) query = database_prepare(
        &spool->database,
        "SELECT content FROM files JOIN requests ON request = number WHERE id = ? AND name = ?",
        id);
    database_bind(query, 2, name);
    return next_row(spool, query, error) ? column_bytes(query, 0) : NULL;
}

bool spool_forget(Spool *spool, int64_t before_ms)
{
    g_autoptr(sqlite3_stmt) removal =
        database_prepare(&spool->database,
                         "DELETE FROM requests WHERE number IN"
                         " (SELECT number FROM requests WHERE answered < ? LIMIT ?)",
                         NULL);
    sqlite3_bind_int64(removal, 1, before_ms);
    sqlite3_bind_int(removal, 2, FORGOTTEN_AT_ONCE);
    return complete(spool, removal, NULL) &&
           sqlite3_changes(spool->database.connection) == FORGOTTEN_AT_ONCE;
}
