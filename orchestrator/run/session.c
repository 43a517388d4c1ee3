#include "orchestrator/run/session.h"

#include "orchestrator/device/unleased.h"
#include "orchestrator/history/cache.h"
#include "orchestrator/history/reuse.h"
#include "orchestrator/run/repeat.h"
#include "orchestrator/state/database.h"

int64_t settings_probe_timeout_ms(const Settings *settings, const PlatformInfo *platform)
{
    enum { SIMULATOR_MS = 5000, HARDWARE_MS = 30000 };
    return settings->probe_timeout_ms ? settings->probe_timeout_ms
           : platform->is_simulated   ? SIMULATOR_MS
                                      : HARDWARE_MS;
}

static char *row_key(const char *platform, const char *name)
{
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    return g_strconcat(platform, " ", valid, NULL);
}

static void journal_row(const Session *session, const SelectedTask *selected)
{
    g_autofree char *conditions = reuse_digest_conditions(session, selected);
    journal_write(session->journal, "task",
                  json_pack("{so ss ss?}", "name", json_text(selected->task->name), "platform",
                            selected->platform->name, "conditions", conditions));
}

/* Gives each selected task its number in the journal: a new one, or the one from before a resume.
 */
static GArray *enrol(const Session *session, const RunRequest *request)
{
    const Record *record = journal_record(request->journal);
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint id = 0; id < record->tasks->len; id++) {
        const TaskRecord *task = record->tasks->pdata[id];
        g_hash_table_insert(known, row_key(task->platform, task->name), GUINT_TO_POINTER(id));
    }
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(Row));
    int count = (int)record->tasks->len;
    for (guint i = 0; i < request->selected_tasks->len; i++) {
        const SelectedTask *selected = request->selected_tasks->pdata[i];
        g_autofree char *key = row_key(selected->platform->name, selected->task->name);
        void *id = NULL;
        Row row = {selected, g_hash_table_lookup_extended(known, key, NULL, &id)
                                 ? GPOINTER_TO_INT(id)
                                 : count++};
        g_array_append_val(rows, row);
    }
    g_autofree char *here = g_get_current_dir();
    journal_write(
        request->journal, "run",
        json_pack("{sI si ss so so so sb si}", "unix_us", (json_int_t)g_get_real_time(), "format",
                  JOURNAL_FORMAT, "version", CORDON_VERSION, "arguments",
                  json_from_strv(request->arguments), "working_directory", json_text(here), "seed",
                  request->feed ? json_null() : json_integer((json_int_t)request->settings->seed),
                  "strict", request->settings->is_strict, "tasks", count));
    for (guint i = 0; i < rows->len; i++) {
        const Row *row = &g_array_index(rows, Row, i);
        if (row->id >= (int)record->tasks->len)
            journal_row(session, row->selected);
    }
    if (request->earlier_times)
        journal_write(request->journal, "baseline",
                      json_pack("{sO}", "times", request->earlier_times));
    if (request->feed)
        journal_write(request->journal, "eval", json_incref(request->feed->facts));
    return rows;
}

/* A resumed run sets up, and cleans up, the fixtures of the tests that are left. */
static void reopen_fixtures(const Session *session, const GArray *rows)
{
    const GPtrArray *known = journal_record(session->journal)->tasks;
    g_autoptr(GHashTable) unfinished = g_hash_table_new(g_str_hash, g_str_equal);
    /* Twice round, for a set-up comes before the tests that show it to be needed. */
    for (guint i = 0; i < 2 * rows->len; i++) {
        const Row *row = &g_array_index(rows, Row, i % rows->len);
        const Task *task = row->selected->task;
        Verdict verdict = ((const TaskRecord *)known->pdata[row->id])->verdict;
        bool is_left = verdict == VERDICT_NONE || verdict == VERDICT_NOT_RUN;
        if (task->family && is_left)
            g_hash_table_add(unfinished, task->family);
        else if (task->serves && task->family && g_hash_table_contains(unfinished, task->family))
            journal_verdict(session->journal, row->id, VERDICT_NONE, NULL, NULL, NULL);
    }
}

