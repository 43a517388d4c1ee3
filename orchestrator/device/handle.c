#include "orchestrator/device/handle.h"

#include "base/clock.h"
#include "orchestrator/device/mask.h"

/* An early runner holds device memory and keeps the lease, so it does not wait for long. */
enum { EARLY_RUNNER_LIFE_MS = 2000 };

/* It gives way sooner to another run that waits, once the device has been unused for this long. */
enum { GIVE_WAY_MS = 50 };

/* The keys of idle runners. A fresh one has run no task's code. */
static const char FRESH[] = "fresh", USED[] = "used", UNCONFINED[] = "unconfined";

/* An early runner that ends by itself could not open the device beside the others. */
static void on_runner_lost(const Worker *runner, void *data)
{
    ((DeviceHandle *)data)->allows_early &= runner->key != FRESH;
}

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
                       .runners = {children, on_runner_lost, handle},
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
    workers_clear(&handle->runners);
    g_rand_free(handle->drill.random);
    g_free(handle);
}

static void add_setting(GStrvBuilder *builder, const char *name, const char *value)
{
    g_autofree char *setting = g_strconcat(name, "=", value, NULL);
    g_strv_builder_add(builder, setting);
}

/* Begins an environment with the defaults that a task's own settings may override. */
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
    handle->left_ms = clock_now_ms();
}

static Runner *start_runner(DeviceHandle *handle, const char *key, const RunnerNeeds *needs)
{
    g_auto(GStrv) environment =
        handle_runner_environment(handle, needs->environment, !needs->has_many_streams);
    Sandbox sandbox = handle->sandbox ? *handle->sandbox : (Sandbox){0};
    sandbox.has_gpus = !handle->inventory->platform->is_simulated;
    bool is_confined = handle->sandbox && needs->is_candidate;
    g_autoptr(json_t) described = is_confined ? fields_to_json(SANDBOX_FIELDS, &sandbox) : NULL;
    Spawn spawn = {.sanitizer = (char *)needs->sanitizer,
                   .sandbox = described,
                   .confines_others = needs->is_checker,
                   .temporary_name = is_confined ? (char *)needs->team : NULL,
                   .shares_temporary = is_confined && needs->team};
    return runner_start(&handle->runners, key, needs->is_checker ? "checker" : "device",
                        handle->inventory->platform->name, environment, &spawn);
}

bool handle_is_plain(const RunnerNeeds *needs)
{
    return !needs->has_many_streams && !needs->is_checker && !needs->sanitizer &&
           !(needs->environment && *needs->environment);
}

static void give_back(DeviceHandle *handle, Runner *runner, const RunnerEnd *end, const char *key)
{
    if (!end->stays)
        return;
    runner_give_back(runner, key);
    workers_keep(&handle->runners, USED, 1);
    handle->used_ms = clock_now_ms();
}

void handle_return_runner(DeviceHandle *handle, Runner *runner, const RunnerEnd *end)
{
    give_back(handle, runner, end, USED);
}

void handle_return_probe(DeviceHandle *handle, Runner *runner, const RunnerEnd *end)
{
    give_back(handle, runner, end, handle->sandbox ? UNCONFINED : FRESH);
    workers_keep(&handle->runners, UNCONFINED, 0);
}

Runner *handle_take_runner(DeviceHandle *handle, const RunnerNeeds *needs)
{
    handle->used_ms = clock_now_ms();
    /* A probe is never confined, so that a fault of the sandbox's cannot quarantine a device. */
    bool is_plain = handle_is_plain(needs) && (!handle->sandbox || needs->is_candidate);
    Runner *runner = is_plain && needs->may_be_used ? workers_find(&handle->runners, USED) : NULL;
    if (runner)
        return runner;
    if (!handle->allows_early)
        workers_keep(&handle->runners, USED, 0);
    runner = is_plain ? workers_find(&handle->runners, FRESH) : NULL;
    return runner ? runner : start_runner(handle, NULL, needs);
}

void handle_expect(DeviceHandle *handle, int jobs_to_come)
{
    int most = handle->allows_early ? handle->inventory->platform->early_runners : 0;
    guint wanted = (guint)MIN(jobs_to_come, most);
    for (guint count = workers_keep(&handle->runners, FRESH, wanted); count < wanted; count++)
        start_runner(handle, FRESH, &(RunnerNeeds){.is_candidate = true});
}

void handle_expect_tests(DeviceHandle *handle, int tests_to_come)
{
    workers_keep(&handle->runners, USUAL_WORKER_KEY, (guint)tests_to_come);
}

int handle_count_early(DeviceHandle *handle)
{
    return (int)workers_keep(&handle->runners, FRESH, G_MAXUINT);
}

void handle_vacate(DeviceHandle *handle)
{
    workers_keep(&handle->runners, "", 0);
}

int64_t handle_tidy(DeviceHandle *handle, int64_t now_ms)
{
    int64_t expiry_ms = handle->used_ms + EARLY_RUNNER_LIFE_MS;
    bool gives_way = !handle->users && now_ms - handle->left_ms >= GIVE_WAY_MS &&
                     lease_is_wanted(&handle->lease);
    guint keep = now_ms < expiry_ms && !gives_way ? G_MAXUINT : 0;
    guint idle =
        workers_keep(&handle->runners, FRESH, keep) + workers_keep(&handle->runners, USED, keep);
    if (idle && !handle->users)
        expiry_ms = MIN(expiry_ms, now_ms + GIVE_WAY_MS);
    /* A suite's workers cost seconds to start, so they stay for as long as the device is in use. */
    if (!idle && !handle->users) {
        expiry_ms = handle->left_ms + EARLY_RUNNER_LIFE_MS;
        idle = workers_keep(&handle->runners, "", now_ms < expiry_ms ? G_MAXUINT : 0);
    }
    if (!handle->users && !handle->runners.all.length)
        lease_release(&handle->lease);
    int64_t wake_ms = lease_tidy(&handle->lease, now_ms);
    return idle ? MIN(wake_ms, expiry_ms) : wake_ms;
}
