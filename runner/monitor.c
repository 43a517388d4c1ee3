/* The device monitor: the process that lists a platform's devices and answers cordon's questions
 * about their health. It also holds the driver open, which makes every other process start and end
 * about twice as fast. It makes no context, so it takes no device memory.
 *
 * It first sends a Result with "devices". Then it answers each of these:
 *   {"numbers": true}                   the "numbers" for masks; sent again whenever a GPU may
 *                                       have left the host
 *   {"device": INDEX, "after_failure"}  the evidence of hardware errors
 *   {"device": INDEX, "read": true}     a Result whose metrics are the device's readings
 *   {"processes": true}                 the "processes" on the host's GPUs
 * {"device": INDEX, "forget": true} has no answer; see monitor_forget in the orchestrator. */
#include "runner/modes.h"
#include "runner/numbering.h"

#include <math.h>
#include <unistd.h>

/* A listing with no mask starts GPUs that are not ours, and one of those may hang. The device
 * monitor waits for up to two listings, and must still answer within its own deadline. */
enum { LIST_TIMEOUT_S = 10 };

static const char *const READING_NAMES[READING_COUNT] = {
    [READING_CELSIUS] = "celsius",
    [READING_WATTS] = "watts",
    [READING_WATT_LIMIT] = "watt_limit",
    [READING_MHZ] = "mhz",
    [READING_MAX_MHZ] = "max_mhz",
    [READING_MEMORY_MHZ] = "memory_mhz",
    [READING_ECC] = "ecc",
    [READING_CORRECTED] = "ecc_corrected",
    [READING_UNCORRECTED] = "ecc_uncorrected",
    [READING_BUSY_PERCENT] = "busy_percent",
    [READING_PROCESSES] = "processes",
    [READING_HOST_DEVICES] = "host_devices",
};

static json_t *list_devices(const Platform *platform, Result *result)
{
    g_autoptr(GArray) devices = g_array_new(FALSE, TRUE, sizeof(DeviceInfo));
    if (platform && platform->monitor->list(devices, result))
        result->outcome = OUTCOME_PASS;
    json_t *list = json_array();
    for (guint i = 0; i < devices->len; i++) {
        DeviceInfo *device = &g_array_index(devices, DeviceInfo, i);
        const char *entry = device->mask_entry ? device->mask_entry : device->uuid;
        json_array_append_new(
            list,
            json_pack("{ss so so ss so sI si sb sb}", "uuid", device->uuid, "mask_entry",
                      json_text(entry), "model", json_text(device->model), "arch", device->arch,
                      "bus_id", json_text(*device->bus_id ? device->bus_id : NULL), "memory_bytes",
                      (json_int_t)device->memory_bytes, "units", device->units, "exclusive",
                      device->exclusive, "integrated", device->integrated));
        g_free(device->mask_entry);
        g_free(device->uuid);
        g_free(device->model);
        g_free(device->arch);
    }
    return list;
}

/* Joins the phrases with commas, and frees them. */
static json_t *join(GPtrArray *phrases)
{
    g_ptr_array_add(phrases, NULL);
    g_autofree char *text = phrases->len > 1 ? g_strjoinv(", ", (char **)phrases->pdata) : NULL;
    g_ptr_array_unref(phrases);
    return json_text(text);
}

/* Readings that the device does not give are left out. */
static json_t *read_device(const Monitor *monitor, guint index)
{
    Readings readings = {0};
    for (int i = 0; i < READING_COUNT; i++)
        readings.values[i] = NAN;
    g_auto(Result) result = {.outcome = OUTCOME_PASS};
    monitor->read(index, &readings, &result);
    result.metrics = json_object();
    for (int i = 0; i < READING_COUNT; i++)
        if (!isnan(readings.values[i]))
            json_object_set_new(result.metrics, READING_NAMES[i], json_real(readings.values[i]));
    if (*readings.driver)
        json_object_set_new(result.metrics, "driver", json_text(readings.driver));
    if (readings.throttles)
        json_object_set_new(result.metrics, "throttles", json_from_strv(readings.throttles));
    g_strfreev(readings.throttles);
    return json_from_result(&result);
}

