/* Sets a platform run up: which devices it has, and which of them each task can use. */
#include "orchestrator/run/platform_run.h"

#include "orchestrator/history/hazards.h"
#include "orchestrator/run/repeat.h"

static void task_run_free(void *data)
{
    TaskRun *task_run = data;
    g_clear_pointer(&task_run->preparation, preparation_free);
    g_clear_pointer(&task_run->fingerprint, fingerprint_free);
    g_free(task_run->identity);
    g_free(task_run->build_log);
    g_free(task_run->excuse);
    fault_line_clear(&task_run->fault_line);
    g_free(task_run);
}

/* Sets a bit for each model that meets the task's needs. Returns why none does, or NULL. */
static char *find_models(const PlatformRun *run, const Task *task, uint64_t *models)
{
    g_autofree char *unmet = NULL;
    int fitting[POLICY_MAX_MODELS] = {0}, most = 0;
    for (guint i = 0; i < run->devices->len; i++) {
        const DeviceState *state = run->devices->pdata[i];
        const Device *device = state->handle->device;
        char *lack = task_unmet_by_device(task, device->arch, device->memory_bytes);
        if (lack) {
            g_free(unmet);
            unmet = lack;
        } else if (++fitting[state->model] >= task->devices) {
            *models |= (uint64_t)1 << state->model;
        }
        most = MAX(most, fitting[state->model]);
    }
    if (*models || !run->devices->len)
        return NULL;
    return most ? g_strdup_printf("it needs %d devices of one model, and the run has %d",
                                  task->devices, most)
                : g_steal_pointer(&unmet);
}

/* With --failed, a task runs on those of the models on which it failed, if there are any. */
static uint64_t narrow_to_failed(const PlatformRun *run, const SelectedTask *selected,
                                 uint64_t models)
{
    if (!run->session->settings->only_failed || !run->session->cache.history)
        return models;
    const GArray *pasts = history_cache_of(&run->session->cache, selected)->pasts;
    uint64_t failing = 0;
    for (guint i = 0; i < run->devices->len; i++) {
        const DeviceState *state = run->devices->pdata[i];
        const TaskPast *past = history_find(pasts, state->handle->device->model);
        failing |= (uint64_t)(past && past->is_failing) << state->model;
    }
    return models & failing ? models & failing : models;
}

static bool shares_by_default(const Task *task)
{
    return task->kind->has_workers || task->kind->shares_if_small;
}

/* A lock must cover what a process holds between its tests too, so one process runs them all. */
static Claims choose_claims(const Task *task)
{
    if (!task->kind->claims_followers)
        return CLAIMS_NONE;
    return task->runs_alone || (task->locks && *task->locks) ? CLAIMS_ALL : CLAIMS_SHARE;
}