/* Journals the verdict of a row that has no work to do. */
static bool has_work(const Session *session, const Row *row)
{
    const SelectedTask *selected = row->selected;
    const TaskRecord *known = journal_record(session->journal)->tasks->pdata[row->id];
    if (known->verdict != VERDICT_NONE && known->verdict != VERDICT_NOT_RUN &&
        !known->is_unfinished)
        return false;
    if (selected->task->error) {
        Result result = {selected->checks.is_candidate ? OUTCOME_BUILD_ERROR : OUTCOME_TASK_ERROR,
                         selected->task->error};
        int attempt = session_attempt_without_device(session, row, &result, NULL, NULL, 0);
        session_verdict_from(session, row, VERDICT_FAIL, attempt, NULL);
    } else if (selected->skip_reason) {
        journal_verdict(session->journal, row->id, VERDICT_SKIP, selected->skip_reason, NULL, NULL);
    }
    return !selected->task->error && !selected->skip_reason;
}

void session_settle(const Session *session, const Row *row)
{
    if (session->feed)
        session->feed->on_settled(((const Row *)session->fed->pdata[row->id])->selected, row->id,
                                  session->feed->data);
}

const Row *session_take_fed(Session *session)
{
    for (const SelectedTask *selected;
         session->feed && (selected = g_queue_pop_head(&session->feed->selected_tasks));) {
        Row *row = g_memdup2(&(Row){selected, (int)session->fed->len}, sizeof *row);
        g_ptr_array_add(session->fed, row);
        journal_row(session, selected);
        if (has_work(session, row))
            return row;
        session_settle(session, row);
    }
    return NULL;
}

static bool start_fetches(Session *session, const GPtrArray *dependencies, GError **error)
{
    const Settings *settings = session->settings;
    g_autoptr(GPtrArray) tasks = g_ptr_array_new();
    for (int i = 0; i < PLATFORM_COUNT; i++)
        for (guint k = 0; k < session->rows[i]->len; k++)
            if (row_uses_dependencies(&g_array_index(session->rows[i], Row, k)))
                g_ptr_array_add(tasks,
                                (void *)g_array_index(session->rows[i], Row, k).selected->task);
    const SelectedTask *sample = session->feed ? session->feed->samples->pdata[0] : NULL;
    if (sample && row_uses_dependencies(&(Row){sample}))
        g_ptr_array_add(tasks, (void *)sample->task);
    UpstreamConfig config = {session->root, settings->cache_directory, settings->clone_protocol,
                             settings->fetch_timeout_ms, settings->pin_first};
    session->upstreams =
        upstreams_new(&config, dependencies, tasks, session->pool, session->journal, error);
    return session->upstreams;
}

bool session_await_pins(Session *session, GError **error)
{
    upstreams_advance(session->upstreams);
    while (upstreams_are_in_doubt(session->upstreams) && !session->loop->stop_reason &&
           upstreams_check(session->upstreams, NULL)) {
        loop_wait(session->loop, INT64_MAX);
        upstreams_advance(session->upstreams);
    }
    return upstreams_check(session->upstreams, error) || session_abandon(session);
}

bool session_abandon(Session *session)
{
    loop_stop(session->loop, "the run could not start");
    loop_drain(session->loop);
    return false;
}

static Loop *take_loop(const RunRequest *request)
{
    if (!request->head_start)
        return loop_new(request->settings->deadline_ms);
    loop_resume(request->head_start->loop);
    return g_steal_pointer(&request->head_start->loop);
}

