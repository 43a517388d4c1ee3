#include "orchestrator/run/session.h"

#include "base/clock.h"
#include "orchestrator/device/unleased.h"
#include "orchestrator/history/reuse.h"
#include "orchestrator/run/repeat.h"
#include "orchestrator/run/verdicts.h"
#include "orchestrator/state/database.h"

static char *task_key(const char *platform, const char *name)
{
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    return g_strconcat(platform, " ", valid, NULL);
}

static void journal_task(const Session *session, const SelectedTask *selected)
{
    g_autofree char *conditions =
        session->feed ? NULL : reuse_digest_conditions(&session->cache, selected);
    journal_write(session->journal, "task",
                  json_pack("{so ss ss? so}", "name", json_text(selected->task->name), "platform",
                            selected->platform->name, "conditions", conditions, "batch",
                            json_text(selected->task->batch)));
}

/* Gives each task its number in the journal: a new one, or the one that it had before a resume. */
static void enrol(const Session *session, const RunRequest *request)
{
    const Record *record = journal_record(request->journal);
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint id = 0; id < record->tasks->len; id++) {
        const TaskRecord *task = record->tasks->pdata[id];
        g_hash_table_insert(known, task_key(task->platform, task->name), GUINT_TO_POINTER(id));
    }
    int count = (int)record->tasks->len;
    for (guint i = 0; i < request->selected_tasks->len; i++) {
        SelectedTask *selected = request->selected_tasks->pdata[i];
        g_autofree char *key = task_key(selected->platform->name, selected->task->name);
        void *id = NULL;
        selected->id =
            g_hash_table_lookup_extended(known, key, NULL, &id) ? GPOINTER_TO_INT(id) : count++;
        g_ptr_array_add(session->enrolled, selected);
    }
    journal_begin_run(request->journal, request->arguments,
                      request->feed ? NULL : &request->settings->seed, request->settings->is_strict,
                      count);
    for (guint i = 0; i < session->enrolled->len; i++) {
        const SelectedTask *selected = session->enrolled->pdata[i];
        if (selected->id >= (int)record->tasks->len)
            journal_task(session, selected);
    }
    if (request->earlier_times)
        journal_write(request->journal, "baseline",
                      json_pack("{sO}", "times", request->earlier_times));
    if (request->feed)
        journal_write(request->journal, "eval", json_incref(request->feed->facts));
}

/* A resumed run sets up, and cleans up, the fixtures of the tests that are left. */
static void reopen_fixtures(const Session *session)
{
    const GPtrArray *known = journal_record(session->journal)->tasks, *all = session->enrolled;
    g_autoptr(GHashTable) unfinished = g_hash_table_new(g_str_hash, g_str_equal);
    /* It takes two passes, because a set-up comes before the tests that show it to be needed. */
    for (guint i = 0; i < 2 * all->len; i++) {
        const SelectedTask *selected = all->pdata[i % all->len];
        const Task *task = selected->task;
        Verdict verdict = ((const TaskRecord *)known->pdata[selected->id])->verdict;
        bool is_left = verdict == VERDICT_NONE || verdict == VERDICT_NOT_RUN;
        if (task->family && is_left)
            g_hash_table_add(unfinished, task->family);
        else if (task->serves && task->family && g_hash_table_contains(unfinished, task->family))
            journal_verdict(session->journal, selected->id, VERDICT_NONE, NULL, NULL, NULL);
    }
}

static void journal_cases(const Session *session, const SelectedTask *selected)
{
    const TaskRecord *task = journal_record(session->journal)->tasks->pdata[selected->id];
    bool is_done = task->verdict != VERDICT_NONE && task->verdict != VERDICT_NOT_RUN;
    guint count = selected->cases->len;
    if ((!count && !task->cases) || (is_done && !selected->skip_reason))
        return;
    guint unselected =
        count && !selected->skip_reason ? g_strv_length(selected->task->cases) - count : 0;
    journal_write(session->journal, "cases",
                  json_pack("{si so si}", "task", selected->id, "names",
                            selection_list_cases(selected), "unselected", unselected));
}

/* Journals the verdict of a task that has no work to do. */
static bool has_work(const Session *session, const SelectedTask *selected)
{
    const TaskRecord *known = journal_record(session->journal)->tasks->pdata[selected->id];
    if (known->verdict != VERDICT_NONE && known->verdict != VERDICT_NOT_RUN &&
        !known->is_unfinished)
        return false;
    if (selected->task->error) {
        Result result = {selected->checks.is_candidate ? OUTCOME_BUILD_ERROR : OUTCOME_TASK_ERROR,
                         selected->task->error, selected->task->error_detail};
        int attempt = session_attempt_without_device(session, selected, &result, NULL, NULL, 0);
        session_verdict_from(session, selected, VERDICT_FAIL, attempt, NULL);
    } else if (selected->skip_reason) {
        journal_verdict(session->journal, selected->id, VERDICT_SKIP, selected->skip_reason, NULL,
                        NULL);
    }
    return !selected->task->error && !selected->skip_reason;
}

