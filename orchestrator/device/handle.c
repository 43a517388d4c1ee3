#include "orchestrator/device/handle.h"

#include "base/clock.h"
#include "orchestrator/device/mask.h"

/* An early runner holds device memory and keeps the lease, so it does not wait for long. */
enum { EARLY_RUNNER_LIFE_MS = 2000 };

DeviceHandle *handle_new(Children *children, const Inventory *inventory, guint index,
                         const char *lease_directory, uint64_t seed, GError **error)
{
    const Device *device = inventory_device(inventory, index);
    guint32 seeds[] = {(guint32)seed, (guint32)(seed >> 32), (guint32)device->id};
    DeviceHandle *handle = g_new(DeviceHandle, 1);
    *handle =
        (DeviceHandle){.children = children,
                       .inventory = inventory,
                       .device = device,
                       .allows_early = !device->exclusive,
                       .drill.random = g_rand_new_with_seed_array(seeds, G_N_ELEMENTS(seeds))};
    if (!lease_open(&handle->lease, lease_directory, device->uuid, error))
        g_clear_pointer(&handle, handle_free);
    else if (lease_directory)
        children_keep_open(children, handle->lease.lock);
    return handle;
}

void handle_free(DeviceHandle *handle)
{
    lease_close(&handle->lease);
    g_queue_clear(&handle->early);
    g_rand_free(handle->drill.random);
    g_free(handle);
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

GStrv handle_environment(DeviceHandle *const *handles, int count, char *const *own,
                         bool single_stream)
{
    const Device **devices = g_newa(const Device *, count);
    for (int i = 0; i < count; i++)
        devices[i] = handles[i]->device;
    LeasedDevices leased = {handles[0]->inventory, devices, count};
    g_autoptr(GStrvBuilder) builder = start_environment(leased.inventory->platform, single_stream);
    mask_for_command(&leased, own, builder);
    g_assert(handles[0]->task_name);
    add_setting(builder, "CORDON_TASK", handles[0]->task_name);
    return finish_environment(&leased, builder);
}

GStrv handle_runner_environment(DeviceHandle *handle, char *const *own, bool single_stream)
{
    LeasedDevices leased = {handle->inventory, &handle->device, 1};
    g_autoptr(GStrvBuilder) builder = start_environment(leased.inventory->platform, single_stream);
    if (own)
        g_strv_builder_addv(builder, (const char **)own);
    mask_for_runner(&leased, builder);
    return finish_environment(&leased, builder);
}

void handle_enter(DeviceHandle *handle)
{
    handle->users++;
}

void handle_leave(DeviceHandle *handle)
{
    handle->users--;
}

static void on_unassigned_end(Runner *runner, const RunnerEnd *end, void *data)
{
    DeviceHandle *handle = data;
    /* One that was not dismissed could not open the device beside the others. */
    if (g_queue_remove(&handle->early, runner))
        handle->allows_early = false;
    if (handle->worker == runner)
        handle->worker = NULL;
    handle_leave(handle);
}

static Runner *start_runner(DeviceHandle *handle, const RunnerNeeds *needs)
{
    g_auto(GStrv) environment =
        handle_runner_environment(handle, needs->environment, !needs->has_many_streams);
    handle_enter(handle);
    return runner_start(handle->children, needs->is_checker ? "checker" : "device",
                        handle->inventory->platform->name, environment, on_unassigned_end, handle);
}

bool handle_is_plain(const RunnerNeeds *needs)
{
    return !needs->has_many_streams && !needs->is_checker &&
           !(needs->environment && *needs->environment);
}

static void dismiss_worker(DeviceHandle *handle)
{
    g_clear_pointer(&handle->worker, runner_dismiss);
}

void handle_return_runner(DeviceHandle *handle, Runner *runner, const RunnerEnd *end)
{
    if (!end->stays) {
        handle_leave(handle);
        return;
    }
    dismiss_worker(handle);
    runner_park(runner, on_unassigned_end, handle);
    handle->worker = runner;
    handle->used_ms = clock_now_ms();
}

void handle_return_probe(DeviceHandle *handle, Runner *runner, const RunnerEnd *end)
{
    if (!end->stays) {
        handle_leave(handle);
        return;
    }
    runner_park(runner, on_unassigned_end, handle);
    g_queue_push_head(&handle->early, runner);
    handle->used_ms = clock_now_ms();
}

Runner *handle_take_runner(DeviceHandle *handle, const RunnerNeeds *needs)
{
    handle->used_ms = clock_now_ms();
    if (handle->worker && needs->may_be_used && handle_is_plain(needs))
        return g_steal_pointer(&handle->worker);
    if (!handle->allows_early)
        dismiss_worker(handle);
    if (!handle->early.length || !handle_is_plain(needs))
        return start_runner(handle, needs);
    for (GList *link = handle->early.head; link; link = link->next) {
        Runner *runner = link->data;
        if (runner_is_open(runner)) {
            g_queue_delete_link(&handle->early, link);
            return runner;
        }
    }
    return g_queue_pop_head(&handle->early);
}

void handle_expect(DeviceHandle *handle, int jobs_to_come)
{
    int most = handle->allows_early ? handle->inventory->platform->early_runners : 0;
    guint wanted = (guint)MIN(jobs_to_come, most);
    while (handle->early.length > wanted)
        runner_dismiss(g_queue_pop_tail(&handle->early));
    while (handle->early.length < wanted)
        g_queue_push_tail(&handle->early, start_runner(handle, &(RunnerNeeds){0}));
}

void handle_vacate(DeviceHandle *handle)
{
    handle_expect(handle, 0);
    dismiss_worker(handle);
}

int64_t handle_tidy(DeviceHandle *handle, int64_t now_ms)
{
    int64_t expiry_ms = handle->used_ms + EARLY_RUNNER_LIFE_MS;
    if (now_ms >= expiry_ms)
        handle_vacate(handle);
    if (!handle->users)
        lease_release(&handle->lease);
    int64_t wake_ms = lease_tidy(&handle->lease, now_ms);
    return handle->early.length || handle->worker ? MIN(wake_ms, expiry_ms) : wake_ms;
}
