#include "base/clock.h"
#include "orchestrator/health/checkup.h"

const char *const LEVEL_NAMES[] = {"quick", "full", "soak", NULL};

bool health_covers(const Settings *settings, const PlatformInfo *platform)
{
    unsigned selected = settings->selection.platforms;
    return selected ? selected >> (platform - PLATFORMS) & 1 : platform->is_simulated;
}

const char *health_shared_state(const Settings *settings, const PlatformInfo *platform)
{
    return !platform->is_simulated || settings->state_is_named ? settings->state_directory : NULL;
}

static void checkup_free(Checkup *checkup)
{
    g_ptr_array_unref(checkup->subjects);
    g_clear_pointer(&checkup->inventory, inventory_free);
    g_clear_pointer(&checkup->quarantine, quarantine_close);
    database_close(&checkup->history);
    g_free(checkup);
}

static bool open_checkup(Checkup *checkup, GError **error)
{
    const Settings *settings = checkup->request->settings;
    const PlatformInfo *platform = checkup->platform;
    InventoryQuery query = {settings->devices, settings->limits.cpus,
                            settings_probe_timeout_ms(settings, platform)};
    if (!(checkup->inventory = inventory_take(checkup->loop, platform, &query, error)) ||
        !drill_check_devices(settings->drills, checkup->inventory, error))
        return false;
    if (checkup->inventory->problem) {
        checkup_add_problem(checkup, g_error_new(CORDON_ERROR, 0, "%s: %s", platform->name,
                                                 checkup->inventory->problem));
        return true;
    }
    const char *state = health_shared_state(settings, platform);
    if (state && (!(checkup->quarantine = quarantine_open(state, error)) ||
                  !database_open(&checkup->history, state, error)))
        return false;
    g_autofree char *leases = lease_find_directory(platform->is_simulated, state);
    for (guint i = 0; i < checkup->inventory->devices->len; i++) {
        DeviceHandle *handle = handle_new(checkup->loop->children, checkup->inventory, i, leases,
                                          settings->seed, error);
        if (!handle)
            return false;
        g_ptr_array_add(checkup->subjects, subject_new(checkup, handle));
    }
    return true;
}

static void conclude(Subject *subject)
{
    Checkup *checkup = subject->checkup;
    double old_errors = json_get_real(subject->readings, "ecc_uncorrected");
    if (checkup->loop->stop_reason)
        subject_excuse(subject, "%s", checkup->loop->stop_reason);
    if (subject_is_in(subject) && old_errors)
        subject_note(subject, "it has had %.0f uncorrectable ECC errors before", old_errors);
    if (subject_is_in(subject) && subject->is_retested) {
        GError *error = NULL;
        if (quarantine_lift(checkup->quarantine, subject->device->uuid, clock_unix_seconds(),
                            &error))
            subject_note(subject, "it has cooled off and passed, so its quarantine is lifted");
        checkup_add_problem(checkup, error);
    }
    if (subject->standing != STANDING_QUARANTINED)
        subject_consult_list(subject, false);
    lease_close(&subject->handle->lease);
}

static void examine(Checkup *checkup)
{
    int level = checkup->request->health->level;
    checkup_admit(checkup);
    checkup_probe(checkup, false);
    if (level != LEVEL_QUICK) {
        gauges_start(checkup);
        (level == LEVEL_FULL ? checkup_full : checkup_soak)(checkup);
        gauges_stop(checkup);
        checkup_probe(checkup, true);
    }
    for (guint i = 0; i < checkup->subjects->len; i++)
        subject_read(subject_at(checkup->subjects, i));
    checkup_wait(checkup);
    if (level != LEVEL_QUICK && !checkup->loop->stop_reason)
        checkup_store_rates(checkup);
    /* The leases must outlast what was stopped. */
    if (checkup->loop->stop_reason)
        loop_drain(checkup->loop);
    for (guint i = 0; i < checkup->subjects->len; i++)
        conclude(subject_at(checkup->subjects, i));
    checkup_summarise(checkup);
}

json_t *health_examine(const HealthRequest *request, int *signal, GError **error)
{
    const Settings *settings = request->settings;
    int64_t started_ms = clock_now_ms();
    g_autoptr(json_t) report = json_pack(
        "{ss sI s[] s[] s[] s[] s[]}", "level", LEVEL_NAMES[request->health->level], "started",
        (json_int_t)clock_unix_seconds(), "devices", "node", "searches", "notes", "problems");
    g_autoptr(GPtrArray) checkups = g_ptr_array_new_with_free_func((GDestroyNotify)checkup_free);
    g_autoptr(Loop) loop = loop_new(settings->deadline_ms);
    bool ok = true;
    for (int i = 0; ok && i < PLATFORM_COUNT; i++) {
        if (!health_covers(settings, &PLATFORMS[i]))
            continue;
        Checkup *checkup = g_new(Checkup, 1);
        *checkup =
            (Checkup){request,
                      loop,
                      &PLATFORMS[i],
                      .started_ms = started_ms,
                      .report = report,
                      .subjects = g_ptr_array_new_with_free_func((GDestroyNotify)subject_free)};
        g_ptr_array_add(checkups, checkup);
        ok = open_checkup(checkup, error);
    }
    if (!ok)
        loop_stop(loop, "the command could not start");
    for (guint i = 0; ok && i < checkups->len; i++) {
        examine(checkups->pdata[i]);
        inventory_close(((Checkup *)checkups->pdata[i])->inventory);
    }
    loop_drain(loop);
    *signal = loop->signal;
    json_object_set_new(report, "seconds", json_real((double)(clock_now_ms() - started_ms) / 1000));
    return ok ? g_steal_pointer(&report) : NULL;
}

int health_count(const json_t *report, const char *state)
{
    const json_t *devices = json_object_get(report, "devices");
    int count = 0;
    for (size_t i = 0; i < json_array_size(devices); i++)
        count += g_str_equal(json_get_text(json_array_get(devices, i), "state"), state);
    return count;
}
