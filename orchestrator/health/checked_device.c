#include "orchestrator/health/checked_device.h"

#include "base/clock.h"
#include "base/secrets.h"
#include "orchestrator/device/setup.h"

#include <errno.h>

static void rate_free(Rate *rate)
{
    json_decref(rate->fields);
    g_free(rate->setting);
    g_free(rate);
}

CheckedDevice *checked_new(HealthCheck *check, DeviceHandle *handle)
{
    CheckedDevice *checked = g_new(CheckedDevice, 1);
    *checked = (CheckedDevice){.check = check,
                               .index = check->devices->len,
                               .handle = handle,
                               .device = handle->device,
                               .notes = json_array(),
                               .rates = g_ptr_array_new_with_free_func((GDestroyNotify)rate_free)};
    return checked;
}

void checked_free(CheckedDevice *checked)
{
    if (checked->log)
        (void)fclose(checked->log);
    handle_free(checked->handle);
    g_free(checked->reason);
    json_decref(checked->notes);
    json_decref(checked->readings);
    g_ptr_array_unref(checked->rates);
    g_free(checked->no_answer);
    g_free(checked->log_path);
    result_clear(&checked->answer);
    g_free(checked->doing);
    g_free(checked);
}

void checked_open_log(CheckedDevice *checked)
{
    const HealthRequest *request = checked->check->request;
    g_autofree char *path =
        g_strdup_printf("%s/%s.%s.jsonl", request->log_directory, checked->device->uuid,
                        LEVEL_NAMES[request->health->level]);
    g_mkdir_with_parents(request->log_directory, 0777);
    if ((checked->log = fopen(path, "we")))
        checked->log_path = g_steal_pointer(&path);
    else
        health_check_note(checked->check,
                          "No log can be written in %s: %s; name a directory with --out.",
                          request->log_directory, g_strerror(errno));
}

/* Each line is flushed, so that the log survives if the load brings the node down. */
void checked_log(const CheckedDevice *checked, const char *event, const json_t *fields)
{
    if (!checked->log)
        return;
    g_autoptr(json_t) entry =
        json_pack("{sI so}", "ms", (json_int_t)(clock_now_ms() - checked->check->started_ms), event,
                  secrets_hide_json(fields));
    g_autoptr(GString) line = json_line(entry);
    (void)fputs(line->str, checked->log);
    (void)fflush(checked->log);
}

void checked_note(CheckedDevice *checked, const char *format, ...)
{
    FORMATTED(text, format);
    health_add_once(checked->notes, text);
}

bool checked_is_active(const CheckedDevice *checked)
{
    return checked->state == HEALTH_OK && !checked->check->loop->stop_reason;
}

static void leave(CheckedDevice *checked, HealthState state, const char *reason)
{
    checked->state = state;
    g_free(checked->reason);
    checked->reason = g_strdup(reason);
    g_autoptr(json_t) text = json_text(reason);
    checked_log(checked, state == HEALTH_QUARANTINED ? "quarantined" : "unchecked", text);
    if (checked->benchmark)
        child_dismiss(checked->benchmark);
}

void checked_skip(CheckedDevice *checked, const char *format, ...)
{
    FORMATTED(reason, format);
    if (checked->state == HEALTH_OK)
        leave(checked, HEALTH_UNCHECKED, reason);
}

void checked_quarantine(CheckedDevice *checked, bool under_load, const char *format, ...)
{
    FORMATTED(reason, format);
    HealthCheck *check = checked->check;
    GError *error = NULL;
    g_autofree char *level =
        under_load ? health_check_level_for(check, checked->matmul.precision) : NULL;
    device_quarantine(check->quarantine, checked->handle, reason, level, &error);
    health_check_add_problem(check, error);
    leave(checked, HEALTH_QUARANTINED, reason);
}

static void on_readings(const Result *readings, void *data)
{
    CheckedDevice *checked = data;
    checked->check->awaited--;
    if (checked->check->loop->stop_reason)
        return;
    json_decref(checked->readings);
    checked->readings = json_incref(readings->metrics);
    checked->is_unread = readings->outcome != OUTCOME_PASS;
    if (!checked->is_unread)
        checked_log(checked, "readings", readings->metrics);
    else
        checked_skip(checked, "its counters cannot be read: %s", readings->message);
}

void checked_read(CheckedDevice *checked)
{
    DeviceMonitor *monitor = checked->check->inventory->monitor;
    if (!monitor || !checked_is_active(checked))
        return;
    checked->check->awaited++;
    monitor_read(monitor, checked->device->id, on_readings, checked);
}

void checked_begin_measurement(CheckedDevice *checked)
{
    checked->drill = device_next_drill(checked->handle, checked->check->request->settings, false);
}

void checked_announce(const HealthCheck *check, const char *format, ...)
{
    FORMATTED(text, format);
    FOR_EACH_DEVICE (checked, check) {
        if (!check->platform->is_simulated && checked_is_active(checked)) {
            check->request->say("%s: %s", check->platform->name, text);
            return;
        }
    }
}
