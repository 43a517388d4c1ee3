#include "orchestrator/device/station.h"

#include "base/clock.h"
#include "orchestrator/device/mask.h"

/* An early runner holds device memory and keeps the lease, so it does not wait for long. */
enum { EARLY_RUNNER_LIFE_MS = 2000 };

Station *station_new(Children *children, const Inventory *inventory, guint index,
                     const char *lease_directory, uint64_t seed, GError **error)
{
    const Device *device = inventory_device(inventory, index);
    guint32 seeds[] = {(guint32)seed, (guint32)(seed >> 32), (guint32)device->id};
    Station *station = g_new(Station, 1);
    *station = (Station){.children = children,
                         .inventory = inventory,
                         .device = device,
                         .allows_early = !device->exclusive,
                         .drill.random = g_rand_new_with_seed_array(seeds, G_N_ELEMENTS(seeds))};
    if (!lease_open(&station->lease, lease_directory, device->uuid, error))
        g_clear_pointer(&station, station_free);
    else if (lease_directory)
        children_keep_open(children, station->lease.lock);
    return station;
}

void station_free(Station *station)
{
    lease_close(&station->lease);
    g_queue_clear(&station->early);
    g_rand_free(station->drill.random);
    g_free(station);
}

static void add_setting(GStrvBuilder *builder, const char *name, const char *value)
{
    g_autofree char *setting = g_strconcat(name, "=", value, NULL);
    g_strv_builder_add(builder, setting);
}

/* The settings that a task's own may replace. */
static GStrvBuilder *start_environment(const PlatformInfo *platform, bool single_stream)
{
    GStrvBuilder *builder = g_strv_builder_new();
    if (single_stream && platform->single_stream_setting)
        g_strv_builder_add(builder, platform->single_stream_setting);
    if (platform->abort_variable && !g_getenv(platform->abort_variable))
        add_setting(builder, platform->abort_variable, "0");
    return builder;
}

static GStrv finish_environment(const LeasedDevices *leased, GStrvBuilder *builder)
{
    g_autoptr(GString) ids = g_string_new(NULL), uuids = g_string_new(NULL);
    for (int i = 0; i < leased->count; i++) {
        g_string_append_printf(ids, "%s%d", i ? "," : "", leased->devices[i]->id);
        g_string_append_printf(uuids, "%s%s", i ? "," : "", leased->devices[i]->uuid);
    }
    add_setting(builder, "CORDON_PLATFORM", leased->inventory->platform->name);
    add_setting(builder, "CORDON_DEVICE", ids->str);
    add_setting(builder, "CORDON_DEVICE_UUID", uuids->str);
    return g_strv_builder_end(builder);
}

GStrv station_environment(Station *const *stations, int count, char *const *own, bool single_stream)
{
    const Device **devices = g_newa(const Device *, count);
    for (int i = 0; i < count; i++)
        devices[i] = stations[i]->device;
    LeasedDevices leased = {stations[0]->inventory, devices, count};
    g_autoptr(GStrvBuilder) builder = start_environment(leased.inventory->platform, single_stream);
    mask_for_command(&leased, own, builder);
    g_assert(stations[0]->task_name);
    add_setting(builder, "CORDON_TASK", stations[0]->task_name);
    return finish_environment(&leased, builder);
}

GStrv station_runner_environment(Station *station, char *const *own, bool single_stream)
{
    LeasedDevices leased = {station->inventory, &station->device, 1};
    g_autoptr(GStrvBuilder) builder = start_environment(leased.inventory->platform, single_stream);
    if (own)
        g_strv_builder_addv(builder, (const char **)own);
    mask_for_runner(&leased, builder);
    return finish_environment(&leased, builder);
}

void station_enter(Station *station)
{
    station->users++;
}

void station_leave(Station *station)
{
    station->users--;
}

static void on_unassigned_end(Runner *runner, const RunnerEnd *end, void *data)
{
    Station *station = data;
    /* One that was not dismissed could not open the device beside the others. */
    if (g_queue_remove(&station->early, runner))
        station->allows_early = false;
    if (station->worker == runner)
        station->worker = NULL;
    station_leave(station);
}

static Runner *start_runner(Station *station, const RunnerNeeds *needs)
{
    g_auto(GStrv) environment =
        station_runner_environment(station, needs->environment, !needs->has_many_streams);
    station_enter(station);
    return runner_start(station->children, needs->is_judge ? "judge" : "device",
                        station->inventory->platform->name, environment, on_unassigned_end,
                        station);
}

bool station_is_plain(const RunnerNeeds *needs)
{
    return !needs->has_many_streams && !needs->is_judge &&
           !(needs->environment && *needs->environment);
}

static void dismiss_worker(Station *station)
{
    g_clear_pointer(&station->worker, runner_dismiss);
}

void station_return_runner(Station *station, Runner *runner, const RunnerEnd *end)
{
    if (!end->stays) {
        station_leave(station);
        return;
    }
    dismiss_worker(station);
    runner_park(runner, on_unassigned_end, station);
    station->worker = runner;
    station->used_ms = clock_now_ms();
}

void station_return_probe(Station *station, Runner *runner, const RunnerEnd *end)
{
    if (!end->stays) {
        station_leave(station);
        return;
    }
    runner_park(runner, on_unassigned_end, station);
    g_queue_push_head(&station->early, runner);
    station->used_ms = clock_now_ms();
}

Runner *station_take_runner(Station *station, const RunnerNeeds *needs)
{
    station->used_ms = clock_now_ms();
    if (station->worker && needs->may_be_used && station_is_plain(needs))
        return g_steal_pointer(&station->worker);
    if (!station->allows_early)
        dismiss_worker(station);
    if (!station->early.length || !station_is_plain(needs))
        return start_runner(station, needs);
    for (GList *link = station->early.head; link; link = link->next) {
        Runner *runner = link->data;
        if (runner_is_open(runner)) {
            g_queue_delete_link(&station->early, link);
            return runner;
        }
    }
    return g_queue_pop_head(&station->early);
}

void station_expect(Station *station, int jobs_to_come)
{
    int most = station->allows_early ? station->inventory->platform->early_runners : 0;
    guint wanted = (guint)MIN(jobs_to_come, most);
    while (station->early.length > wanted)
        runner_dismiss(g_queue_pop_tail(&station->early));
    while (station->early.length < wanted)
        g_queue_push_tail(&station->early, start_runner(station, &(RunnerNeeds){0}));
}

void station_vacate(Station *station)
{
    station_expect(station, 0);
    dismiss_worker(station);
}

int64_t station_tidy(Station *station, int64_t now_ms)
{
    int64_t expiry_ms = station->used_ms + EARLY_RUNNER_LIFE_MS;
    if (now_ms >= expiry_ms)
        station_vacate(station);
    if (!station->users)
        lease_release(&station->lease);
    int64_t wake_ms = lease_tidy(&station->lease, now_ms);
    return station->early.length || station->worker ? MIN(wake_ms, expiry_ms) : wake_ms;
}
