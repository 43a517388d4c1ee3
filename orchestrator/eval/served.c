#include "orchestrator/eval/served.h"

#include "orchestrator/eval/confinement.h"
#include "orchestrator/eval/upload.h"
#include "orchestrator/journal/excerpt.h"
#include "orchestrator/project/fields.h"
#include "orchestrator/project/paths.h"
#include "orchestrator/report/report.h"

#include <fcntl.h>
#include <glib-unix.h>

/* The request behind one task of the run. */
typedef struct {
    json_int_t number;
    char *folder; /* of its files; NULL once it has been answered */
} Ticket;

struct Served {
    Channel channel;
    guint watch;
    Evaluation *evaluation;
    Feed *feed;
    Journal *journal;
    const char *root;
    Excerpts *excerpts;
    GArray *tickets;   /* by the tasks' numbers */
    GHashTable *saved; /* the path of each source that has been saved, by the digest of its line */
};

static void ticket_clear(void *ticket)
{
    g_free(((Ticket *)ticket)->folder);
}

Served *served_new(Settings *settings)
{
    const char *spool = g_getenv(SERVED_VARIABLE);
    if (!spool)
        return NULL;
    sandbox_add_path(&settings->outputs, spool, NULL);
    g_unsetenv(SERVED_VARIABLE);
    fcntl(CHANNEL_FD, F_SETFD, FD_CLOEXEC);
    Served *served = g_new0(Served, 1);
    channel_init(&served->channel, CHANNEL_FD);
    served->tickets = g_array_new(FALSE, FALSE, sizeof(Ticket));
    g_array_set_clear_func(served->tickets, ticket_clear);
    served->saved = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return served;
}

void served_free(Served *served)
{
    g_clear_handle_id(&served->watch, g_source_remove);
    g_clear_pointer(&served->excerpts, excerpts_free);
    g_array_unref(served->tickets);
    g_hash_table_unref(served->saved);
    channel_clear(&served->channel);
    g_free(served);
}

/* Takes the directory off the front of the paths in every text, however they are written. */
static void strip_directory(json_t *message, const char *root, const char *directory)
{
    const char *spellings[] = {directory, root ? files_below(root, directory) : NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(spellings) && spellings[i]; i++) {
        g_autofree char *prefix = g_strconcat(spellings[i], "/", NULL);
        json_replace_text(message, prefix, "");
    }
}

static void send_message(const Served *served, json_t *message)
{
    g_autofree char *here = g_get_current_dir();
    if (!g_str_equal(here, "/"))
        strip_directory(message, NULL, here);
    channel_send(&served->channel, message, NULL, 0);
}

void served_refuse(const Served *served, const GError *error)
{
    if (error->domain != CONFINEMENT_ERROR)
        send_message(served, json_pack("{so}", "refused", json_text(error->message)));
}

/* A profiler's report is written inside the sandbox, so links are not followed. */
static void add_files(json_t *files, const char *path, const char *name, int64_t *room)
{
    struct stat info;
    if (lstat(path, &info) != 0 || !upload_is_name(name) || !g_utf8_validate(name, -1, NULL))
        return;
    g_autoptr(GDir) entries = S_ISDIR(info.st_mode) ? g_dir_open(path, 0, NULL) : NULL;
    for (const char *entry; entries && (entry = g_dir_read_name(entries));) {
        g_autofree char *below = g_build_filename(path, entry, NULL);
        g_autofree char *longer = g_build_filename(name, entry, NULL);
        add_files(files, below, longer, room);
    }
    int64_t size = info.st_size + (int64_t)strlen(name);
    bool fits = size <= *room && json_object_size(files) < UPLOAD_MAX_FILES;
    g_autoptr(GBytes) content = S_ISREG(info.st_mode) && fits ? files_read(path, NULL) : NULL;
    if (content) {
        json_object_set_new(files, name, upload_encode(content));
        *room -= size;
    }
}

/* Logs go first, so that large tensors cannot leave no room for them. */
static json_t *take_files(const Served *served, const char *prefix)
{
    g_autofree char *logs = journal_log_path(served->journal, "logs");
    json_t *files = json_object();
    int64_t room = (int64_t)SERVED_MAX_FILES_MIB << 20;
    for (int pass = 0; pass < 2; pass++) {
        g_autoptr(GDir) entries = g_dir_open(logs, 0, NULL);
        for (const char *entry; entries && (entry = g_dir_read_name(entries));) {
            g_autofree char *name = g_build_filename("logs", entry, NULL);
            g_autofree char *path = g_build_filename(logs, entry, NULL);
            /* The run's allowance for saved tensors starts again, since they do not stay here. */
            if (g_str_equal(entry, "tensors.count"))
                unlink(path);
            if (!g_str_has_prefix(name, prefix) || (!pass && !g_str_has_suffix(entry, ".log")))
                continue;
            g_autofree char *renamed = g_strconcat(SERVED_LOGS, name + strlen(prefix), NULL);
            add_files(files, path, renamed, &room);
            files_remove_tree(path);
        }
    }
    return files;
}

