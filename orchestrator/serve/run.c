#include "orchestrator/serve/run.h"

#include "base/clock.h"
#include "base/text.h"
#include "orchestrator/eval/served.h"
#include "orchestrator/eval/upload.h"

#include <errno.h>
#include <sys/socket.h>

enum {
    /* A run remembers every candidate, so it is replaced after this many, or this much. */
    MOST_CANDIDATES = 1000,
    MOST_GIVEN_BYTES = 1 << 30,
    IDLE_MS = 5 * 60 * 1000,
    /* Stopping a run costs its other candidates their progress, so an abandoned one may finish. */
    ABANDONED_MS = 2000,
    EXIT_MS = 30 * 1000,
};

static Held *find_held(const ServedRun *run, int64_t number)
{
    for (guint i = 0; i < run->held->len; i++)
        if (g_array_index(run->held, Held, i).number == number)
            return &g_array_index(run->held, Held, i);
    return NULL;
}

static void expect_exit(const ServedRun *run)
{
    if (!run->is_open && !run->held->len)
        child_set_timeout(run->child, EXIT_MS);
}

static void on_message(const json_t *message, void *data)
{
    ServedRun *run = data;
    int64_t number = json_get_int(message, "number");
    Held *held = find_held(run, number);
    if (!number && json_get_text(message, "refused") && !run->refusal) {
        run->refusal = g_strdup(json_get_text(message, "refused"));
        served_run_close(run);
    } else if (held && json_object_get(message, "on_device")) {
        held->attempts += json_get_bool(message, "on_device") ? 1 : -1;
        held->unwanted_ms = clock_now_ms();
    } else if (held) {
        g_array_remove_index(run->held, (guint)(held - (Held *)run->held->data));
        run->idle_since_ms = clock_now_ms();
        expect_exit(run);
        run->events.on_answer(run, number, message, run->events.data);
    }
}

static void served_run_free(ServedRun *run)
{
    files_remove_tree(run->directory);
    g_free(run->key);
    g_free(run->directory);
    g_free(run->inbox);
    g_free(run->refusal);
    g_array_unref(run->held);
    g_free(run);
}

static void on_end(const Ending *ending, StopReason reason, void *data)
{
    ServedRun *run = data;
    g_autofree char *status = text_wait_status(ending->wait_status);
    g_autofree char *words =
        ending->error ? g_strconcat("could not start: ", ending->error, NULL)
                      : g_strconcat(status, ending->tail ? ":\n" : NULL, ending->tail, NULL);
    run->events.on_end(run, g_strchomp(words), run->events.data);
    served_run_free(run);
}

/* Returns the directory in which the run starts. A cordon.yaml at the top keeps it from taking one
 * above the spool for its project's. */
static char *unpack_problem(const ServedRun *run, const ServeRequest *request, GError **error)
{
    g_autofree char *top = g_build_filename(run->directory, "problem", NULL);
    g_autoptr(json_t) project = json_pack("{ss}", "cordon.yaml", "{}\n");
    bool has_project = upload_has(request->problem_files, "cordon.yaml") ||
                       upload_has(request->problem_files, "cordon.yml");
    return upload_unpack(request->problem_files, top, error) &&
                   (has_project || upload_unpack(project, top, error))
               ? g_canonicalize_filename(request->directory, top)
               : NULL;
}

/* The run can read its problem and its candidates, and can write only below `own`. */
static json_t *confine(const Host *host, const ServedRun *run, const char *own)
{
    g_auto(Sandbox) sandbox = sandbox_copy(&host->sandbox);
    sandbox_add_path(&sandbox.readable, "problem", run->directory);
    sandbox_add_path(&sandbox.writable, own, NULL);
    return fields_to_json(SANDBOX_FIELDS, &sandbox);
}

static bool spawn(ServedRun *run, const Host *host, const ServeRequest *request, GError **error)
{
    static const ChildEvents EVENTS = {on_message, on_end};
    const ServeConfig *config = host->config;
    bool is_uploaded = request->problem_files;
    bool is_confined = is_uploaded && !config->asked.trusts_problems;
    g_autofree char *start =
        is_uploaded ? unpack_problem(run, request, error) : g_strdup(config->asked.problems);
    g_autofree char *own = g_build_filename(run->directory, "own", NULL);
    g_autofree char *out = g_build_filename(own, "out", NULL);
    g_autofree char *cache = g_build_filename(own, "cache", NULL);
    g_autofree char *state = g_build_filename(own, "state", NULL);
    if (!start || (is_confined && !host_make_private_state(host, state, error)))
        return false;
    /* A compiler may read the headers that lie in the project, as those of a local candidate do. */
    run->inbox = g_build_filename(is_uploaded ? start : run->directory, ".cordon-candidates", NULL);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add_many(words, host->program, "eval", "--out", out, "--cache",
                            is_confined ? cache : config->settings->cache_directory, "--state",
                            is_confined ? state : host->state, NULL);
    g_strv_builder_addv(words, (const char **)config->arguments);
    g_strv_builder_addv(words, (const char **)request->arguments);
    g_strv_builder_add_many(words, "--", request->problem, NULL);
    g_auto(GStrv) argv = g_strv_builder_end(words);
    g_autofree char *mark = g_strconcat(SERVED_VARIABLE "=", config->asked.spool, NULL);
    char *environment[] = {mark, is_confined ? "CORDON_SANDBOX=landlock" : NULL, NULL};
    g_autoptr(json_t) sandbox = is_confined ? confine(host, run, own) : NULL;
    run->child = child_start(
        host->children,
        &(Spawn){.argv = argv, .environment = environment, .directory = start, .sandbox = sandbox},
        &EVENTS, run);
    return true;
}

