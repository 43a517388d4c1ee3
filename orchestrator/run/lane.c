/* Sets a lane up: which devices it has, and which of them each task can use. */
#include "orchestrator/run/lane.h"

#include "orchestrator/run/attempt.h"
#include "orchestrator/run/hazards.h"
#include "orchestrator/run/inquest.h"
#include "orchestrator/run/memory.h"
#include "orchestrator/run/repeat.h"

static void unit_free(void *data)
{
    Unit *unit = data;
    g_clear_pointer(&unit->preparation, preparation_free);
    g_clear_pointer(&unit->fingerprint, fingerprint_free);
    g_free(unit->image_keys);
    g_free(unit->build_log);
    g_free(unit);
}

static bool add_slots(Lane *lane, GError **error)
{
    Session *session = lane->session;
    if (lane->inventory->devices->len && session_shares_devices(session, lane->platform)) {
        if (!session->quarantine)
            session->quarantine = quarantine_open(session->settings->state_directory, error);
        if (!(lane->quarantine = session->quarantine))
            return false;
    }
    g_autofree char *lease_directory = lease_find_directory(
        lane->platform->is_simulated, lane->quarantine ? session->settings->state_directory : NULL);
    for (guint i = 0; i < lane->inventory->devices->len; i++) {
        Slot *slot = slot_new(lane, i, lease_directory, error);
        if (!slot)
            return false;
        g_ptr_array_add(lane->slots, slot);
        slot_consult_list(slot);
    }
    return true;
}

/* Sets a bit for each model that meets the task's needs. Returns why none does, or NULL. */
static char *find_models(const Lane *lane, const Task *task, uint64_t *models)
{
    g_autofree char *unmet = NULL;
    int fitting[POLICY_MAX_MODELS] = {0}, most = 0;
    for (guint i = 0; i < lane->slots->len; i++) {
        const Slot *slot = lane->slots->pdata[i];
        const Device *device = slot->station->device;
        char *lack = task_unmet_by_device(task, device->arch, device->memory_bytes);
        if (lack) {
            g_free(unmet);
            unmet = lack;
        } else if (++fitting[slot->model] >= task->devices) {
            *models |= (uint64_t)1 << slot->model;
        }
        most = MAX(most, fitting[slot->model]);
    }
    if (*models || !lane->slots->len)
        return NULL;
    return most ? g_strdup_printf("it needs %d devices of one model, and the run has %d",
                                  task->devices, most)
                : g_steal_pointer(&unmet);
}

static void add_unit(Lane *lane, const Row *row, uint64_t models, int only_device,
                     int earlier_copies, int least_retries)
{
    const Entry *entry = row->entry;
    const Task *task = entry->task;
    int retries = settings_retries(lane->session->settings, task);
    TaskFacts facts = {.models = models,
                       .width = task->devices,
                       .only_device = only_device,
                       .earlier_copies = earlier_copies,
                       .runs_alone = task->is_serial || hazards_keep_apart(lane->session, row),
                       .is_untrusted = entry->exam.is_candidate,
                       .may_be_flaky = retries > 0 && !lane->session->settings->is_strict,
                       .has_side_effects = task->command,
                       .retries =
                           MAX(retries < 0 ? POLICY_DEFAULT_RETRIES : retries, least_retries),
                       .needs_quiet = exam_needs_quiet(&entry->exam),
                       .bytes = task->kernels && !entry_shares_sheet(entry)
                                    ? job_sheet_bytes(entry->plans, &entry->exam)
                                    : 0};
    Unit *unit = g_new(Unit, 1);
    *unit = (Unit){.lane = lane,
                   .row = row,
                   .index = policy_add_task(lane->policy, &facts),
                   .models = models,
                   .only_device = only_device,
                   .first_sibling = (int)lane->units->len,
                   .siblings = 1,
                   .build_attempt = -1,
                   .awaits_runner = task->kernels && attempt_takes_early_runner(row->entry)};
    /* Two runs of a command in its directory would spoil each other, on any platforms. */
    g_autofree char *lock = task->command ? g_strconcat("\n", task->name, NULL) : NULL;
    if (lock)
        policy_lock(lane->policy, unit->index, (int)g_quark_from_string(lock));
    lane->awaiting_runner += unit->awaits_runner;
    g_ptr_array_add(lane->units, unit);
}

