#include "orchestrator/health/health.h"
#include "base/clock.h"
#include "orchestrator/device/setup.h"
#include "orchestrator/health/levels.h"
#include "orchestrator/health/probes.h"
#include "orchestrator/health/rates.h"
#include "orchestrator/health/summary.h"

bool health_covers(const Settings *settings, const PlatformInfo *platform)
{
    unsigned selected = settings->selection.platforms;
    return selected ? selected >> (platform - PLATFORMS) & 1 : platform->is_simulated;
}

const char *health_shared_state(const Settings *settings, const PlatformInfo *platform)
{
    return !platform->is_simulated || settings->state_is_named ? settings->state_directory : NULL;
}

static void health_check_free(HealthCheck *check)
{
    g_ptr_array_unref(check->devices);
    g_clear_pointer(&check->inventory, inventory_free);
    g_clear_pointer(&check->quarantine, quarantine_close);
    database_close(&check->history);
    g_free(check);
}

static bool open_check(HealthCheck *check, GError **error)
{
    const Settings *settings = check->request->settings;
    const PlatformInfo *platform = check->platform;
    InventoryQuery query = {settings->devices, settings->limits.cpus,
                            settings_probe_timeout_ms(settings, platform)};
    if (!(check->inventory = inventory_take(check->loop, platform, &query, error)))
        return false;
    const char *state = health_shared_state(settings, platform);
    g_autoptr(GPtrArray) handles = devices_open(check->loop->children, check->inventory, settings,
                                                state, &check->quarantine, error);
    if (!handles)
        return false;
    while (handles->len)
        g_ptr_array_add(check->devices, checked_new(check, g_ptr_array_steal_index(handles, 0)));
    if (check->inventory->problem)
        health_check_add_problem(check, g_error_new(CORDON_ERROR, 0, "%s: %s", platform->name,
                                                    check->inventory->problem));
    return !check->quarantine || database_open(&check->history, state, error);
}

/* Settles the device's state for the report. The list is read again because another cordon may have
 * quarantined the device in the meantime. */
static void conclude(CheckedDevice *checked)
{
    HealthCheck *check = checked->check;
    double old_errors = json_get_real(checked->readings, "ecc_uncorrected");
    if (check->loop->stop_reason)
        checked_skip(checked, "%s", check->loop->stop_reason);
    if (checked_is_active(checked) && old_errors)
        checked_note(checked, "it has had %.0f uncorrectable ECC errors before", old_errors);
    if (checked_is_active(checked) && checked->on_probation) {
        GError *error = NULL;
        if (quarantine_lift(check->quarantine, checked->device->uuid, clock_unix_seconds(), &error))
            checked_note(checked, "it has cooled off and passed, so its quarantine is lifted");
        health_check_add_problem(check, error);
    }
    if (checked->state != HEALTH_QUARANTINED)
        checked_consult_list(checked, false);
    lease_close(&checked->handle->lease);
}

static void examine(HealthCheck *check)
{
    int level = check->request->health->level;
    health_check_admit(check);
    health_check_probe(check, false);
    if (level != LEVEL_QUICK) {
        device_benchmark_start_all(check);
        (level == LEVEL_FULL ? health_check_full : health_check_soak)(check);
        device_benchmark_stop_all(check);
        health_check_probe(check, true);
    }
    FOR_EACH_DEVICE (checked, check)
        checked_read(checked);
    health_check_wait(check);
    if (level != LEVEL_QUICK && !check->loop->stop_reason)
        rates_store(check);
    /* The leases must be held until the processes that were stopped have ended. */
    if (check->loop->stop_reason)
        loop_drain(check->loop);
    FOR_EACH_DEVICE (checked, check)
        conclude(checked);
    health_check_summarise(check);
}

json_t *health_examine(const HealthRequest *request, int *signal, GError **error)
{
    const Settings *settings = request->settings;
    int64_t started_ms = clock_now_ms();
    g_autoptr(json_t) report = json_pack(
        "{ss sI s[] s[] s[] s[] s[]}", "level", LEVEL_NAMES[request->health->level], "started",
        (json_int_t)clock_unix_seconds(), "devices", "node", "searches", "notes", "problems");
    g_autoptr(GPtrArray) checks = g_ptr_array_new_with_free_func((GDestroyNotify)health_check_free);
    g_autoptr(Loop) loop = loop_new(settings->deadline_ms);
    bool ok = true;
    for (int i = 0; ok && i < PLATFORM_COUNT; i++) {
        if (!health_covers(settings, &PLATFORMS[i]))
            continue;
        HealthCheck *check = g_new(HealthCheck, 1);
        *check = (HealthCheck){request, loop, &PLATFORMS[i], .started_ms = started_ms};
        check->report = report;
        check->devices = g_ptr_array_new_with_free_func((GDestroyNotify)checked_free);
        g_ptr_array_add(checks, check);
        ok = open_check(check, error);
    }
    if (!ok)
        loop_stop(loop, "the command could not start");
    for (guint i = 0; ok && i < checks->len; i++) {
        examine(checks->pdata[i]);
        inventory_close(((HealthCheck *)checks->pdata[i])->inventory);
    }
    loop_drain(loop);
    *signal = loop->signal;
    json_object_set_new(report, "seconds", json_real((double)(clock_now_ms() - started_ms) / 1000));
    return ok ? g_steal_pointer(&report) : NULL;
}