static void on_event(const json_t *event, void *data)
{
    Served *served = data;
    excerpts_add(served->excerpts, event);
    const Record *record = journal_record(served->journal);
    bool has_begun = g_str_equal(json_get_text(event, "event"), "start");
    if (!has_begun && !g_str_equal(json_get_text(event, "event"), "end"))
        return;
    const AttemptRecord *attempt =
        record->attempts
            ->pdata[has_begun ? record->attempts->len - 1 : json_get_int(event, "attempt")];
    if (attempt->device)
        send_message(served, json_pack("{sI sb}", "number",
                                       g_array_index(served->tickets, Ticket, attempt->task).number,
                                       "on_device", has_begun));
}

/* A run that is cut short answers nothing more, and the server gives its candidates to another. The
 * command that reproduces a failure holds the seed, so the result leaves it out. */
static void answer(int id, void *data)
{
    Served *served = data;
    Ticket *ticket = &g_array_index(served->tickets, Ticket, id);
    if (!ticket->folder || served->feed->is_cut_short)
        return;
    /* This hands on_event the events that wait to be written. */
    journal_listen(served->journal, on_event, served);
    const Record *record = journal_record(served->journal);
    g_autoptr(json_t) result = report_task(record, record->tasks->pdata[id]);
    json_object_del(result, "reproduce");
    json_t *message =
        json_pack("{sI so so}", "number", ticket->number, "result", json_deep_copy(result),
                  "journal", excerpts_take(served->excerpts, id));
    g_autofree char *folder = g_steal_pointer(&ticket->folder);
    g_autofree char *prefix = g_strdup_printf("logs/%d-", id);
    strip_directory(message, served->root, folder);
    strip_directory(message, served->root, record->directory);
    json_replace_text(message, prefix, SERVED_LOGS);
    json_object_set_new(message, "files", take_files(served, prefix));
    send_message(served, message);
}

/* Returns the first of the `kernels` in a candidate's manifest that lies outside its folder. */
static char *find_stray_path(const char *path, const char *folder)
{
    for (const char *const *name = MANIFEST_NAMES; *name; name++) {
        g_autofree char *manifest = g_build_filename(path, *name, NULL);
        g_autoptr(Document) document = document_load(manifest, *name);
        const Node *list = field(document->root, "kernels");
        for (guint i = 0; i < field_count(list); i++) {
            const char *text = field_at(list, i)->text;
            g_autofree char *source = text ? g_canonicalize_filename(text, path) : NULL;
            if (source && !files_below(folder, source))
                return g_strdup(text);
        }
    }
    return NULL;
}

/* The cache knows a source by its path too, so one that is sent again keeps the path that it had.
 */
static void read_line(Served *served, const char *line, CandidateRequest *request)
{
    char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, line, -1);
    g_autofree char *directory = journal_log_path(served->journal, "candidates");
    request->path = g_strdup(g_hash_table_lookup(served->saved, digest));
    if (!request->path)
        request_read(request, line, (int)served->tickets->len, directory,
                     evaluation_file_name(served->evaluation));
    g_hash_table_insert(served->saved, digest, g_strdup(request->path));
}

static void add_candidate(Served *served, const json_t *message)
{
    g_auto(Fd) file = channel_take_fd(&served->channel);
    g_autoptr(GMappedFile) mapped = g_mapped_file_new_from_fd(file, FALSE, NULL);
    if (!mapped) {
        served->feed->stop_reason = "a candidate did not arrive";
        return;
    }
    g_autofree char *line =
        g_strndup(g_mapped_file_get_contents(mapped), g_mapped_file_get_length(mapped));
    g_auto(CandidateRequest) request = {0};
    read_line(served, line, &request);
    g_free(request.name);
    request.name = g_strdup(json_get_text(message, "name"));
    request.is_uploaded = true;
    const char *folder = json_get_text(message, "folder");
    json_int_t number = json_get_int(message, "number");
    g_autofree char *stray = folder && request.path ? find_stray_path(request.path, folder) : NULL;
    if (stray) {
        send_message(served, json_pack("{sI so}", "number", number, "refused",
                                       json_sprintf("%s: the kernel '%s' is not among the "
                                                    "candidate's files; send it with them",
                                                    request.name, stray)));
        return;
    }
    Ticket ticket = {number, folder          ? g_strdup(folder)
                             : !request.path ? journal_log_path(served->journal, "candidates")
                             : g_file_test(request.path, G_FILE_TEST_IS_DIR)
                                 ? g_strdup(request.path)
                                 : g_path_get_dirname(request.path)};
    g_array_append_val(served->tickets, ticket);
    guint tasks = evaluation_add(served->evaluation, &request);
    g_assert(tasks == 1);
}

static gboolean on_readable(int fd, GIOCondition condition, void *data)
{
    Served *served = data;
    served->feed->is_open = channel_fill(&served->channel) != CHANNEL_CLOSED;
    for (json_t *message; (message = channel_take(&served->channel)); json_decref(message))
        add_candidate(served, message);
    served->watch = served->feed->is_open ? served->watch : 0;
    return served->feed->is_open;
}

void served_start(Served *served, Evaluation *evaluation, Feed *feed, Journal *journal,
                  const char *root)
{
    served->evaluation = evaluation;
    served->feed = feed;
    served->journal = journal;
    served->root = root;
    served->excerpts = excerpts_new(journal_record(journal));
    served->watch = g_unix_fd_add(served->channel.fd, G_IO_IN, on_readable, served);
    journal_listen(journal, on_event, served);
    feed->is_open = true;
    feed->on_settled = answer;
    feed->data = served;
}