Session *session_new(const RunRequest *request, bool compile_only, GError **error)
{
    const Settings *settings = request->settings;
    if (!repeat_check(settings, request->selected_tasks, error))
        return NULL;
    g_autoptr(Session) session = g_new(Session, 1);
    *session = (Session){.settings = settings,
                         .root = request->root,
                         .journal = request->journal,
                         .earlier_times = request->earlier_times,
                         .feed = request->feed,
                         .fed = g_ptr_array_new_with_free_func(g_free),
                         .earlier_attempts = journal_record(request->journal)->attempts->len,
                         .head_start = request->head_start,
                         .loop = take_loop(request)};
    for (int i = 0; i < PLATFORM_COUNT; i++)
        session->rows[i] = g_array_new(FALSE, FALSE, sizeof(Row));
    session->pool =
        pool_new(session->loop->children, settings->cache_directory, settings->jobs, error);
    if (!session->pool) {
        session_abandon(session);
        return NULL;
    }
    session->builder =
        builder_new(session->pool, &(BuilderConfig){.root = request->root,
                                                    .seed = settings->seed,
                                                    .threads = settings->limits.cpus,
                                                    .memory_bytes = settings->limits.memory_bytes,
                                                    .timeout_ms = settings->timeout_ms,
                                                    .compile_only = compile_only,
                                                    .sim_checks = settings->sim_checks});
    const GArray *rows = session->enrolled = enrol(session, request);
    for (guint i = 0; request->warnings && i < request->warnings->len; i++)
        journal_note(session->journal, "%s.", (const char *)request->warnings->pdata[i]);
    reuse_withdraw_stale(session);
    reopen_fixtures(session, rows);
    for (guint i = 0; i < rows->len; i++) {
        const Row *row = &g_array_index(rows, Row, i);
        if (has_work(session, row))
            g_array_append_vals(session->rows[row->selected->platform - PLATFORMS], row, 1);
    }
    history_cache_start(session, !compile_only && !settings->only_once && !request->feed);
    bool ok = start_fetches(session, request->dependencies, error) || session_abandon(session);
    return ok ? g_steal_pointer(&session) : NULL;
}

bool session_shares_devices(const Session *session, const PlatformInfo *platform)
{
    const Settings *settings = session->settings;
    if (!platform->is_simulated || !settings->state_is_named)
        return !platform->is_simulated;
    g_autoptr(GError) error = NULL;
    if (!database_check_directory(settings->state_directory, &error))
        journal_note(session->journal, "Quarantine ends with this run: %s.", error->message);
    return !error;
}

static void on_gpu_process(const GpuProcessReport *process, void *journal)
{
    g_autofree char *sentence = unleased_describe(process);
    if (sentence)
        journal_note(journal, "%s", sentence);
}

static bool runs_commands(const Session *session, const PlatformInfo *platform)
{
    const GArray *rows = session->rows[platform - PLATFORMS];
    for (guint i = 0; i < rows->len; i++)
        if (g_array_index(rows, Row, i).selected->task->command)
            return true;
    return session->feed && ((const SelectedTask *)session->feed->samples->pdata[0])->task->command;
}

Inventory *session_take_inventory(Session *session, const PlatformInfo *platform, GError **error)
{
    const Settings *settings = session->settings;
    InventoryQuery query = {.wanted = settings->devices,
                            .simulated_count = settings->limits.cpus,
                            .timeout_ms = settings_probe_timeout_ms(settings, platform)};
    if (session->head_start)
        query.monitor = g_steal_pointer(&session->head_start->monitors[platform - PLATFORMS]);
    Inventory *inventory = inventory_take(session->loop, platform, &query, error);
    if (inventory && inventory->monitor && runs_commands(session, platform))
        monitor_expect_commands(inventory->monitor, on_gpu_process, session->journal);
    return inventory;
}

void session_close(Session *session)
{
    for (int i = 0; session->head_start && i < PLATFORM_COUNT; i++)
        if (session->head_start->monitors[i])
            monitor_cancel(session->head_start->monitors[i]);
    pool_close(session->pool);
    history_cache_store(session);
    loop_drain(session->loop);
    journal_write(session->journal, "finish", json_pack("{si}", "signal", session->loop->signal));
    record_conclude(journal_record(session->journal));
}

void session_free(Session *session)
{
    loop_free(session->loop);
    g_clear_pointer(&session->upstreams, upstreams_free);
    g_clear_pointer(&session->builder, builder_free);
    g_clear_pointer(&session->pool, pool_free);
    g_clear_pointer(&session->quarantine, quarantine_close);
    g_clear_pointer(&session->cache, history_cache_free);
    g_clear_pointer(&session->enrolled, g_array_unref);
    for (int i = 0; i < PLATFORM_COUNT; i++)
        g_array_unref(session->rows[i]);
    g_ptr_array_unref(session->fed);
    g_free(session);
}