static void add_task_run(PlatformRun *run, const SelectedTask *selected, uint64_t models,
                         int only_device, int earlier_copies, int least_retries)
{
    const Task *task = selected->task;
    int retries = settings_retries(run->session->settings, task);
    TaskNeeds needs = kind_needs(selected);
    const TaskRun *previous =
        run->task_runs->len ? run->task_runs->pdata[run->task_runs->len - 1] : NULL;
    const Settings *settings = run->session->settings;
    const HistoryCache *cache = &run->session->cache;
    bool starts_early = cache->tasks && task->batch && !selected->is_rerun &&
                        choose_claims(task) != CLAIMS_ALL &&
                        history_cache_of(cache, selected)->starts_early;
    TaskFacts facts = {
        .models = models,
        .width = task->devices,
        .only_device = only_device,
        .earlier_copies = earlier_copies,
        .runs_alone = task->runs_alone || task->runs_last ||
                      hazards_keep_apart(&run->session->cache, selected),
        .is_untrusted = selected->checks.is_candidate,
        .may_be_flaky = retries > 0 && !run->session->settings->is_strict,
        .has_side_effects = task->kind->has_side_effects,
        .retries = MAX(retries < 0 ? POLICY_DEFAULT_RETRIES : retries, least_retries),
        .needs_quiet = checks_needs_quiet(&selected->checks) ||
                       (!settings->per_device && (selected->sanitizer || !shares_by_default(task))),
        .bytes = needs.bytes,
        .follows_previous = task->batch && previous &&
                            previous->selected->task->batch == task->batch &&
                            !previous->prepare_started_us && !selected->is_rerun &&
                            !settings->each_device && !starts_early,
        .claims = choose_claims(task),
        .fills_jit_cache = task->fills_jit_cache,
        .recorded_us = history_cache_duration_us(cache, selected),
        .takes_all_devices = task->takes_all_devices,
        .runs_last = task->runs_last};
    TaskRun *task_run = g_new(TaskRun, 1);
    *task_run = (TaskRun){.run = run,
                          .selected = selected,
                          .index = policy_add_task(run->policy, &facts),
                          .models = models,
                          .only_device = only_device,
                          .first_sibling = (int)run->task_runs->len,
                          .siblings = 1,
                          .build_attempt = -1,
                          .late_attempt = -1,
                          .awaits_runner = needs.takes_early_runner};
    /* Two runs of a command in its directory would spoil each other, on any platforms. */
    g_autofree char *lock = facts.has_side_effects ? g_strconcat("\n", task->name, NULL) : NULL;
    if (lock)
        policy_lock(run->policy, task_run->index, (int)g_quark_from_string(lock));
    for (char **name = task->locks; name && *name; name++)
        policy_lock(run->policy, task_run->index, (int)g_quark_from_string(*name));
    run->awaiting_runner += task_run->awaits_runner;
    g_ptr_array_add(run->task_runs, task_run);
}

/* With a retry, so that one failure by chance does not condemn a commit. */
void platform_run_add_rerun(PlatformRun *run, const SelectedTask *selected, uint64_t models,
                            int only_device)
{
    add_task_run(run, selected, models, only_device, 0, 1);
}

void platform_run_add_task(PlatformRun *run, const SelectedTask *selected)
{
    const Task *task = selected->task;
    uint64_t models = 0;
    g_autofree char *skip_reason = find_models(run, task, &models);
    if (skip_reason) {
        /* To a suite's own runner, a test that lacks its resources is an error. But what a manifest
         * or a marker asks for is a requirement, as for any task. */
        journal_verdict(run->session->journal, selected->id,
                        task->is_imported && !task->suite_name ? VERDICT_NOT_RUN : VERDICT_SKIP,
                        skip_reason, NULL, NULL);
        session_settle(run->session, selected);
        return;
    }
    models = narrow_to_failed(run, selected, models);
    guint first = run->task_runs->len;
    bool on_each = run->session->settings->each_device;
    for (guint i = 0; on_each && i < run->devices->len; i++) {
        const DeviceState *state = run->devices->pdata[i];
        if (models >> state->model & 1 && !state->is_quarantined)
            add_task_run(run, selected, models, (int)i, (int)(run->task_runs->len - first), 0);
    }
    if (run->task_runs->len == first)
        add_task_run(run, selected, models, -1, 0, 0);
    guint each = run->task_runs->len - first;
    guint more = each * (guint)(repeat_count(run->session->settings, task) - 1);
    for (guint i = first; i < first + more; i++)
        add_task_run(run, selected, models,
                     ((const TaskRun *)run->task_runs->pdata[i])->only_device,
                     (int)(run->task_runs->len - first), 0);
    for (guint i = first; i < run->task_runs->len; i++) {
        TaskRun *task_run = run->task_runs->pdata[i];
        task_run->first_sibling = (int)first;
        task_run->repeat = (int)((i - first) / each);
        task_run->siblings = (int)(run->task_runs->len - first);
    }
}

void platform_run_admit(PlatformRun *run, const SelectedTask *selected)
{
    if (selected->task->uses_where)
        run->session->triage->add(run->session->triages, run, selected);
    else
        platform_run_add_task(run, selected);
}