void session_settle(const Session *session, const SelectedTask *selected)
{
    if (session->feed && session->feed->on_settled) {
        session->feed->is_cut_short = session->loop->stop_reason;
        session->feed->on_settled(selected->id, session->feed->data);
    }
}

const SelectedTask *session_take_fed(Session *session)
{
    for (SelectedTask *selected;
         session->feed && (selected = g_queue_pop_head(&session->feed->selected_tasks));) {
        selected->id = (int)session->enrolled->len;
        g_ptr_array_add(session->enrolled, selected);
        journal_task(session, selected);
        if (has_work(session, selected))
            return selected;
        session_settle(session, selected);
    }
    return NULL;
}

static void add_if_dependent(void *selected, void *tasks)
{
    const Task *task = ((const SelectedTask *)selected)->task;
    if (task->uses_where)
        g_ptr_array_add(tasks, (void *)task);
}

static bool start_fetches(Session *session, const GPtrArray *dependencies, GError **error)
{
    const Settings *settings = session->settings;
    g_autoptr(GPtrArray) tasks = g_ptr_array_new();
    for (int i = 0; i < PLATFORM_COUNT; i++)
        g_ptr_array_foreach(session->pending[i], add_if_dependent, tasks);
    if (session->feed)
        add_if_dependent(session->feed->samples->pdata[0], tasks);
    UpstreamConfig config = {session->root, settings->cache_directory, settings->clone_protocol,
                             settings->fetch_timeout_ms, settings->pin_first};
    session->upstreams =
        upstreams_new(&config, dependencies, tasks, session->builder.pool, session->journal, error);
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
    /* A run that listed the tests has taken it. */
    if (!request->head_start->loop)
        return loop_new(request->settings->deadline_ms
                            ? MAX(1, request->head_start->began_ms +
                                         request->settings->deadline_ms - clock_now_ms())
                            : 0);
    loop_resume(request->head_start->loop);
    return g_steal_pointer(&request->head_start->loop);
}

Session *session_new(const RunRequest *request, bool compile_only, GError **error)
{
    const Settings *settings = request->settings;
    if (!repeat_check(settings, request->selected_tasks, error))
        return NULL;
    g_autoptr(Session) session = g_new(Session, 1);
    GPtrArray *enrolled = g_ptr_array_new();
    *session = (Session){.settings = settings,
                         .root = request->root,
                         .journal = request->journal,
                         .loop = take_loop(request),
                         .builder = {NULL, settings, request->root, compile_only, once_table_new(),
                                     request->servers},
                         .cache = {settings, request->root, request->journal, enrolled,
                                   journal_record(request->journal)->attempts->len},
                         .enrolled = enrolled,
                         .head_start = request->head_start,
                         .earlier_times = request->earlier_times,
                         .feed = request->feed,
                         .triage = request->triage};
    for (int i = 0; i < PLATFORM_COUNT; i++)
        session->pending[i] = g_ptr_array_new();
    session->builder.pool =
        pool_new(session->loop->children, settings->cache_directory, settings->jobs, error);
    if (!session->builder.pool) {
        session_abandon(session);
        return NULL;
    }
    bool was_killed = !journal_record(request->journal)->is_finished;
    enrol(session, request);
    for (guint i = 0; request->warnings && i < request->warnings->len; i++)
        journal_note(session->journal, "%s.", (const char *)request->warnings->pdata[i]);
    reuse_withdraw_stale(&session->cache, was_killed);
    reopen_fixtures(session);
    for (guint i = 0; i < enrolled->len; i++) {
        SelectedTask *selected = enrolled->pdata[i];
        if (has_work(session, selected))
            g_ptr_array_add(session->pending[selected->platform - PLATFORMS], selected);
        journal_cases(session, selected);
    }
    if (!compile_only && !settings->ignores_history && !request->feed)
        history_cache_start(&session->cache, session->pending);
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
    const GPtrArray *tasks =
        session->feed ? session->feed->samples : session->pending[platform - PLATFORMS];
    for (guint i = 0; i < tasks->len; i++)
        if (((const SelectedTask *)tasks->pdata[i])->task->kind->has_side_effects)
            return true;
    return false;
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
    pool_close(session->builder.pool);
    /* A suite's workers can still report failures as they end. */
    if (session->settings->suite_kind)
        loop_drain(session->loop);
    history_cache_store(&session->cache, session->loop->stop_reason);
    loop_drain(session->loop);
    journal_write(session->journal, "finish", json_pack("{si}", "signal", session->loop->signal));
    record_conclude(journal_record(session->journal));
}

void session_free(Session *session)
{
    loop_free(session->loop);
    g_clear_pointer(&session->upstreams, upstreams_free);
    g_hash_table_unref(session->builder.once);
    g_clear_pointer(&session->builder.pool, pool_free);
    g_clear_pointer(&session->quarantine, quarantine_close);
    history_cache_clear(&session->cache);
    g_ptr_array_unref(session->enrolled);
    for (int i = 0; i < PLATFORM_COUNT; i++)
        g_ptr_array_unref(session->pending[i]);
    g_free(session);
}