static json_t *list_processes(const Monitor *monitor, const json_t *devices)
{
    g_autoptr(GArray) processes = g_array_new(FALSE, FALSE, sizeof(GpuProcess));
    monitor->list_processes(processes);
    json_t *list = json_array();
    for (guint i = 0; i < processes->len; i++) {
        const GpuProcess *process = &g_array_index(processes, GpuProcess, i);
        json_t *uuids = json_array();
        for (guint k = 0; k < process->devices->len; k++) {
            const json_t *device =
                json_array_get(devices, g_array_index(process->devices, guint, k));
            json_array_append(uuids, json_object_get(device, "uuid"));
        }
        json_array_append_new(list, json_pack("{sI so so}", "pid", (json_int_t)process->pid, "gpu",
                                              json_text(process->gpu), "devices", uuids));
        g_array_unref(process->devices);
    }
    return json_pack("{so}", "processes", list);
}

/* Adds to `health`, which may have findings already. */
static void ask_health(const Monitor *monitor, const json_t *question, Health *health)
{
    health->findings = health->findings ? health->findings : g_ptr_array_new_with_free_func(g_free);
    health->notes = g_ptr_array_new_with_free_func(g_free);
    health->holders = g_ptr_array_new_with_free_func(g_free);
    monitor->health((guint)json_get_int(question, "device"),
                    json_get_bool(question, "after_failure"), health);
}

static void forget(const Monitor *monitor, const json_t *question, Health *kept)
{
    ask_health(monitor, question, kept);
    g_ptr_array_unref(kept->notes);
    g_ptr_array_unref(kept->holders);
    if (kept->evidence < EVIDENCE_HOST) {
        g_ptr_array_unref(kept->findings);
        *kept = (Health){0};
    }
}

static json_t *answer(const Monitor *monitor, const json_t *devices, const json_t *question,
                      Health *kept)
{
    if (json_get_bool(question, "processes"))
        return list_processes(monitor, devices);
    if (json_get_bool(question, "read"))
        return read_device(monitor, (guint)json_get_int(question, "device"));
    Health health = *kept;
    *kept = (Health){0};
    ask_health(monitor, question, &health);
    return json_pack("{si so so so}", "evidence", health.evidence, "findings",
                     join(health.findings), "notes", join(health.notes), "holders",
                     join(health.holders));
}

/* Returns the platform, or NULL if it has no devices. */
static const Platform *send_inventory(Channel *channel, const char *platform_name, json_t **devices)
{
    g_auto(Result) result = {0};
    const Platform *platform = runner_load_platform(platform_name, &result);
    *devices = list_devices(platform, &result);
    json_t *inventory = json_from_result(&result);
    json_object_set(inventory, "devices", *devices);
    channel_send(channel, inventory, NULL, 0);
    return result.outcome == OUTCOME_PASS ? platform : NULL;
}

void list_main(Channel *channel, const char *platform_name)
{
    alarm(LIST_TIMEOUT_S);
    g_autoptr(json_t) devices = NULL;
    send_inventory(channel, platform_name, &devices);
    runner_exit_quickly();
}

static void send_numbers(Channel *channel, const char *platform_name, const Monitor *monitor,
                         const json_t *devices, bool may_have_changed)
{
    if (monitor->numbering)
        channel_send(channel,
                     json_pack("{so}", "numbers",
                               numbering_find(platform_name, monitor, devices, may_have_changed)),
                     NULL, 0);
}

void monitor_main(Channel *channel, const char *platform_name)
{
    g_autoptr(json_t) devices = NULL;
    const Platform *platform = send_inventory(channel, platform_name, &devices);
    if (!platform)
        return;
    const Monitor *monitor = platform->monitor;
    monitor->watch();
    bool wants_numbers = false;
    /* For each device, the evidence that `forget` has read and that no answer has had yet. */
    Health *kept = g_newa0(Health, json_array_size(devices) + 1);
    for (json_t *question; (question = channel_receive(channel)); json_decref(question)) {
        if (json_get_bool(question, "numbers")) {
            wants_numbers = true;
            send_numbers(channel, platform_name, monitor, devices, false);
            continue;
        }
        Health *own = &kept[json_get_int(question, "device")];
        if (json_get_bool(question, "forget")) {
            forget(monitor, question, own);
            continue;
        }
        json_t *reply = answer(monitor, devices, question, own);
        /* The GPUs after one that has fallen off the bus get lower numbers. The reply lets the
         * failed task start again, so the new numbers go first. */
        if (wants_numbers && json_get_int(reply, "evidence") == EVIDENCE_HARDWARE)
            send_numbers(channel, platform_name, monitor, devices, true);
        channel_send(channel, reply, NULL, 0);
    }
    runner_exit_quickly();
}