/* Sets how many tasks share a device. Workers begin with a few, and the policy adds more while
 * there is work for them, up to what the CPUs and the memory allow. */
static void choose_sharing(const Session *session, const Inventory *inventory, PolicyConfig *config)
{
    enum { FIRST_WORKERS = 4, MOST_WORKERS = 16 };
    const int64_t host_bytes_each = 2LL << 30, device_bytes_each = 4LL << 30;
    const Settings *settings = session->settings;
    const GPtrArray *tasks =
        session->feed ? session->feed->samples : session->pending[inventory->platform - PLATFORMS];
    config->per_device = MAX(settings->per_device, 1);
    bool shares = false, has_workers = false;
    for (guint i = 0; i < tasks->len && !has_workers; i++) {
        const Task *task = ((const SelectedTask *)tasks->pdata[i])->task;
        shares |= shares_by_default(task);
        has_workers = task->kind->has_workers;
    }
    if (settings->per_device || !shares || settings->selection.sanitizer ||
        !inventory->devices->len)
        return;
    int64_t most = MIN(settings->limits.cpus, settings->limits.memory_bytes / host_bytes_each) /
                   inventory->devices->len;
    for (guint i = 0; i < inventory->devices->len; i++) {
        const Device *device = inventory_device(inventory, i);
        if (device->memory_bytes)
            most = MIN(most, device->exclusive ? 1 : device->memory_bytes / device_bytes_each);
    }
    config->most_per_device = (int)CLAMP(most, 1, MOST_WORKERS);
    config->per_device = has_workers ? MIN(config->most_per_device, FIRST_WORKERS) : 1;
}

PlatformRun *platform_run_new(Session *session, const PlatformInfo *platform, GError **error)
{
    const Settings *settings = session->settings;
    Inventory *inventory = session_take_inventory(session, platform, error);
    if (!inventory)
        return NULL;
    /* Enough tasks ahead to keep every device and CPU busy. Their tensor files get a quarter of the
     * memory: goldens and runners need as much again, and so may another platform. */
    PolicyConfig config = {.window_bytes = (size_t)settings->limits.memory_bytes / 4,
                           .check_all = settings->devices || settings->drills};
    choose_sharing(session, inventory, &config);
    config.window_tasks =
        2 * ((int)inventory->devices->len * config.per_device + settings->jobs) + 4;
    config.window_tasks *= repeat_window_factor(settings, session->pending[platform - PLATFORMS]);
    PlatformRun *run = g_new(PlatformRun, 1);
    *run =
        (PlatformRun){.session = session,
                      .platform = platform,
                      .inventory = inventory,
                      .fault_lines_left = settings->fault_lines,
                      .policy = policy_new(session->policy_host, &config),
                      .devices = g_ptr_array_new_with_free_func((GDestroyNotify)device_state_free),
                      .task_runs = g_ptr_array_new_with_free_func(task_run_free),
                      .attempts = g_array_new(FALSE, FALSE, sizeof(int))};
    if (!device_states_open(run, error)) {
        session_abandon(session);
        platform_run_free(run);
        return NULL;
    }
    const GPtrArray *pending = session->pending[platform - PLATFORMS];
    for (guint i = 0; i < pending->len; i++)
        platform_run_admit(run, pending->pdata[i]);
    platform_run_order_tasks(run);
    return run;
}

void platform_run_close(PlatformRun *run)
{
    for (guint i = 0; i < run->devices->len; i++)
        handle_vacate(((DeviceState *)run->devices->pdata[i])->handle);
    inventory_close(run->inventory);
}

void platform_run_free(PlatformRun *run)
{
    g_queue_clear(&run->examined);
    g_ptr_array_unref(run->task_runs);
    g_ptr_array_unref(run->devices);
    g_array_unref(run->attempts);
    policy_free(run->policy);
    inventory_free(run->inventory);
    g_free(run);
}