/* The name is random, so that no candidate can #include another's files. */
static char *make_directory(const char *parent, GError **error)
{
    g_autofree char *name = g_uuid_string_random();
    g_autofree char *path = g_build_filename(parent, name, NULL);
    if (g_mkdir_with_parents(path, 0700) == 0)
        return g_steal_pointer(&path);
    error_set(error, "cannot create a directory in %s: %s", parent, g_strerror(errno));
    return NULL;
}

ServedRun *served_run_start(Host *host, const ServeRequest *request, const char *key,
                            const ServedRunEvents *events, GError **error)
{
    g_autofree char *runs = g_build_filename(host->config->asked.spool, "runs", NULL);
    char *directory = make_directory(runs, error);
    if (!directory)
        return NULL;
    ServedRun *run = g_new(ServedRun, 1);
    *run = (ServedRun){.events = *events,
                       .key = g_strdup(key),
                       .directory = directory,
                       .held = g_array_new(FALSE, FALSE, sizeof(Held)),
                       .is_open = true,
                       .idle_since_ms = clock_now_ms()};
    if (!spawn(run, host, request, error))
        g_clear_pointer(&run, served_run_free);
    return run;
}

bool served_run_give(ServedRun *run, int64_t number, const char *name, const ServeRequest *request,
                     int64_t bytes, GError **error)
{
    g_autofree char *folder = NULL;
    if (request->candidate && (!(folder = make_directory(run->inbox, error)) ||
                               !upload_unpack(request->candidate_files, folder, error)))
        return false;
    g_autofree char *path = folder ? g_canonicalize_filename(request->candidate, folder) : NULL;
    g_autoptr(json_t) line =
        path ? json_pack("{ss}", "path", path) : serve_request_source_line(request);
    g_autoptr(GString) text = json_line(line);
    g_auto(Fd) file = files_in_memory(text->str, text->len);
    if (file < 0)
        return error_set(error, "no memory for the candidate: %s", g_strerror(errno));
    g_array_append_vals(run->held, &(Held){number}, 1);
    /* If the run has died, its end will say why. */
    if (!channel_send(
            child_channel(run->child),
            json_pack("{sI ss ss*}", "number", (json_int_t)number, "name", name, "folder", folder),
            &file, 1)) {
        served_run_close(run);
        child_set_timeout(run->child, EXIT_MS);
    }
    run->given_bytes += bytes;
    if (++run->given >= MOST_CANDIDATES || run->given_bytes >= MOST_GIVEN_BYTES)
        served_run_close(run);
    return true;
}

void served_run_abandon(ServedRun *run, int64_t number)
{
    Held *held = find_held(run, number);
    held->is_abandoned = true;
    held->unwanted_ms = clock_now_ms();
}

void served_run_close(ServedRun *run)
{
    if (!run->is_open)
        return;
    run->is_open = false;
    shutdown(child_channel(run->child)->fd, SHUT_WR);
    expect_exit(run);
}

void served_run_stop(ServedRun *run)
{
    served_run_close(run);
    run->is_stopped = true;
    child_stop(run->child, STOP_CANCELLED);
}

int64_t served_run_tidy(ServedRun *run, int64_t now_ms)
{
    bool is_wanted = false;
    for (guint i = 0; i < run->held->len; i++)
        is_wanted |= !g_array_index(run->held, Held, i).is_abandoned;
    int64_t stop_ms = INT64_MAX;
    for (guint i = 0; !run->is_stopped && i < run->held->len; i++) {
        const Held *held = &g_array_index(run->held, Held, i);
        if (held->is_abandoned && (held->attempts > 0 || !is_wanted))
            stop_ms = MIN(stop_ms, held->unwanted_ms + ABANDONED_MS);
    }
    int64_t close_ms = run->is_open && !run->held->len ? run->idle_since_ms + IDLE_MS : INT64_MAX;
    if (now_ms >= stop_ms)
        served_run_stop(run);
    else if (now_ms >= close_ms)
        served_run_close(run);
    return MIN(stop_ms, close_ms);
}