/* With a retry, so that one failure by chance does not condemn a commit. */
void lane_add_rerun(Lane *lane, const Row *row, uint64_t models, int only_device)
{
    add_unit(lane, row, models, only_device, 0, 1);
}

void lane_add_row(Lane *lane, const Row *row)
{
    const Task *task = row->entry->task;
    uint64_t models = 0;
    g_autofree char *skip_reason = find_models(lane, task, &models);
    if (skip_reason) {
        /* To CTest, a test that lacks its resources is an error. */
        bool is_ctest = task->command && task->command->is_ctest;
        journal_verdict(lane->session->journal, row->id, is_ctest ? VERDICT_NOT_RUN : VERDICT_SKIP,
                        skip_reason, NULL, NULL);
        session_settle(lane->session, row);
        return;
    }
    models = memory_narrow(lane, row, models);
    guint first = lane->units->len;
    bool on_each = lane->session->settings->each_device;
    for (guint i = 0; on_each && i < lane->slots->len; i++) {
        const Slot *slot = lane->slots->pdata[i];
        if (models >> slot->model & 1 && !slot->is_quarantined)
            add_unit(lane, row, models, (int)i, (int)(lane->units->len - first), 0);
    }
    if (lane->units->len == first)
        add_unit(lane, row, models, -1, 0, 0);
    guint more =
        (lane->units->len - first) * (guint)(repeat_count(lane->session->settings, task) - 1);
    for (guint i = first; i < first + more; i++)
        add_unit(lane, row, models, ((const Unit *)lane->units->pdata[i])->only_device,
                 (int)(lane->units->len - first), 0);
    for (guint i = first; i < lane->units->len; i++) {
        Unit *unit = lane->units->pdata[i];
        unit->first_sibling = (int)first;
        unit->siblings = (int)(lane->units->len - first);
    }
}

void lane_admit(Lane *lane, const Row *row)
{
    if (row_uses_dependencies(row))
        inquests_add(lane->session->inquests, lane, row);
    else
        lane_add_row(lane, row);
}

Lane *lane_new(Session *session, const PlatformInfo *platform, GError **error)
{
    const Settings *settings = session->settings;
    Inventory *inventory = session_take_inventory(session, platform, error);
    if (!inventory)
        return NULL;
    /* Enough tasks ahead to keep every device and CPU busy. Their sheets get a quarter of the
     * memory: goldens and runners need as much again, and so may another platform. */
    PolicyConfig config = {
        .window_tasks =
            2 * ((int)inventory->devices->len * settings->per_device + settings->jobs) + 4,
        .per_device = settings->per_device,
        .window_bytes = (size_t)settings->limits.memory_bytes / 4,
        .check_all = settings->devices || settings->drills};
    config.window_tasks *= repeat_window_factor(settings, session->rows[platform - PLATFORMS]);
    Lane *lane = g_new(Lane, 1);
    *lane = (Lane){.session = session,
                   .platform = platform,
                   .inventory = inventory,
                   .policy = policy_new(session->policy_host, &config),
                   .slots = g_ptr_array_new_with_free_func((GDestroyNotify)slot_free),
                   .units = g_ptr_array_new_with_free_func(unit_free),
                   .attempts = g_array_new(FALSE, FALSE, sizeof(int))};
    if (!drill_check_devices(settings->drills, inventory, error) || !add_slots(lane, error)) {
        session_abandon(session);
        lane_free(lane);
        return NULL;
    }
    const GArray *rows = session->rows[platform - PLATFORMS];
    for (guint i = 0; i < rows->len; i++)
        lane_admit(lane, &g_array_index(rows, Row, i));
    lane_order_units(lane);
    return lane;
}

void lane_close(Lane *lane)
{
    for (guint i = 0; i < lane->slots->len; i++)
        station_vacate(((Slot *)lane->slots->pdata[i])->station);
    inventory_close(lane->inventory);
}

void lane_free(Lane *lane)
{
    g_queue_clear(&lane->examined);
    g_ptr_array_unref(lane->units);
    g_ptr_array_unref(lane->slots);
    g_array_unref(lane->attempts);
    policy_free(lane->policy);
    inventory_free(lane->inventory);
    g_free(lane);
}
